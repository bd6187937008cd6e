import json

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, UsageError
from tests.support.scripts import write_baselines
from tests.support.tools import DATA

DOUBLER = DATA / "onnx/dynamic.onnx"
SAMPLES = [np.full((1, 4), index, "float32") for index in range(3)]


@pytest.fixture
def scored(make_profiler):
    """Profiles one model as a new run would, and gives it a score."""

    def scored(value, update=False, samples=SAMPLES, unit="%", better="lower"):
        profiler = make_profiler({"update": update})
        profile = profiler.profile(DOUBLER, samples=samples, rounds=1)
        # In an update, this stages the baseline before there is a score.
        profile.total.assert_budget(median="1 h")
        if value is not None:
            profile.record("wer", value, unit=unit, better=better)
        if update:
            profile.assert_no_regression()
            write_baselines(profiler)
            return profiler.baselines.staged
        return profile

    return scored


def test_a_score_is_made_from_every_samples_outputs_and_held_to_a_limit(profiler):
    profile = profiler.profile(DOUBLER, samples=SAMPLES, rounds=1)
    assert [outputs[0].sum() for outputs in profile.sample_outputs] == [0, 8, 16]
    profile.record("top1", np.float32(75), unit="%", better="higher")
    profile.record("snr", -3, unit="dB", better="higher")
    profile.record("loss", 0.25, better="lower")
    profile.metric("top1").assert_budget(at_least="75%")
    profile.metric("snr").assert_budget(at_least="-4 dB")
    profile.metric("loss").assert_budget(max=0.25)
    with pytest.raises(CheckFailed, match="top1: 75% is under its budget of 76%"):
        profile.metric("top1").assert_budget(at_least="76%")
    with pytest.raises(CheckFailed, match="-3 dB is under its budget of -2 dB"):
        profile.metric("snr").assert_budget(at_least="-2 dB")
    again = profiler.profile(DOUBLER, samples=SAMPLES, rounds=1, name="again")
    with pytest.raises(CheckFailed, match="'top1' is no metric"):
        again.metric("top1")


def test_it_is_compared_exactly_even_if_the_model_is_the_same(scored):
    scored(8, update=True)
    profile = scored(8.5)
    for tolerance, verdict in [
        ("0.5 points", "unchanged"),
        ("0.4 points", "regressed"),
        ("7%", "unchanged"),
        ("6%", "regressed"),
        (None, "unchanged"),
    ]:
        assert profile.compare(metrics={"wer": tolerance}).verdict == verdict, tolerance
    words = r"^regressed on unit: wer 8% -> 8.5% \(\+0.5 points, or \+6.2%\)"
    with pytest.raises(CheckFailed, match=words):
        profile.assert_no_regression()
    assert scored(7).compare().verdict == "improved"


@pytest.mark.parametrize(
    ("before", "after", "better"), [(0, 1, "lower"), (-10, -11, "higher"), (80, 0, "higher")]
)
def test_zero_and_less_are_scores_too(scored, before, after, better):
    scored(before, update=True, better=better)
    comparison = scored(after, better=better).compare()
    assert (comparison.verdict, comparison.decided_by.before, comparison.decided_by.after) == (
        "regressed",
        before,
        after,
    )


def test_an_update_writes_a_changed_score_and_no_other(scored):
    scored(8, update=True)
    assert not scored(8, update=True)
    (staged,) = scored(12.3456789, update=True).values()
    baseline = json.loads(staged.text)
    assert baseline["metrics"]["wer"] == [12.3456789]
    assert baseline["accepted"]["summary"].startswith("wer 8% -> 12.3%")


def test_an_update_tells_the_reviewer_of_every_score_that_fell(make_profiler):
    for value in (80, 60):
        profiler = make_profiler({"update": True})
        profile = profiler.profile(DOUBLER, samples=SAMPLES, rounds=1)
        for name in ("top1", "top5"):
            profile.record(name, value, unit="%", better="higher")
        profile.assert_no_regression()
        write_baselines(profiler)
    (staged,) = profiler.baselines.staged.values()
    assert json.loads(staged.text)["accepted"]["summary"].count("80% -> 60%") == 2


def test_it_never_passes_for_want_of_a_comparison(scored):
    scored(8, update=True)
    with pytest.raises(CheckFailed, match="wer is of other samples"):
        scored(8, samples=SAMPLES[::-1]).assert_no_regression()
    with pytest.raises(CheckFailed, match="holds the wer, which was not measured today"):
        scored(None).assert_no_regression()
    with pytest.raises(CheckFailed, match="in another unit"):
        scored(8, unit="dB").assert_no_regression()
    compared = scored(8)
    compared.assert_no_regression()
    with pytest.raises(UsageError, match="record it before the comparison"):
        compared.record("late", 1, better="lower")


def test_a_ranking_has_a_column_for_it(profiler):
    variants = {
        name: profiler.profile(DOUBLER, samples=SAMPLES, rounds=1, env={"V": name}) for name in "ab"
    }
    variants["a"].record("top1", 75, unit="%", better="higher")
    variants["b"].record("top1", 60, unit="%", better="higher")
    ranking = profiler.rank(variants, tolerance="1000%")
    assert ranking.to_dataframe()["top1"].to_dict() == {"a": 75, "b": 60}
    title, *rows = str(ranking).splitlines()
    assert title.endswith("top1")
    assert {row.split()[-1] for row in rows[:2]} == {"75%", "60%"}
    with pytest.raises(CheckFailed, match="top1 75% -> 60%"):
        variants["b"].assert_no_regression(variants["a"], tolerance="1000%", op_tolerance=None)


def test_a_bad_score_is_refused(profiler):
    profile = profiler.profile(DOUBLER, samples=SAMPLES, rounds=1)
    for arguments, why in [
        ({"value": float("nan")}, "finite number"),
        ({"value": "8%"}, "one number, not a str"),
        ({"value": np.ones(2)}, "one number, not a ndarray"),
        ({"value": True}, "one number, not a bool"),
        ({"name": "top-1"}, "must be a Python name"),
        ({"name": "load_time"}, "has a metric load_time already"),
        ({"unit": "5"}, "unit must be a word"),
        ({"better": "less"}, 'must be "lower" or "higher"'),
        ({"better": None}, "say which way"),
    ]:
        with pytest.raises(UsageError, match=why):
            profile.record(
                **{"name": "wer", "value": 1, "unit": "%", "better": "lower"} | arguments
            )
    with pytest.raises(CheckFailed, match="points are for scores"):
        profile.compare(profile, metrics={"load_time": "1 point"})
