import pytest

from pytest_edgeperf.formats.xnnpack import Step, name_events
from pytest_edgeperf.profile.op import Op
from tests.support.made import node

CONV, DW = "Convolution (NHWC, F32) IGEMM", "Convolution (NHWC, F32) DWConv"
FC, TRANSPOSE = "Fully Connected (NC, F32) GEMM", "Transpose (ND, X32)"


def chain(*layers):
    steps = []
    for layer, op, anchor in layers:
        steps.append(Step(node(layer, op), anchor, tuple(step.node.id for step in steps[-1:])))
    return steps


def named(steps, *labels):
    events = [
        Op(id=str(i), kind="DELEGATE_OP", op=label, category="other")
        for i, label in enumerate(labels)
    ]
    return [[own.layer for own in op.nodes] for op in name_events(steps, events)[0]]


def test_fused_layers_count_with_their_convolution_and_added_transposes_stay_nameless():
    steps = chain(
        ("a", "conv", "conv"),
        ("bn", "batch_norm", None),
        ("act", "relu", None),
        ("b", "conv", "pointwise"),
    )
    assert named(steps, TRANSPOSE, CONV, FC, TRANSPOSE) == [[], ["a", "bn", "act"], ["b"], []]


def test_an_activation_follows_its_input_not_its_place_in_the_order():
    a, b, relu = node("a"), node("b"), node("a.act", "relu")
    steps = [Step(a, "conv", ()), Step(b, "conv", ()), Step(relu, None, (a.id,))]
    assert named(steps, CONV, CONV) == [["a", "a.act"], ["b"]]


@pytest.mark.parametrize("labels", [(CONV,), (CONV, DW, FC), (DW, CONV), (FC, DW)])
def test_no_name_is_given_where_kinds_or_counts_disagree(labels):
    steps = chain(("a", "conv", "conv"), ("b", "conv", "depthwise"))
    assert named(steps, *labels) == [[]] * len(labels)


def test_two_adds_that_left_one_event_stay_hidden():
    steps = chain(("a", "conv", "conv"), ("x", "add", None), ("y", "add", None))
    assert named(steps, CONV, "Add (ND)") == [["a"], []]


def test_an_activation_is_not_taken_for_fused_while_an_event_is_unexplained():
    steps = chain(("a", "conv", "conv"), ("act", "relu", None))
    assert named(steps, CONV, "Unary Elementwise (NC)") == [["a"], []]


def within(steps, *labels):
    events = [
        Op(id=str(i), kind="DELEGATE_OP", op=label, category="other")
        for i, label in enumerate(labels)
    ]
    return [op.layer for op in name_events(steps, events)[0]]


def test_an_event_of_either_of_two_nodes_gets_the_module_of_both():
    steps = chain(("a", "conv", "conv"), ("b.x", "add", None), ("b.y", "add", None))
    assert within(steps, CONV, "Add (ND)") == ["a", "b"]


def test_quantising_an_input_on_the_fly_counts_with_the_product_that_reads_it():
    steps = chain(("a", "linear", "dense"), ("b", "linear", "dense"))
    convert = "Convert (NC, F32, QD8)"
    assert within(steps, convert, FC, convert, FC) == ["a", "a", "b", "b"]


def test_a_view_does_not_bring_the_layer_before_into_its_own():
    steps = chain(("a", "linear", "dense"), ("b", "view", None), ("b", "linear", "dense"))
    assert named(steps, FC, FC) == [["a"], ["b", "b"]]
