import pytest

from pytest_edgeperf import UsageError
from tests.support.onnx_chain import node, write_graph
from tests.support.scripts import write_baselines
from tests.support.tools import MODELS


def test_they_reach_the_session_and_the_baseline_keeps_its_own(make_profiler, tmp_path):
    nodes = [node("Identity", "x", "same"), node("Sin", "same", "y")]
    model = write_graph(tmp_path / "m.onnx", nodes, {"x": ("float32", [8])})
    unoptimised = {"graph_optimization_level": "disable", "enable_cpu_mem_arena": False}
    recorder = make_profiler({"update": True})
    old = recorder.profile(model, session_options=unoptimised, rounds=1)
    old.assert_no_regression()
    write_baselines(recorder)
    assert [op.op for op in old.ops] == ["Identity", "Sin"]
    assert make_profiler().profile(model, session_options=unoptimised, rounds=1).compare().identical

    options = {"session.intra_op.allow_spinning": False, "enable_cpu_mem_arena": False}
    new = make_profiler().profile(model, session_options=options, rounds=1)
    assert [op.op for op in new.ops] == ["Sin"]
    assert {cause.after for cause in new.compare(time_limit="1 s").total.cause} == {
        "graph_optimization_level=unset",
        "session.intra_op.allow_spinning=false",
    }


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"graph_optimisation_level": "all"}, "graph_optimization_level"),
        ({"graph_optimization_level": 3}, "one of disable, basic, extended, all"),
        ({"session.intra_op.allow_spining": 0}, "would ignore"),
        ({"session.intra_op.allow_spinning": "off"}, "True or False"),
        ({"intra_op_num_threads": 2}, "pass threads="),
    ],
)
def test_one_that_would_do_nothing_is_refused(profiler, options, why):
    with pytest.raises(UsageError, match=why):
        profiler.profile(MODELS / "cnn.onnx", session_options=options)
