"""Budgets on a simulated board whose neighbour has the core half of the time."""

import pytest

from pytest_edgeperf import BoardError, CheckFailed
from pytest_edgeperf.agent.conductor import Conductor
from pytest_edgeperf.agent.tally import IF_DISTURBED
from tests.support.simulated import Model, Noise, SimulatedBoard, network

BUSY = Noise(busy=1)
LAYERS = network()
LONGEST = max(LAYERS, key=LAYERS.get)
SHORT_LAYERS = {f"short{index}": 300 for index in range(20)}
LONG_MODEL = Model(network(milliseconds=2000) | SHORT_LAYERS)


def profile_of(model, noise=BUSY, seed=0):
    return SimulatedBoard(noise, seed).profile(model)


def traced_in_rounds(profile):
    return list(profile._profile.traced_total.round_sizes)


def test_a_long_model_is_traced_once_on_a_quiet_board_and_seven_times_on_a_busy_one():
    assert traced_in_rounds(profile_of(LONG_MODEL, Noise())) == [1]
    assert traced_in_rounds(profile_of(LONG_MODEL)) == [7]


@pytest.mark.parametrize("seed", range(5))
def test_short_layers_of_a_long_model_keep_their_time(seed):
    short = profile_of(LONG_MODEL, seed=seed).select(layer="short*")
    # The neighbour slows the model itself by 5% to 25%.
    for layer in short:
        assert short._profile.usual.ops[layer.id] == pytest.approx(1.15 * 300, rel=0.25)


def test_a_budget_on_layers_adds_a_round_if_too_few_inferences_were_traced(monkeypatch):
    # The agent would otherwise go on tracing by itself.
    monkeypatch.setattr(Conductor, "_effort_if_disturbed", {**IF_DISTURBED, "most": 1})
    profile = profile_of(LONG_MODEL)
    profile.total.assert_budget(median="9 s")
    assert traced_in_rounds(profile) == [1]
    profile.select(layer="short*").assert_budget(share="50%", median="1 s")
    assert traced_in_rounds(profile) == [1, 7]


def test_a_miss_that_waiting_threads_may_explain_is_the_boards():
    profile = profile_of(Model(LAYERS, cores=2))
    message = r"sim is too busy to decide the budget of 35 ms on total, which measures 4\d\.\d ms"
    with pytest.raises(BoardError, match=message):
        profile.total.assert_budget(median="35 ms")


@pytest.mark.parametrize(
    ("cores", "noise", "limit"), [(2, BUSY, "10 ms"), (1, BUSY, "35 ms"), (2, Noise(), "35 ms")]
)
def test_any_other_miss_is_the_models(cores, noise, limit):
    with pytest.raises(CheckFailed, match=f"over its budget of {limit}"):
        profile_of(Model(LAYERS, cores=cores), noise).total.assert_budget(median=limit)


def test_a_sure_miss_is_reported_without_the_open_ones():
    each = profile_of(Model({"a": 30_000, "b": 8000, "c": 1000}, cores=2)).select().each()
    with pytest.raises(CheckFailed) as failure:
        each.assert_budget(median="7 ms")
    assert str(failure.value).count("over its budget") == 1


def test_a_time_that_is_met_passes_and_a_share_needs_room():
    layer = profile_of(Model(LAYERS, cores=2)).select(layer=LONGEST)
    layer.assert_budget(median=f"{1.3 * layer.median.ms} ms", share=f"{4 * layer.share.value}%")
    assert [outcome.passed for outcome in layer._checks.outcomes] == [True, True]
    with pytest.raises(BoardError, match="too busy"):
        layer.assert_budget(share=f"{1.3 * layer.share.value}%")
