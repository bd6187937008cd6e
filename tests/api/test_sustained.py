from types import SimpleNamespace

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, UsageError
from pytest_edgeperf.agent.sustain import Times
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.metric import SUSTAINED
from pytest_edgeperf.regression.comparer import Comparer
from tests.support import spinning
from tests.support.tools import DATA


def test_a_board_that_heats_up_is_measured_and_not_waited_for(make_profiler, tmp_path, monkeypatch):
    # The model itself reports the throttling that it meets, as a Raspberry Pi would.
    (tmp_path / "vcgencmd").write_text(f"#!/bin/sh\n[ -e {tmp_path}/hot ] && echo throttled=0x4")
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    model = spinning.model(tmp_path, "m", heats={"after": 1.0, "flag": tmp_path / "hot"})
    hot = make_profiler({"plugins": [spinning]}, runtimes={}).profile(model, duration="2 s")
    first, last = hot.timeline[0], hot.timeline[-1]
    assert (first.throttled, last.throttled) == (None, "the Pi reports throttling")
    assert last.seconds >= 2
    assert hot.sustained.min.us >= 2400 > hot.total.min.us
    assert sum(window.n for window in hot.timeline) == len(hot.total.samples[0])
    assert "Throttling began" in hot.incidents[0]
    assert {op.layer for op in hot.ops} == {"a", "b"}
    with pytest.raises(CheckFailed, match="sustained: median"):
        hot.sustained.assert_budget(median="2 ms")


@pytest.mark.slow
def test_a_generation_can_be_sustained_and_paired(profiler):
    old, new = (
        profiler.generate(
            DATA / f"llm/{name}.onnx", prompt_tokens=49, new_tokens=8, duration="0.3 s"
        )
        for name in ("base", "slow_decode")
    )
    assert old.timeline[-1].n > 0
    assert new.compare(old).findings[0].phase == "decode"


def test_the_times_that_are_kept_are_bounded_and_the_extremes_exact():
    values, times = np.random.default_rng(0).lognormal(size=50_000), Times(1000)
    for value in values.tolist():
        times.add(value)
    assert len(times.kept) == 1000
    assert np.median(times.kept) == pytest.approx(np.median(values), rel=0.1)
    whole = {"n": 50_000, "mean": values.mean(), "min": values.min(), "max": values.max()}
    assert times.statistics() == pytest.approx(whole)


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"duration": 600}, 'such as "10 min"'),
        ({"duration": "1 s", "rounds": 3}, "takes no rounds"),
        (
            {"duration": "1 s", "runner": "board:benchmark_model"},
            "cannot honour the argument duration",
        ),
    ],
)
def test_what_cannot_be_sustained_is_refused(profiler, arguments, why):
    with pytest.raises(UsageError, match=why):
        profiler.profile(DATA / "litert/tinynet_plain.tflite", **arguments)


def test_an_update_does_not_repeat_a_long_run_to_show_the_change():
    request = SimpleNamespace(duration=600)
    candidate = SimpleNamespace(executor=SimpleNamespace(request=request))
    today = SimpleNamespace(stats=SimpleNamespace(metrics={SUSTAINED: None}))
    stored = SimpleNamespace(baseline=today, described=None, advice="")
    comparer = Comparer(None, stored, candidate, today)
    fitting = comparer._fitting_in(Tolerances(metrics={"sustained": 0.1}), seconds=20)
    assert (fitting.asked_for(today.stats), fitting.time_limit) == ([], 20)
