"""Memory, load time and size, live, on models that spin and allocate as they are told."""

import json

import pytest

from pytest_edgeperf import CheckFailed
from tests.support import spinning
from tests.support.spinning import model

LENIENT = {"tolerance": "100%", "op_tolerance": None}
ALL = {"peak_memory", "load_time", "first_inference", "model_size", "cpu_time"}


@pytest.fixture
def make_project(make_project):
    return lambda **options: make_project(plugins=(spinning,), **options)


@pytest.fixture
def both(make_profiler, tmp_path):
    def both(before, after, **board):
        profiler = make_profiler(**board)
        paths = model(tmp_path, "a", **before), model(tmp_path, "b", **after)
        return [profiler.profile(path, rounds=2) for path in paths]

    return both


@pytest.mark.parametrize("turns", [None, pytest.param(False, marks=pytest.mark.slow)])
def test_more_memory_is_reported_always_and_fails_only_when_named(both, turns):
    old, new = both({"megabytes": 30}, {"megabytes": 60}, turns=turns)
    comparison = new.compare(old, **LENIENT)
    memory = comparison.metrics["peak_memory"]
    assert set(comparison.metrics) == ALL
    assert comparison.verdict != "regressed"
    assert {finding.metric for finding in comparison.findings} <= {"latency"}
    assert memory.after - memory.before == pytest.approx(30e6, rel=0.05)
    assert memory.before == pytest.approx(old.peak_memory.median.bytes, rel=0.05)
    with pytest.raises(CheckFailed, match=r"regressed on unit: peak memory [\d.]+ MB -> [\d.]+ MB"):
        new.assert_no_regression(old, metrics={"peak_memory": "10%"}, **LENIENT)


def test_a_longer_load_fails_when_named(both):
    old, new = both({"load_ms": 20}, {"load_ms": 100})
    finding = new.compare(old, metrics={"load_time": "20%"}, **LENIENT).decided_by
    assert (finding.metric, finding.type, finding.layer) == ("load_time", "slower", None)
    assert finding.after >= 100_000


def test_one_more_byte_fails_a_size_that_may_not_grow(both):
    old, new = both({"pad": "x" * 9000}, {"pad": "x" * 9001})
    assert new.model_size.max.bytes == old.model_size.max.bytes + 1
    with pytest.raises(CheckFailed, match=r"model size [\d.]+ kB \(\+1 bytes\)"):
        new.assert_no_regression(old, metrics={"model_size": "0%"}, **LENIENT)
    with pytest.raises(CheckFailed, match=r"model_size: max [\d.]+ kB is over its budget"):
        new.model_size.assert_budget(max="9 kB")
    assert old.compare(new, metrics={"model_size": "0%"}, **LENIENT).verdict != "regressed"


def test_data_files_count_in_the_size_and_libraries_do_not(profiler, tmp_path):
    for name in "weights.bin", "libextra.so.1":
        (tmp_path / name).write_bytes(bytes(1000))
    path = model(tmp_path, "a")
    profile = profiler.profile(path, files=["weights.bin", "libextra.so.1"], rounds=1)
    assert profile.model_size.max.bytes == path.stat().st_size + 1000


def test_a_baseline_holds_every_metric_and_an_older_one_still_pairs_on_them(
    record, make_profiler, tmp_path
):
    path = record(model(tmp_path, "a"))
    data = json.loads(path.read_text())
    assert set(data.pop("metrics")) == ALL
    path.write_text(json.dumps(data))
    profile = make_profiler().profile(model(tmp_path, "a", megabytes=60), rounds=2)
    comparison = profile.compare(metrics={"peak_memory": "10%"}, **LENIENT)
    assert (comparison.decided_by.metric, comparison.decided_by.type) == ("peak_memory", "larger")


def test_an_update_shows_the_named_metric_that_it_accepts_after_a_budget(
    record, make_profiler, tmp_path
):
    record(model(tmp_path, "a"))
    profile = make_profiler({"update": True}).profile(model(tmp_path, "a", pad="x" * 999), rounds=2)
    profile.total.assert_budget(median="10 s")
    comparison = profile.compare(metrics={"model_size": "5%"})
    assert (comparison.verdict, comparison.accepted) == ("recorded", "regressed")
    assert "model_size" in {finding.metric for finding in comparison.findings}
