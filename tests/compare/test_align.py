import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edgeperf.compare.align import align
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.matching import match_nodes
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from tests.support.made import cpu, inner, made, node, partition

LAYERS = st.lists(
    st.tuples(st.sampled_from(["conv", "linear", "relu"]), st.integers(1, 6)),
    min_size=1,
    max_size=25,
)


def findings(before, after):
    sides = (
        RoundStats.of(made(rows, rounds=8, noise=0.01, seed=seed))
        for seed, rows in enumerate((before, after))
    )
    return [
        (f.type, f.layer)
        for f in judge(*sides, Tolerances(), True).findings
        if f.op or f.type == "partitions"
    ]


def sequential(layers, style):
    """Named by position, so that every name after an insertion moves to another layer."""
    nodes = [
        replace(node(f"features.{i}", op, size), id=str(i)) for i, (op, size) in enumerate(layers)
    ]
    costs = [100 * size for _, size in layers]
    if style == "delegated":
        return [partition(nodes, sum(costs)), *map(inner, nodes, costs)]
    if style == "nameless":
        nodes = [replace(own, layer=None) for own in nodes]
    if style == "generated":
        nodes = [replace(own, op=f"{own.op}{own.id}", layer=f"{own.op}{own.id}") for own in nodes]
    return list(map(cpu, nodes, costs))


@pytest.mark.parametrize("style", ["named", "delegated", "nameless", "generated"])
@settings(max_examples=40)
@given(layers=LAYERS, inserted=LAYERS, data=st.data())
def test_inserting_a_layer_gives_one_added_and_no_false_slower(style, layers, inserted, data):
    at = data.draw(st.integers(0, len(layers)))
    before, after = (
        sequential(own, style) for own in (layers, [*layers[:at], inserted[0], *layers[at:]])
    )
    assert [kind for kind, _ in findings(before, after)] == ["added"]
    assert [kind for kind, _ in findings(after, before)] == ["removed"]


@given(LAYERS)
def test_a_model_aligns_with_itself_op_for_op(layers):
    ops = [op for op, _ in sequential(layers, "delegated")]
    assert align(ops, ops).pairs == [(index, index) for index in range(len(ops))]


def test_a_layer_whose_shape_changed_is_slower_not_added():
    layers = [("conv", 1), ("conv", 2), ("conv", 3)]
    wider = [("conv", 1), ("conv", 5), ("conv", 3)]
    assert findings(sequential(layers, "delegated"), sequential(wider, "delegated")) == [
        ("slower", "features.1")
    ]


def test_a_layer_that_left_an_opaque_delegate_is_named_even_if_nothing_is_slower():
    a, b, c = (node(name) for name in "abc")
    split = [partition([a], 100), cpu(b, 100), partition([c], 100, id="q")]
    assert findings([partition([a, b, c], 300)], split) == [
        ("fell_back", "b"),
        ("partitions", None),
    ]


def test_a_long_graph_whose_names_all_changed_is_matched_without_a_table_of_all_pairs():
    def chain(prefix):
        nodes = (node(f"{prefix}{index}", size=index % 97) for index in range(6000))
        return [replace(own, layer=None) for own in nodes]

    before = chain("old")
    after = chain("new")
    after.insert(3000, replace(node("extra", "relu"), layer=None))
    tracemalloc.start()
    twins = match_nodes(before, after)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert twins == {index: index + (index >= 3000) for index in range(6000)}
    assert peak_bytes < 6000 * 6000
