"""How many inferences a round takes, on a clock that only inferences advance."""

from unittest import mock

import pytest

from pytest_edgeperf.agent import inference, rounds, stopwatch, workload
from pytest_edgeperf.agent.protocol import Session
from pytest_edgeperf.executors.lengths import alone_plan
from pytest_edgeperf.extend import Artifact, Request
from pytest_edgeperf.runtimes.onnxruntime.driver import Driver as OnnxDriver


@pytest.mark.parametrize(
    ("first", "each", "untraced", "traced", "in_all"),
    [(0.001, 0.001, 20, 10, 39), (0.06, 0.06, 3, 2, 8), (3, 3, 2, 1, 5)],
    ids=["quick", "slower", "slow"],
)
def test_a_slower_model_gets_fewer_inferences(monkeypatch, first, each, untraced, traced, in_all):
    facts, count = run_round(monkeypatch, first, each)
    assert len(facts["untraced"]["total"]["wall"]) == untraced
    assert len(facts["traced"]["total"]["wall"]) == traced
    assert count == in_all


def test_a_model_that_is_compiled_at_its_first_inference_is_not_taken_for_a_slow_one(monkeypatch):
    facts, _ = run_round(monkeypatch, first=10, each=0.001)
    assert len(facts["untraced"]["total"]["wall"]) == 20


@pytest.mark.parametrize(("each", "untraced", "traced"), [(0.06, 3, 2), (3, 2, 1)])
def test_onnx_runtimes_second_inference_is_left_out_of_both_loads(
    monkeypatch, each, untraced, traced
):
    _, count = run_round(monkeypatch, each, each, fewest_warmups=OnnxDriver.fewest_warmups)
    assert count == (2 + untraced) + (2 + traced)


def run_round(monkeypatch, first, each, fewest_warmups=0):
    """Return a round's facts, and how many inferences it ran in all."""
    seconds = []
    monkeypatch.setattr(stopwatch, "perf_counter_ns", lambda: round(1e9 * sum(seconds)))
    monkeypatch.setattr(stopwatch, "_field", lambda file, index: 1)
    monkeypatch.setattr(workload, "gc", mock.Mock())
    session = mock.Mock(
        Session,
        inputs=[],
        bind=lambda _: lambda: seconds.append(each if seconds else first),
        outputs=lambda _: [],
    )
    driver = mock.Mock(
        load=lambda traced: session, outlives_its_trace=False, fewest_warmups=fewest_warmups
    )
    monkeypatch.setattr(inference, "driver_for", lambda _: driver)
    model = {"samples": [], "shapes": {}, "threads": 1}
    job = {"kind": "inference", "models": [model], "warmup": None, "collectors": {}}
    job |= {"period_us": None, "beside": []}
    plan = alone_plan(Request(runtime="mock", model=Artifact.from_bytes("model", b"")))
    replies = mock.Mock()
    task = {
        "workload": job,
        "sides": [{"workload": job, "identify": False, "company": 0}],
        "sets": [plan],
    }
    rounds.main(task, replies)
    facts, _ = replies.send.call_args.args
    return facts, len(seconds)
