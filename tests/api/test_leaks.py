import json
import re
import shutil

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, UsageError
from tests.support.scripts import NO_RUNTIMES, write_baselines, write_script

# Keeps 100 kB for each sample that it has not seen, up to so many of them.
CACHE = """
    kept = {{}}
    def run(models, phase, sample):
        if len(kept) < {}:
            kept.setdefault(sample.tobytes(), os.urandom(100_000))
        time.sleep(0.005)
"""
ENDLESS = 10**9
ONLY_LEAKS = {"tolerance": "100000%", "metrics": {"peak_memory": None, "load_time": None}}


@pytest.fixture
def sustain(make_profiler, tmp_path):
    def sustain(room, update=False, duration="1.5 s", allow=(), **board):
        profiler = make_profiler({"update": update, "allow": list(allow)}, **NO_RUNTIMES, **board)
        script = write_script(tmp_path, CACHE.format(room))
        samples = [np.ones(16, "float32")]
        profile = profiler.scenario(script, samples=samples, duration=duration, iterations=3)
        if update:
            profile.assert_no_regression()
            write_baselines(profiler)
        return profile

    return sustain


@pytest.fixture
def leak_after_losing(sustain, tmp_path):
    def leak_after_losing(room, duration="1.5 s"):
        """Record a baseline, lose the script that it needs, and return a profile that leaks."""
        sustain(room, update=True, duration=duration)
        shutil.rmtree(tmp_path / ".edgeperf")
        return sustain(ENDLESS + 1, allow=["unpaired"], workdir=str(tmp_path / "empty"))

    return leak_after_losing


def test_a_leak_that_needs_new_inputs_is_measured(sustain):
    profile = sustain(ENDLESS)
    assert 90_000 < profile.memory_growth.max.bytes < 115_000
    assert profile.timeline[-1].memory > profile.timeline[0].memory
    with pytest.raises(
        CheckFailed, match=r"memory_growth: max 1?\d\d.* kB is over its budget of 1 B"
    ):
        profile.memory_growth.assert_budget(max="1 B")


def test_a_cache_that_fills_is_no_leak_and_a_short_run_cannot_tell_a_small_one(sustain):
    profile = sustain(15)
    assert profile.memory_growth.max.bytes == 0
    profile.memory_growth.assert_budget(max="90 kB")
    with pytest.raises(UsageError, match="cannot hold it to 10 B") as refusal:
        profile.memory_growth.assert_budget(max="10 B")
    assert int(re.search(r'duration="(\d+) s"', str(refusal.value))[1]) > 300


@pytest.mark.slow
def test_a_new_leak_fails_by_default_and_an_old_one_does_not(sustain, tmp_path):
    lenient = {"tolerance": "1000%"}
    sustain(15, update=True)
    leaking = sustain(ENDLESS)
    with pytest.raises(
        CheckFailed,
        match=r"^regressed on unit: memory growth for each inference 0 B -> 1?\d\d.* kB",
    ):
        leaking.assert_no_regression(**lenient, metrics={"peak_memory": None})
    switched_off = {"memory_growth": None, "peak_memory": None}
    assert leaking.compare(**lenient, metrics=switched_off).verdict == "unchanged"

    shutil.rmtree(tmp_path / "edgeperf-baselines")
    sustain(ENDLESS, update=True)
    comparison = sustain(ENDLESS + 1).compare(**lenient)
    assert comparison.verdict == "unchanged"
    assert "Memory keeps growing, as it does on the other side." in comparison.notes


def test_a_new_leak_fails_an_unpaired_comparison(leak_after_losing):
    comparison = leak_after_losing(15).compare(**ONLY_LEAKS)
    assert not comparison.paired
    assert comparison.verdict == "regressed"
    assert comparison.decided_by.metric == "memory_growth"
    assert comparison.decided_by.before == 0
    assert 90_000 < comparison.decided_by.after < 115_000


@pytest.mark.slow
def test_an_old_leak_passes_an_unpaired_comparison_and_can_be_held_to_its_size(leak_after_losing):
    leaking = leak_after_losing(ENDLESS)
    comparison = leaking.compare(**ONLY_LEAKS)
    assert not comparison.paired
    assert comparison.verdict != "regressed"
    assert "Memory keeps growing, as it does on the other side." in comparison.notes
    limits = ONLY_LEAKS["metrics"] | {"memory_growth": "30%"}
    held = leaking.compare(**ONLY_LEAKS | {"metrics": limits})
    assert held.verdict != "regressed"
    assert not held.undecided


@pytest.mark.parametrize("duration", [None, pytest.param("20 ms", marks=pytest.mark.slow)])
def test_a_leak_does_not_pass_by_a_baseline_that_could_not_have_seen_it(
    leak_after_losing, duration
):
    leaking = leak_after_losing(0, duration)
    with pytest.raises(CheckFailed, match="has not followed its memory for long enough"):
        leaking.compare(**ONLY_LEAKS)


@pytest.mark.slow
def test_a_baseline_from_before_memory_was_followed_does_not_make_a_leak_new(
    leak_after_losing, tmp_path
):
    leaking = leak_after_losing(ENDLESS)
    (path,) = (tmp_path / "edgeperf-baselines").rglob("*.json")
    baseline = json.loads(path.read_text())
    del baseline["metrics"]["memory_growth"]
    path.write_text(json.dumps(baseline))
    with pytest.raises(CheckFailed, match="has not followed its memory for long enough"):
        leaking.compare(**ONLY_LEAKS)
