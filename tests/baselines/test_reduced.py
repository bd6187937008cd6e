"""The store keeps an ETRecord without its weights."""

import json
import re
import shutil
import zipfile

import pytest

from pytest_edgeperf.extend import Artifact
from pytest_edgeperf.runtimes.executorch.etrecord import read_etrecord, without_weights
from tests.support.tools import DATA

FOLDER = DATA / "executorch"


def without_folders(graphs):
    return re.sub(r"file='[^']*/", "file='", repr(graphs))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.etrecord")), ids=lambda path: path.stem)
def test_a_record_without_its_weights_reads_the_same(path):
    whole = Artifact.from_path(path)
    reduced = without_weights(whole)
    assert without_folders(read_etrecord(reduced)) == without_folders(read_etrecord(whole))
    with zipfile.ZipFile(reduced.open()) as archive:
        assert not [name for name in archive.namelist() if name.endswith("state_dict")]


@pytest.mark.parametrize("kept", ["in the store", "whole, in the working tree"])
def test_either_copy_names_the_layers_of_the_reference(record, make_profiler, tmp_path, kept):
    def use(stem):
        for suffix in ".pte", ".etrecord":
            shutil.copy(FOLDER / f"{stem}{suffix}", tmp_path / f"model{suffix}")

    use("branches")
    baseline = json.loads(record("model.pte").read_text())
    reference = baseline["reference"]
    reduced, store = reference["reduced"]["etrecord"], tmp_path / ".edgeperf" / "references"
    assert {path.name for path in store.iterdir()} == {
        reference["model"]["sha256"],
        reduced["sha256"],
        baseline["details"],
    }
    assert reduced["size"] < reference["added_arguments"]["etrecord"]["size"] / 10
    profiler = make_profiler()
    if kept != "in the store":
        (store / reduced["sha256"]).unlink()
        profiler._board.run(["rm", "-f", profiler._board.shell.cache.blob_path(reduced["sha256"])])
        shutil.copy(FOLDER / "branches.etrecord", tmp_path / "old.etrecord")
    use("branches_int8")
    profile = profiler.profile("model.pte", rounds=2)
    comparison = profile.compare(tolerance="1000%", op_tolerance=None)
    assert {op.id for op in profile.select(category="conv")} <= set(comparison.op_times)
