"""Whole tests on simulated boards, where the true times are known and nothing can flake."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed
from pytest_edgeperf.compare.ledger import at_level_of
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.reports.result import Result
from tests.support.arithmetic import faults_in_result, faults_in_text
from tests.support.simulated import Model, Noise, SimulatedBoard, network, scaled

LAYERS = network()
BY_TIME = sorted(LAYERS, key=LAYERS.get, reverse=True)
QUIET = Noise(jitter=0.005, luck=0.003)
NOISES = st.builds(
    Noise,
    jitter=st.sampled_from([0.005, 0.1]),
    busy=st.sampled_from([0, 0.5, 1]),
    drift=st.sampled_from([0, 0.2]),
    tracing_us=st.sampled_from([0, 2, 150]),
)
CHANGES = st.dictionaries(st.sampled_from(BY_TIME), st.sampled_from([0.3, 1.5, 2, 12]))


def compared(before, after, noise=QUIET, seed=0, **options):
    with SimulatedBoard(noise, seed).conducting() as board:
        old = board.profile(before)
        return board.profile(after).compare(old, **options)


@settings(max_examples=40)
@given(NOISES, CHANGES, st.sampled_from([(1,), (1, 1, 6)]), st.booleans(), st.integers(0, 999))
def test_the_figures_add_up_on_any_board(noise, factors, samples, budget_first, seed):
    changed = {name: time * factors.get(name, 1) for name, time in LAYERS.items()}
    with SimulatedBoard(noise, seed).conducting() as board:
        old = board.profile(Model(LAYERS, samples))
        new = board.profile(Model(changed, samples))
        steps = [lambda: new.compare(old), lambda: new.total.assert_budget(median="9 s", p95="9 s")]
        for step in steps[::-1] if budget_first else steps:
            step()
    result = Result(test="t", case="t").with_checks(new._checks)
    assert faults_in_result(json.loads(json.dumps(result.to_json()))) == []
    assert faults_in_text(explain(result.comparison, "sim")) == []


def test_a_finding_keeps_its_change_and_takes_the_time_of_a_profile_that_hides_it():
    layer = BY_TIME[0]
    comparison = compared(Model(LAYERS), Model(scaled(LAYERS, 1.7, [layer])))
    profile = SimulatedBoard(QUIET, 0).profile(Model(LAYERS))._profile
    restated = at_level_of(comparison, profile)
    finding = restated.findings[0]
    assert finding.after == profile.usual.ops[layer]
    assert finding.change == pytest.approx(comparison.findings[0].change)
    assert restated.op_times[layer] == (finding.before, finding.after)
    old_rows = sum(before for before, _ in restated.op_times.values()) + restated.outside_ops[0]
    assert old_rows == pytest.approx(restated.total.before)


@pytest.mark.parametrize("seed", [850, 855, 860, 869])
def test_a_neighbour_that_hits_the_longest_sample_gets_no_layer_blamed(seed):
    model = Model(LAYERS, samples=(1, 1, 6))
    comparison = compared(model, model, Noise(jitter=0.1, busy=1, tracing_us=2), seed)
    assert (comparison.verdict, comparison.findings) == ("unchanged", ())


def test_the_calculator_finds_figures_that_disagree():
    assert len(faults_in_text("1.9 ms -> 2.56 ms (+18.5%, between +13.4% and +23.8%)")) == 1
    assert len(faults_in_text("x takes 96 us, up from 48 us (+100%, between +22% and +62%)")) == 1
    assert len(faults_in_text("  x  conv  6.5 us  6 us  +1122%")) == 1


@pytest.mark.parametrize(
    "noise", [Noise(busy=0.5), Noise(drift=0.2)], ids=["neighbours", "a drifting clock"]
)
def test_intervals_hold_the_true_change_where_half_the_ops_doubled(noise):
    before = Model(LAYERS)
    after = Model(scaled(LAYERS, 2, BY_TIME[::2]))
    true_change = after.microseconds / before.microseconds - 1
    totals_held = 0
    layers_held = 0
    for seed in range(40):
        comparison = compared(before, after, noise, seed)
        low, high = comparison.total.interval
        totals_held += low <= true_change <= high
        low, high = comparison.findings[0].interval
        layers_held += low <= 1 <= high
    assert min(totals_held, layers_held) >= 38


def test_time_that_a_neighbour_took_is_nobodys_figure():
    profile = SimulatedBoard(Noise(busy=1), 0).profile(Model(LAYERS), rounds=3)
    # The neighbour has the core half of the time, and slows the model itself by 5% to 25%.
    assert 42 < profile.total.median.ms < 50
    assert profile.select(layer=BY_TIME[0]).share.value == pytest.approx(
        LAYERS[BY_TIME[0]] / 400, rel=0.25
    )


def test_the_tracers_time_is_neither_in_the_ops_nor_outside_them():
    noise = Noise(jitter=0.001, luck=0, tracing_us=100)
    usual = SimulatedBoard(noise, 0).profile(Model(LAYERS))._profile.usual
    assert usual.total == pytest.approx(40_040, rel=0.002)
    assert usual.ops[BY_TIME[0]] == pytest.approx(LAYERS[BY_TIME[0]], rel=0.03)
    assert usual.outside_ops[None] < 0.04 * usual.total


@pytest.mark.parametrize("seed", range(8))
def test_noise_in_the_totals_of_a_long_model_is_not_taken_off_its_cheapest_op(seed):
    model = Model(network(milliseconds=2000) | {"cheap": 300})
    usual = SimulatedBoard(Noise(), seed).profile(model)._profile.usual
    assert usual.ops["cheap"] == pytest.approx(300, rel=0.1)


def test_a_retrained_model_on_a_quiet_board_takes_one_pair_and_says_how_far_it_looked():
    comparison = compared(Model(LAYERS), Model(LAYERS))
    assert (comparison.verdict, comparison.rounds) == ("unchanged", 1)
    assert comparison.longest_period == 37
    assert "once in up to 37 inferences" in explain(comparison, "sim")


def test_one_pair_confirms_a_layer_that_visibly_has_more_work():
    after = Model(scaled(LAYERS, 1.7, BY_TIME[:1]), kernels={BY_TIME[0]: "wide"})
    comparison = compared(Model(LAYERS), after)
    assert (comparison.verdict, comparison.rounds) == ("regressed", 1)
    assert comparison.decided_by.layer == BY_TIME[0]


def test_a_slowdown_with_no_visible_cause_takes_four_pairs():
    comparison = compared(Model(LAYERS), Model(scaled(LAYERS, 1.7, BY_TIME[:1])))
    assert (comparison.verdict, comparison.rounds) == ("regressed", 4)


def test_a_quicker_model_is_watched_for_48_inferences():
    layers = network(milliseconds=25)
    assert compared(Model(layers), Model(layers)).longest_period == 48


@pytest.mark.parametrize("period", [(1, 3), (3, 1), (1, 1, 1, 1, 1, 1, 4), (1,) * 29 + (30,)])
def test_no_period_hides(period):
    assert compared(Model(LAYERS), Model(LAYERS, period=period)).verdict == "regressed"


def test_with_samples_the_figure_is_the_work_of_all_and_the_slower_ones_are_named():
    layers = network(milliseconds=1)
    before = Model(layers, (1,) * 18 + (10, 10))
    after = Model(layers, (1,) * 18 + (20, 20))
    comparison = compared(before, after)
    assert comparison.total.before == pytest.approx(1940, rel=0.01)
    assert comparison.total.after == pytest.approx(2940, rel=0.01)
    assert comparison.total.samples == (18, 19)
    assert "Only samples 18 to 19 got slower" in explain(comparison, "sim")


def test_a_percentile_asks_for_more_inferences_than_a_median():
    profile = SimulatedBoard(QUIET, 0).profile(Model(LAYERS))
    counts = []
    for statistic in ("median", "p90", "p99"):
        profile.total.assert_budget(**{statistic: "1 s"})
        counts.append(sum(map(len, profile.total.samples)))
    assert counts == [4, 20, 100]


def test_a_test_that_names_its_rounds_gets_just_those():
    profile = SimulatedBoard(QUIET, 0).profile(Model(LAYERS), rounds=2)
    profile.total.assert_budget(p99="1 s")
    assert len(profile.total.samples) == 2


@pytest.mark.parametrize(("limit", "fewest", "most"), [("60 ms", 1, 1), ("40.1 ms", 5, 5)])
def test_only_a_budget_that_is_close_gets_more_processes(limit, fewest, most):
    profile = SimulatedBoard(QUIET, 0).profile(Model(LAYERS))
    with contextlib.suppress(CheckFailed):
        profile.total.assert_budget(median=limit)
    assert fewest <= len(profile.total.samples) <= most


def test_a_budget_that_later_samples_push_over_its_limit_fails_then():
    profile = SimulatedBoard(QUIET, 0).profile(Model(LAYERS, period=(1,) * 20 + (3,) * 80))
    profile.total.assert_budget(median="60 ms")
    with pytest.raises(CheckFailed, match="median"):
        profile.total.assert_budget(p99="1 s")


def test_a_layer_that_stays_undecided_does_not_make_the_result_inconclusive():
    noise = Noise(jitter=0.002, luck=0.002)
    after = Model(scaled(LAYERS, 1.1, BY_TIME[1:2]))
    verdicts = {compared(Model(LAYERS), after, noise, seed).verdict for seed in range(4)}
    assert "inconclusive" not in verdicts


def test_the_time_limit_ends_a_comparison_that_cannot_be_settled():
    options = {"tolerance": "0.001%", "time_limit": "1 us"}
    comparison = compared(Model(LAYERS), Model(LAYERS), **options)
    assert (comparison.verdict, comparison.rounds) == ("inconclusive", 1)
    assert "set time_limit" in explain(comparison, "sim")
