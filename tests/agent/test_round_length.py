"""How many inferences a round takes, on a clock that only inferences advance."""

from unittest import mock

import pytest

from pytest_edgeperf.agent import inference, measure, workloads
from pytest_edgeperf.agent.protocol import Session


@pytest.mark.parametrize(
    ("first", "each", "timed", "in_all"),
    [(0.001, 0.001, 30, 68), (0.2, 0.2, 5, 14), (3, 3, 2, 7), (10, 0.001, 30, 68)],
    ids=["quick", "slower", "slow", "compiled at its first inference"],
)
def test_a_slower_model_gets_fewer_inferences(monkeypatch, first, each, timed, in_all):
    seconds = []
    monkeypatch.setattr(workloads, "perf_counter_ns", lambda: round(1e9 * sum(seconds)))
    monkeypatch.setattr(workloads, "gc", mock.Mock())
    session = mock.Mock(
        Session, inputs=[], bind=lambda _: lambda: seconds.append(each if seconds else first)
    )
    job = {"samples": [], "shapes": {}, "first": False, "warmup": None, "iterations": None}
    monkeypatch.setattr(inference, "driver_for", lambda _: mock.Mock(load=lambda traced: session))
    facts, _ = measure.perform(inference.Inference(job), job)
    assert (len(facts["total"]), len(facts["traced_total"]), len(seconds)) == (timed, timed, in_all)
