from dataclasses import astuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf.compare.rounds import RoundStats, RunningStats
from pytest_edgeperf.profile.joining import join_rounds
from tests.support.made import cpu, made, node

LAYERS_OF_A_ROUND = st.lists(st.sampled_from("abcd"), min_size=1, unique=True)


@given(st.lists(st.lists(LAYERS_OF_A_ROUND, min_size=1, max_size=3), min_size=1, max_size=4))
def test_figures_grown_look_by_look_are_those_of_all_rounds_whichever_ops_each_ran(looks):
    growing, rounds = RunningStats(), []
    for look in looks:
        for layers in look:
            rows = [cpu(node(layer), ord(layer)) for layer in layers]
            rounds.append(made(rows, noise=1, seed=len(rounds)))
        grown = growing.add(rounds[-len(look) :])
        whole = RoundStats.of(join_rounds(rounds))
        assert [op.id for op in grown.ops] == [op.id for op in whole.ops]
        assert grown.quantiles == whole.quantiles
        for series in ("total", "traced_total", "op_times"):
            np.testing.assert_array_equal(*(astuple(getattr(f, series)) for f in (grown, whole)))
