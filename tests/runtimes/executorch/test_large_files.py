"""ETDumps and ETRecords that are too large to be read at once."""

import zipfile

import numpy as np
import pytest

from pytest_edgeperf import read_trace
from tests.support.etdump import write_etdump
from tests.support.tools import DATA
from tests.support.traces import refusal

TRACE = DATA / "executorch" / "split_xnnpack.etdp"


@pytest.mark.parametrize(("claimed", "why"), [(None, "over 256 MiB"), (100, "damaged")])
def test_an_etrecord_that_unpacks_to_too_much(tmp_path, claimed, why):
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("ETRECORD_V0", "")
        with archive.open("debug_handle_map", "w") as entry:
            entry.writelines([bytes(2**20)] * 300)
        if claimed:
            archive.getinfo("debug_handle_map").file_size = claimed
    assert why in refusal("show", TRACE, "--etrecord", tmp_path / "bomb")


def test_a_trace_of_many_batches_keeps_each_sample_in_its_place(tmp_path):
    names = ["native_call_add.out", "OPERATOR_CALL"] * 300 + ["Method::execute"]
    ticks = np.append(np.repeat(np.arange(300), 2), 10**5)
    path = write_etdump(tmp_path / "t", names, ticks, 100, lambda n: (0, 1000 * (ticks + n)))
    samples = np.array([op.samples.values for op in read_trace(path).ops])
    assert (samples == np.add.outer(range(300), range(100))).all()
