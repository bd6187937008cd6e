import json
import os

import pytest

from pytest_edgeperf import CheckFailed, RunnerError, TraceError, read_trace
from tests.support.native import stand_in
from tests.support.samples import TRACES
from tests.support.tools import shared


@pytest.fixture
def capture(tmp_path):
    for index in range(3):
        dispatch = tmp_path / f"capture/pipeline_000000/session_000000/dispatch_{index:06}"
        dispatch.mkdir(parents=True)
        (dispatch / "dispatch.json").write_text("{}")
        (dispatch / "statistics_mode1.bin").touch()
    (tmp_path / "capture" / "capture.json").write_text('{"status": "complete"}')
    (tmp_path / "model.vgf").write_text("vgf")
    return tmp_path / "capture"


def test_overlapping_views_are_never_added():
    profile = read_trace(TRACES / "mlia" / "mlia_output_g2.json")
    assert profile.total.max.cycles == profile.select().max.cycles == 4250
    assert profile.select("DELEGATE_OP").max.cycles == 4250
    assert profile.select(op="cascade 40").max.cycles == 3500
    lines = [profile.select(source=f"model.py:{line}").max.cycles for line in (20, 21, 22)]
    assert lines == [1000, 2500, 750]
    layer = profile.select(source="model.py:21").ops[0].layer
    with pytest.raises(CheckFailed, match=r"2500 cycles is over(.|\n)*model\.py:21"):
        profile.select(layer=layer).assert_budget(max="2000 cycles")


def test_each_dispatch_is_one_inference(profiler, capture, tmp_path):
    profile = profiler.load(capture, model="model.vgf", runner=stand_in("mlia", tmp_path), warmup=1)
    assert [values.tolist() for values in profile.total.samples] == [[4250], [4250]]


def test_what_goes_wrong_is_named(profiler, capture, tmp_path):
    with pytest.raises(RunnerError, match="cannot find the program no-mlia"):
        profiler.load(capture, runner="no-mlia")
    next(capture.rglob("*.bin")).unlink()
    with pytest.raises(RunnerError, match="ConfigurationError: Capture file is missing"):
        profiler.load(capture, runner=stand_in("mlia", tmp_path))
    (capture / "capture.json").write_text(json.dumps({"status": "failed", "error": "no device"}))
    with pytest.raises(TraceError, match="is failed: no device"):
        profiler.load(capture)


@pytest.mark.skipif("EDGEPERF_MLIA" not in os.environ, reason="needs the real tool")
def test_the_real_tool(profiler):
    nx = shared("traces/arm/constructed/nx")
    arguments = {"model": nx / "model.vgf", "runner": os.environ["EDGEPERF_MLIA"]}
    assert profiler.load(nx / "capture_g2_1dispatch", **arguments).total.max.cycles == 4250
