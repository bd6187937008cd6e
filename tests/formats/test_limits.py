"""A trace over a limit is refused, in a process with far less memory than it asks for."""

import json
import os
import struct

import numpy as np
import pytest

from tests.support.etdump import write_etdump, write_kernels
from tests.support.tools import DATA
from tests.support.traces import refusal

TRACE = DATA / "executorch" / "split_xnnpack.etdp"


def padded(path, size, head=None):
    if head:
        path.write_bytes(head)
    os.truncate(path, size)
    return path


@pytest.mark.parametrize(
    ("head", "gibibytes", "why"),
    [
        (TRACE.read_bytes(), 5, "over 4 GiB"),
        (b"[", 2, "1 GiB at most"),
        (b"\n", 2, "1 GiB at most"),
    ],
    ids=["etdump", "json", "proto"],
)
def test_a_huge_file(tmp_path, head, gibibytes, why):
    assert why in refusal("show", padded(tmp_path / "trace", gibibytes << 30, head))


def test_a_huge_file_in_a_capture_folder(tmp_path):
    padded(tmp_path / "capture.json", 2 << 30, b"{")
    assert "1 GiB at most" in refusal("show", tmp_path)


def test_too_many_events(tmp_path):
    data = bytearray(write_kernels(path := tmp_path / "trace", 1, 1).read_bytes())
    struct.pack_into("<I", data, 80 + 24, 60_000_000)
    assert "over 50,000,000 events" in refusal("show", padded(path, 2**30, data))


def ort(path, events):
    keys = ("cat", "name", "ts", "dur", "args")
    path.write_text(json.dumps([dict(zip(keys, event, strict=True)) for event in events]))
    return path


def test_a_small_file_in_which_every_inference_has_other_ops(tmp_path):
    args = {"op_name": "Add", "provider": "CPUExecutionProvider"}
    events = [("Session", "model_run", 10 * n, 5, {}) for n in range(20_000)]
    events += [("Node", f"n{n}_kernel_time", 10 * n, 1, args) for n in range(20_000)]
    assert "over 50,000,000 events" in refusal("show", ort(tmp_path / "t", events), megabytes=700)


def test_deep_nesting(tmp_path):
    args = {"op_name": "Loop", "provider": "CPUExecutionProvider"}
    events = [("Node", f"n{n}_kernel_time", n, 9000 - 2 * n, args) for n in range(3000)]
    loops = ort(tmp_path / "loops", [("Session", "model_run", 0, 9000, {}), *events])
    names, depths = ["scope"] * 3000 + ["DELEGATE_CALL", "Method::execute"], np.arange(3002)
    scopes = write_etdump(
        tmp_path / "scopes", names, 0, 1, lambda _: (4000 - depths, 5000 + depths)
    )
    (brackets := tmp_path / "brackets").write_text('[{"cat": "Node", "args": ' + "[" * 1_000_000)
    for path in (loops, scopes, brackets):
        assert "nested too deeply" in refusal("show", path)
