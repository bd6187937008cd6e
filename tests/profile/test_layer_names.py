from dataclasses import replace

import pytest

from pytest_edgeperf import CheckFailed
from pytest_edgeperf.extend import Op, Source, among
from pytest_edgeperf.formats.torch_frames import sources_of
from tests.support.made import cpu, held, made, node

NAMELESS = Op(id="?", kind="OPERATOR_CALL", op="Fused", category="matmul")


@pytest.mark.parametrize("stored", ["encoder.layer.{}.fc", "/encoder/layer.{}/fc/MatMul"])
@pytest.mark.parametrize("asked", ["encoder.layer.3", "/encoder/layer.3", "encoder/layer/3"])
def test_dots_and_slashes_select_the_same(stored, asked):
    profile = held(made([cpu(node(stored.format(n)), n) for n in (2, 3, 30)]))
    assert profile.select(layer=asked).median == "3 us"


def test_a_container_that_the_exporter_repeats_is_named_once():
    profile = held(made([cpu(node("/layer1/layer1.0/conv1/Conv"), 5)]))
    assert profile.select(layer="layer1.0.conv1").count == 1


def test_a_layer_that_may_be_missing_unnamed_time_fails_unless_that_is_accepted():
    profile = held(made([cpu(node("a"), 100), (NAMELESS, 50)]))
    for selection in profile.select(layer="a"), profile.select(source="net.py"):
        with pytest.raises(CheckFailed, match=r"may be missing up to 50 us.*partial=True"):
            selection.assert_budget(median="1 s")
        selection.assert_budget(median="100 us", partial=True)
    profile.select(layer="a", category="conv").assert_budget(median="100 us")


@pytest.mark.parametrize("row", [(NAMELESS, 1), (replace(NAMELESS, category="layout"), 50)])
def test_a_trifle_or_the_runtimes_own_copy_is_not_missed(row):
    held(made([cpu(node("a"), 100), row])).select(layer="a").assert_budget(median="100 us")


def test_an_op_counts_in_the_module_that_surely_holds_it_and_spoils_only_those_below():
    vague = among(NAMELESS, [node("block.q"), node("block.k")])
    profile = held(made([cpu(node("block.q"), 100), (vague, 50), cpu(node("head"), 7)]))
    assert (profile.select(layer="block").median, profile.select(layer="head").median) == (
        "150 us",
        "7 us",
    )
    with pytest.raises(CheckFailed, match="select layer='block', which holds it all"):
        profile.select(layer="block.q").assert_budget(median="1 s")


def trace(*frames):
    return "\n".join(f'  File "{file}", line {line}, in forward' for file, line in frames)


def test_a_line_that_many_layers_share_comes_with_one_that_tells_them_apart():
    torch = "site-packages/torch/nn/modules/linear.py", 134
    wrapped = trace(("export.py", 9), ("site-packages/lib/bert.py", 178), torch)
    blocks = [trace(("export.py", 9), ("net.py", line), ("net.py", 5), torch) for line in (20, 21)]
    alone = trace(("export.py", 9), ("net.py", 22), torch)
    sources = sources_of(list(zip("abcd", [wrapped, *blocks, alone], strict=True)))
    assert [source.in_full for source in sources] == [
        "export.py:9 > bert.py:178",
        "net.py:20 > net.py:5",
        "net.py:21 > net.py:5",
        "net.py:22",
    ]
    assert sources[3] == Source("net.py", 22)
    profile = held(
        made([cpu(replace(node(str(n)), source=own), n) for n, own in enumerate(sources)])
    )
    assert profile.select(source="net.py:21").median == "2 us"
    assert profile.select(source="bert.py").count == 1
