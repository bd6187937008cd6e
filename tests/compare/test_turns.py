from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pytest_edgeperf.compare.effect import mean_effect
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.message import explain, headline, total_in_words
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.student import t_quantile
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.compare.turns import ratio_in_turns, stats_in_turns
from pytest_edgeperf.profile.corrections import refill_times
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from tests.compare.test_judge import compared, model, shared_core
from tests.support.made import cpu, inner, made, node, partition


def test_noise_that_both_sides_meet_cancels_out():
    noise = np.array([1, 1.7, 1, 2.5, 1.7])
    assert np.exp(ratio_in_turns(100 * noise, 103 * noise, 1).estimate) == pytest.approx(1.03)


def test_inferences_that_one_side_ran_alone_are_left_out_of_the_ratio():
    after = np.array([110] * 6 + [900] * 40, float)
    assert np.exp(ratio_in_turns(np.full(6, 100.0), after, 1).estimate) == pytest.approx(1.1)


def test_each_set_of_inputs_counts_by_its_time():
    before, after = (np.tile([slow, 100.0], 4) for slow in (300, 500))
    assert np.exp(ratio_in_turns(before, after, 2).estimate) == pytest.approx(600 / 400)


@pytest.mark.parametrize("place", [6, 7])
def test_a_stall_counts_anywhere_in_a_turn_but_cold_caches_do_not(place):
    times = np.tile([150.0, 100, 100], 8)
    times[place] += 1200
    own = times - refill_times(times, [3] * 8, cycle=1)
    assert sorted(own) == [100] * 23 + [1300]


@given(st.integers(1, 200), st.floats(1e-6, 0.4))
def test_the_quantiles_of_t_are_scipys(freedom, alpha):
    assert t_quantile(freedom, alpha) == pytest.approx(stats.t.isf(alpha, freedom), rel=1e-6)


def test_the_mean_holds_its_error_rate_where_both_sides_have_slow_processes():
    sides = 1 + (np.random.default_rng(0).random((4000, 2, 26)) < 0.3)
    assert 0 < np.mean([mean_effect(old, new, 0.01).low > 0 for old, new in sides]) <= 0.014


def test_slow_processes_are_hinted_at_and_then_found_in_the_mean():
    def verdict(rounds):
        after = shared_core(model(1, rounds), *range(0, rounds, 5))
        sides = map(RoundStats.of, (model(0, rounds), after))
        return judge(*sides, Tolerances(), paired=True, turns=True)

    assert not verdict(4).settled
    assert (verdict(75).verdict, verdict(75).decided_by.statistic) == ("regressed", "mean")


def test_a_rare_stall_that_hardly_moves_the_mean_is_found_in_the_far_tail():
    before, after = model(0, iterations=60), model(1, iterations=60)
    times = after.total.values * np.tile([3] + [1] * 59, 12)
    comparison = compared(before, replace(after, total=Samples(times, after.total.round_sizes)))
    assert "regressed on b: a few inferences stall: p99" in headline(comparison, "b")


def test_the_first_line_says_what_decided_and_every_figure_was_measured():
    before, after = model(0), model(1, c=400)
    comparison = compared(before, after)
    assert headline(comparison, "b").startswith("regressed on b: c takes 40")
    layer = comparison.findings[0]
    assert (layer.before, layer.after) == comparison.op_times["c:conv"]
    assert comparison.op_changes["c:conv"] == layer.change
    assert comparison.total.after == np.median(after.total.values)
    assert comparison.total.before == pytest.approx(np.median(before.total.values), rel=0.01)
    assert ": total 1.0" in headline(compared(before, model(1, slowdown=1.3)), "b")


def test_a_total_that_is_too_noisy_is_called_unknown():
    comparison = compared(model(0, 8, noise=3), model(1, 8, noise=3, c=160))
    assert comparison.decided_by.layer == "c"
    assert "unlike the other layers" in headline(comparison, "b")
    assert total_in_words(comparison) == "change unknown"
    assert "The change in the total is unknown" in explain(comparison, "b")


def test_the_interval_of_an_unchanged_total_is_the_one_that_cleared_it():
    comparison = compared(model(0, 6), model(1, 6))
    assert (comparison.verdict, comparison.total.interval[1] <= 0.1) == ("unchanged", True)


@pytest.mark.parametrize(("others", "verdict"), [(50, "improved"), (100, "regressed")])
def test_with_no_op_tolerance_the_total_decides_and_layers_explain(others, verdict):
    after = model(1, **dict.fromkeys("abde", others), c=200)
    comparison = judge(*map(RoundStats.of, (model(0), after)), Tolerances.parse("5%", None), True)
    assert (comparison.verdict, comparison.decided_by) == (verdict, comparison.total)
    assert ("c", "slower") in [(finding.layer, finding.type) for finding in comparison.findings]


def test_a_new_layer_on_the_cpu_says_so():
    rows = [partition([node("a")], 100), inner(node("a"), 100)]
    sides = made(rows, 8), made([*rows, cpu(node("new", "cumsum"), 100)], 8)
    assert "added, and runs on the CPU" in explain(compared(*sides), "b")


def test_bursts_that_hit_half_of_the_neighbours_leave_the_ratio_sharp():
    before = np.array([71, 116, 70, 119, 71, 72, 108, 95, 71, 70.0])
    after = 1.1 * np.array([71, 71, 70, 71, 99, 72, 70, 128, 122, 71.0])
    ratio = ratio_in_turns(before, after, 1)
    assert np.exp(ratio.estimate) == pytest.approx(1.1, abs=0.01)
    assert ratio.error < 0.015


def test_slow_inferences_that_only_the_new_side_has_are_not_taken_for_bursts():
    after = np.tile([100.0, 200.0], 6)
    assert np.exp(ratio_in_turns(np.full(12, 100.0), after, 1).estimate) > 1.3


def test_pairs_whose_bursts_are_as_long_as_a_turn_are_judged_by_their_fastest_inferences():
    random = np.random.default_rng(3)

    def side(factor):
        rounds = []
        for _ in range(8):
            turns = random.permutation([100.0, 160, 160, random.choice([100, 160])])
            times = Samples.of(factor * np.repeat(turns, 4) * random.normal(1, 0.005, 16))
            rounds.append(Profile(runtime="", ops=(), total=times, traced_total=None))
        return join_rounds(rounds)

    old, new = stats_in_turns(side(1), side(1.03))
    assert new.total.low / old.total.low == pytest.approx(np.full(8, 1.03), abs=0.01)
