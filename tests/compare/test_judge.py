from dataclasses import replace

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, EdgeperfWarning
from pytest_edgeperf.compare.effect import fastest_effect, interleaved_effect, paired_effect
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from tests.support.made import cpu, held, made, node


def model(seed, rounds=12, noise=0.02, **options):
    costs = dict.fromkeys("abcdefghij", 100) | {"tiny": 2}
    costs |= {key: options.pop(key) for key in list(options) if key in costs}
    rows = [cpu(node(name), us) for name, us in costs.items()]
    return made(rows, rounds=rounds, noise=noise, seed=seed, **options)


def compared(before, after, paired=True):
    return judge(RoundStats.of(before), RoundStats.of(after), Tolerances(), paired)


@pytest.mark.parametrize(
    ("change", "verdict", "layers"),
    [
        ({}, "unchanged", []),
        ({"slowdown": 1.03}, "unchanged", []),
        ({"slowdown": 1.08}, "regressed", [None]),
        ({"slowdown": 0.92}, "improved", [None]),
        ({"c": 125}, "regressed", ["c"]),
        ({"c": 130, "f": 160}, "regressed", ["f", "c", None]),
        ({"c": 130, "f": 10}, "regressed", ["c", "f", None]),
        ({"c": 70}, "improved", ["c"]),
        ({"tiny": 5}, "unchanged", []),
    ],
)
def test_paired_verdicts(change, verdict, layers):
    comparison = compared(model(0), model(1, **change))
    assert (comparison.verdict, [finding.layer for finding in comparison.findings]) == (
        verdict,
        layers,
    )
    assert comparison.settled


def test_an_op_that_stayed_as_it_was_is_not_blamed_when_all_others_got_faster():
    comparison = compared(model(0), model(1, **dict.fromkeys("abcdefgh", 50)))
    assert comparison.verdict == "improved"


def test_a_slow_tail_is_a_regression():
    after = model(1)
    slow = after.total.values * np.tile([2, 2] + [1] * 18, 12)
    (finding,) = compared(
        model(0), replace(after, total=Samples(slow, after.total.round_sizes))
    ).findings
    assert (finding.type, finding.statistic) == ("slower", "p95")


def with_total_times(profile, factors):
    """`factors` has a row for each round and a column for each inference."""
    times = profile.total.values * factors.ravel()
    return replace(profile, total=Samples(times, profile.total.round_sizes))


def test_noisy_rounds_on_both_sides_do_not_hide_a_slow_tail():
    noise = np.ones((12, 20))
    noise[:2, 10:] = 5
    tail = noise.copy()
    tail[:, :2] = 2
    before, after = with_total_times(model(0), noise), with_total_times(model(1), tail)
    assert after.total.statistic("p95") < 1.05 * before.total.statistic("p95")
    (finding,) = compared(before, after).findings
    assert (finding.statistic, finding.after) == ("p95", after.total.statistic("p95"))
    assert finding.change == pytest.approx(1, abs=0.05)


def test_a_longer_tail_in_most_rounds_is_no_regression_if_far_worse_rounds_are_gone():
    slow_processes = np.ones((12, 20))
    slow_processes[:2] = 3
    tail = np.ones((12, 20))
    tail[:, :2] = 1.2
    before, after = with_total_times(model(0), slow_processes), with_total_times(model(1), tail)
    assert compared(before, after).findings == ()


def test_a_slowdown_of_one_input_set_is_not_hidden_by_a_cheaper_one():
    def cycling(seed, factor):
        profile = model(seed)
        times = profile.total.values * np.tile([1, 3 * factor], 120)
        return replace(profile, total=Samples(times, profile.total.round_sizes), cycle=2)

    assert compared(cycling(0, 1), cycling(1, 1.2)).total.change == pytest.approx(0.15, abs=0.02)


def test_too_much_noise_is_inconclusive_and_says_what_could_have_been_seen():
    comparison = compared(model(0, noise=1), model(1, noise=1))
    assert (comparison.verdict, comparison.settled) == ("inconclusive", False)
    assert comparison.detectable > 0.1
    assert f"could have been seen is {comparison.detectable:.0%}" in explain(comparison, "pi4")


def test_the_interval_holds_its_error_rate_on_heavy_tailed_noise():
    ratios = np.random.default_rng(0).standard_t(2, (40_000, 12))
    assert 0.002 < np.mean(paired_effect(ratios, 0.01).low > 0) < 0.012


NOISES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_t(2, size),
    "two speeds": lambda rng, size: rng.normal(0, 0.01, size) + (rng.random(size) < 0.5),
}


@pytest.mark.parametrize("pairs", [6, 12, 90])
@pytest.mark.parametrize("noise", NOISES)
def test_each_end_of_the_interval_holds_its_error_rate(noise, pairs):
    before, after = NOISES[noise](np.random.default_rng(0), (2, 20_000, pairs))
    effect = interleaved_effect(before, after + 0.3, 0.01)
    assert 0 < np.mean(effect.low > 0.3) <= 0.01
    assert 0 < np.mean(effect.high < 0.3) <= 0.01


def test_the_fastest_rounds_give_no_interval_until_there_are_enough():
    # Both of one side's rounds are the faster ones one time in six.
    before, after = np.array([1.0, 2.0]), np.array([4.0, 7.0])
    assert fastest_effect(before, after, 0.1).margin == np.inf
    effect = fastest_effect(before, after, 0.2)
    assert (effect.low, effect.high) == (2, 6)


def shared_core(profile, *slow_rounds):
    """Those rounds take 1.7 times as long, as they do while a core's other thread is busy."""

    def slowed(samples):
        rounds = samples.values.reshape(len(samples.round_sizes), -1).copy()
        rounds[list(slow_rounds)] *= 1.7
        return Samples.of(*rounds)

    ops = tuple(replace(op, samples=slowed(op.samples)) for op in profile.ops)
    return replace(
        profile, ops=ops, total=slowed(profile.total), traced_total=slowed(profile.total)
    )


@pytest.mark.parametrize(("slowdown", "verdict"), [(1, "unchanged"), (1.1, "regressed")])
def test_rounds_of_two_speeds_still_give_a_verdict(slowdown, verdict):
    before = shared_core(model(0, 16), 0, 1, 2, 3, 4)
    after = shared_core(model(1, 16, slowdown=slowdown), 5, 6, 7, 8, 9)
    comparison = compared(before, after)
    assert (comparison.verdict, comparison.settled) == (verdict, True)
    assert comparison.total.change == pytest.approx(slowdown - 1, abs=0.01)


def test_a_slowdown_of_most_rounds_is_not_cleared_by_the_fast_ones():
    comparison = compared(model(0, 40), shared_core(model(1, 40), *range(26)))
    assert comparison.verdict == "regressed"


def test_a_layers_change_is_not_mixed_up_with_slow_rounds():
    finding = compared(model(0, 8), shared_core(model(1, 8, c=125), 0, 1, 2)).findings[0]
    assert (finding.layer, finding.change) == ("c", pytest.approx(0.25, abs=0.02))
    assert finding.interval[0] < 0.25 < finding.interval[1]


@pytest.mark.parametrize(("after", "verdict"), [(11, "unchanged"), (13, "regressed")])
def test_two_ticks_of_the_clock_are_no_slowdown(after, verdict):
    sides = (made([cpu(node("tanh"), us), cpu(node("a"), 200)], 12) for us in (9, after))
    assert compared(*sides).verdict == verdict


def test_a_layers_change_includes_a_slowdown_that_all_layers_share():
    finding = compared(model(0), model(1, c=125, slowdown=1.08)).findings[0]
    assert (finding.layer, finding.change) == ("c", pytest.approx(1.25 * 1.08 - 1, abs=0.02))


def test_a_slower_layer_that_slow_rounds_cancel_out_keeps_the_comparison_going():
    before = shared_core(model(0, 8), 0, 1, 2, 3)
    comparison = compared(before, shared_core(model(1, 8, c=130), 0))
    assert not comparison.settled


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "inconclusive"),
        ({"slowdown": 1.3}, "inconclusive"),
        ({"slowdown": 0.7}, "inconclusive"),
        ({"slowdown": 2.5}, "regressed"),
        ({"slowdown": 0.7, "c": 200}, "regressed"),
        ({"noise": 1}, "inconclusive"),
    ],
)
def test_unpaired_verdicts_allow_for_drift(change, verdict):
    comparison = compared(model(0, rounds=5), model(1, rounds=5, **change), paired=False)
    assert (comparison.verdict, comparison.paired) == (verdict, False)
    assert "unpaired" in explain(comparison, "pi4")


@pytest.mark.parametrize(("slowdown", "verdict"), [(1, "unchanged"), (1.1, "regressed")])
def test_a_stated_drift_serves_both_to_clear_and_to_convict(slowdown, verdict):
    sides = model(0, rounds=5), model(1, rounds=5, slowdown=slowdown)
    comparison = judge(*map(RoundStats.of, sides), Tolerances(drift=0.01), paired=False)
    low, high = comparison.total.interval
    assert (comparison.verdict, high - low < 0.1) == (verdict, True)


@pytest.mark.parametrize(
    ("slowdown", "verdict"), [(1.049, "unchanged"), (1.051, "regressed"), (0.9, "improved")]
)
def test_exact_figures_compare_exactly(slowdown, verdict):
    sides = (replace(model(0, 1, 0, slowdown=s), unit="cycles", exact=True) for s in (1, slowdown))
    assert compared(*sides, paired=False).verdict == verdict


@pytest.mark.parametrize("change", [{"unit": "cycles"}, {"inputs": ("float32[2]",)}])
def test_other_units_or_inputs_are_refused(change):
    with pytest.raises(CheckFailed, match="cannot be compared"):
        compared(replace(model(0), inputs=("float32[1]",)), replace(model(0), **change))


def test_traces_that_show_no_slowdown_warn_and_fail_only_when_strict():
    before, after = model(0), model(1, slowdown=1.02)
    with pytest.warns(EdgeperfWarning, match="inconclusive on pi4"):
        held(after).assert_no_regression(held(before))
    with pytest.raises(CheckFailed, match="inconclusive on pi4"):
        held(after, strict=True).assert_no_regression(held(before))


def test_a_comparison_has_no_truth_value():
    with pytest.raises(TypeError, match="no truth value"):
        bool(held(model(0)).compare(held(model(1))))


def test_the_phase_in_the_headline_is_not_repeated_when_a_setting_changed():
    def in_phases(resize, threads):
        phases = {"resize": Samples.of([resize] * 20), "infer": Samples.of([100] * 20)}
        total = Samples.summed(list(phases.values()))
        settings = {"threads": threads}
        return Profile(
            runtime="x", ops=(), total=total, traced_total=None, phases=phases, settings=settings
        )

    message = explain(compared(in_phases(100, "4"), in_phases(900, "1"), paired=False), "pi")
    assert message.startswith("regressed on pi: resize 100 us -> 900 us")
    assert "Phase resize" not in message
    assert "Changed: threads 4 -> 1." in message
