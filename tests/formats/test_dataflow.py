import pytest

from pytest_edgeperf.formats.dataflow import Flow, FlowStep, Loop, deciding_op
from pytest_edgeperf.formats.onnx_flow import RULES


def step(op, reads, write, **inner):
    return FlowStep(op, write, reads.split(), [write], **inner)


def decided_by(*steps):
    return deciding_op(Flow(["x"], [], steps), [], RULES)


def test_shapes_and_lookups_decide_nothing():
    steps = step("Shape", "x", "s"), step("Gather", "table x", "e"), step("Reshape", "e s", "y")
    assert decided_by(*steps) is None


def test_a_value_decides_through_any_number_of_ops():
    steps = step("Exp", "x", "a"), step("Ceil", "a", "b"), step("Range", "zero b one", "y")
    assert decided_by(*steps) == "y (Range)"


@pytest.mark.parametrize(("tested", "found"), [("count", None), ("state", "y (Loop)")])
def test_a_loop_depends_on_values_only_if_its_end_does(tested, found):
    steps = [
        step("Add", "count one", "next_count"),
        step("Add", "state x", "next_state"),
        step("Less", f"{tested} limit", "go_on"),
    ]
    body = Flow(["i", "go", "count", "state"], [None, "go_on", "next_count", "next_state"], steps)
    assert decided_by(step("Loop", "most true zero zero", "y", loop=Loop(body))) == found
