import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.metric import LOAD_TIME, Metric
from tests.support.made import cpu, held, made, node

NAMED = Tolerances(metrics={"load_time": 0.2})


def side(loads, seed=0):
    stats = RoundStats.of(made([cpu(node("a"), 100)], rounds=len(loads), noise=0.01, seed=seed))
    return replace(stats, metrics={LOAD_TIME: np.array(loads, float)})


def noisy(seed, factor=1.0, sigma=0.15, pairs=12):
    return side(1000 * factor * np.random.default_rng(seed).lognormal(0, sigma, pairs), seed)


def test_equal_load_times_are_never_a_regression_and_doubled_ones_always():
    for seed in range(100):
        assert judge(noisy(seed), noisy(seed + 100), NAMED, True).verdict != "regressed"
        assert judge(noisy(seed), noisy(seed + 100, 2), NAMED, True).verdict == "regressed"


def test_a_named_metric_that_is_too_noisy_is_inconclusive_and_asks_for_more_pairs():
    comparison = judge(noisy(1, sigma=1), noisy(2, sigma=1), NAMED, True)
    assert (comparison.verdict, comparison.settled) == ("inconclusive", False)
    assert explain(comparison, "pi4").startswith("inconclusive on pi4: load time ")
    assert judge(noisy(1, sigma=1), noisy(2, sigma=1), Tolerances(), True).verdict == "unchanged"


def test_one_that_is_not_named_is_mentioned_when_it_has_clearly_moved():
    text = explain(judge(noisy(1), noisy(2, 3), Tolerances(), True), "pi4")
    assert text.startswith("unchanged")
    assert "Load time: " in text
    assert "does not decide the verdict" in text


def test_a_named_one_that_fails_beside_the_total_is_said_to_fail_too():
    slow = RoundStats.of(made([cpu(node("a"), 200)], rounds=12, noise=0.01))
    slow = replace(slow, metrics=noisy(2, 3).metrics)
    first, *rest = explain(judge(noisy(1), slow, NAMED, True), "pi4").splitlines()
    assert "load time" not in first
    assert any(re.fullmatch(r"\s*Load time: .* past its tolerance too\.", line) for line in rest)


def test_one_that_a_side_lacks_cannot_pass():
    with pytest.raises(CheckFailed, match="load_time, which the other side does not hold"):
        judge(replace(noisy(1), metrics={}), noisy(2), NAMED, False)


@pytest.mark.parametrize(
    ("metrics", "why"),
    [
        ({"peak_mem": "10%"}, "Did you mean 'peak_memory'"),
        (["peak_memory"], "takes a tolerance for each"),
        ({"peak_memory": 10}, "not a number with a unit"),
        ({"peak_memory": "0%"}, "can never be ruled out"),
        ({"peak_memory": "10%"}, "does not hold the peak_memory"),
    ],
)
def test_a_mistake_in_metrics_is_named(metrics, why):
    profile = held(made([cpu(node("a"), 100)]))
    with pytest.raises(CheckFailed, match=why):
        profile.compare(profile, metrics=metrics)


def holding(metric, values, seed=0):
    return replace(side(values, seed), metrics={metric: np.array(values, float)})


def judged(metric, before, after):
    return judge(holding(metric, before), holding(metric, after, 1), Tolerances(), True)


@given(st.integers(-12, 12), st.integers(0, 50), st.sampled_from([1, 1.5]))
def test_a_verdict_on_a_metric_is_the_same_at_any_scale(exponent, seed, factor):
    energy = Metric("energy", "J", tolerance="10%")
    before, after = np.random.default_rng(seed).lognormal(0, 0.01, (2, 12)) * 10.0**exponent
    comparison = judged(energy, before, factor * after)
    assert comparison.verdict == ("unchanged" if factor == 1 else "regressed")
    figures = comparison.metrics["energy"]
    assert figures.after / figures.before == pytest.approx(factor, rel=0.03)


@pytest.mark.parametrize(
    ("after", "verdict", "kind"), [(0.5, "regressed", "smaller"), (2, "improved", "larger")]
)
def test_where_more_is_better_a_fall_is_the_regression(after, verdict, kind):
    comparison = judged(Metric("hits", "%", better="higher", tolerance="10%"), [1] * 8, [after] * 8)
    assert (comparison.verdict, comparison.decided_by.type) == (verdict, kind)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([2] * 8, [2.8] * 8, "unchanged"),
        ([2] * 8, [4] * 8, "regressed"),
        ([0] * 8, [0] * 8, "unchanged"),
        ([0] * 8, [5] * 8, "regressed"),
        ([1, 2, 9, 30] * 2, [30, 9, 2, 1] * 2, "inconclusive"),
    ],
)
def test_a_difference_under_the_resolution_is_none_but_noise_clears_nothing(before, after, verdict):
    faults = Metric("faults", "faults", resolution=1, tolerance="10%")
    sides = holding(faults, before), holding(faults, after, 1)
    assert judge(*sides, Tolerances(metrics={"faults": 0.1}), True).verdict == verdict
    unnamed = judge(*sides, Tolerances(), True)
    assert unnamed.verdict == ("unchanged" if verdict == "inconclusive" else verdict)
