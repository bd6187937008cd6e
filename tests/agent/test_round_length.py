"""How many inferences a round takes, on a clock that only inferences advance."""

from unittest import mock

import pytest

from pytest_edgeperf.agent import inference, rounds, workload
from pytest_edgeperf.agent.protocol import Session


@pytest.mark.parametrize(
    ("first", "each", "timed", "in_all"),
    [(0.001, 0.001, 30, 68), (0.2, 0.2, 5, 14), (3, 3, 2, 7), (10, 0.001, 30, 68)],
    ids=["quick", "slower", "slow", "compiled at its first inference"],
)
def test_a_slower_model_gets_fewer_inferences(monkeypatch, first, each, timed, in_all):
    seconds = []
    monkeypatch.setattr(workload, "perf_counter_ns", lambda: round(1e9 * sum(seconds)))
    monkeypatch.setattr(workload, "gc", mock.Mock())
    session = mock.Mock(
        Session, inputs=[], bind=lambda _: lambda: seconds.append(each if seconds else first)
    )
    monkeypatch.setattr(inference, "driver_for", lambda _: mock.Mock(load=lambda traced: session))
    model = {"samples": [], "shapes": {}}
    job = {"kind": "inference", "models": [model], "warmup": None, "collectors": {}}
    facts, _ = rounds.run_round({"workload": job, "iterations": None}, identify=False)
    assert len(facts["untraced"]["total"]) == len(facts["traced"]["total"]) == timed
    assert len(seconds) == in_all
