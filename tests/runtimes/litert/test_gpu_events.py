"""The events of LiteRT's GPU accelerator."""

from pytest_edgeperf import TraceError
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.formats.tflite import read_model
from pytest_edgeperf.runtimes.litert.gpu_reader import read_events
from tests.support.made import held
from tests.support.samples import TRACES
from tests.support.tools import DATA

GPU = TRACES / "gpu"


def test_litert_does_not_charge_xnnpack_or_its_own_profiling_pass_to_the_gpu():
    rows = [
        line.split("\t") for line in (GPU / "litert-webgpu-fallback.txt").read_text().splitlines()
    ]
    events = [(r[0] == "2", int(r[1]), int(r[3]), r[4]) for r in rows if r[0] in ("2", "8")]
    model = read_model(Artifact.from_path(DATA / "gpu/gpu-small-fallback.tflite"), TraceError)
    trace = {"runs": [{"events": events, "rest": 50}], "nodes": [11, 7, 8, 9, 10]}
    profile = held(read_events(trace, model.subgraphs[0], "net"))
    assert profile.select("DELEGATE_CALL").median.us == 930 + 572 + 421 + 478 + 9122
    assert len({op.layer for op in profile.select("DELEGATE_OP", category="conv")}) == 5
    assert profile.select("OPERATOR_CALL").median.us == 53 + 3 + 2 + 2
