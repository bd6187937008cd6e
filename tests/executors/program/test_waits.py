"""A program cannot go on tracing by itself, so a budget on its ops has to ask for that."""

from pytest_edgeperf.executors import lengths
from pytest_edgeperf.schedule import growth


def test_a_budget_on_ops_adds_a_round_of_seven_traces_on_a_busy_board(profiler, work, monkeypatch):
    # As for a long program, on a board that counts as busy whatever it loses.
    monkeypatch.setattr(lengths, "_TRACED", lengths.exactly(1))
    monkeypatch.setattr(growth, "SOME_LOST", -1)
    profile = profiler.program(work)
    sizes_before = list(profile._profile.traced_total.round_sizes)
    profile.select().assert_budget(median="9 s", share="100%")
    assert list(profile._profile.traced_total.round_sizes) == [*sizes_before, 7]
