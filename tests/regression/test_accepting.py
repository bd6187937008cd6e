"""What a baseline keeps of the layer in an accepted change."""

import pytest

from pytest_edgeperf.baselines.schema import Accepted
from pytest_edgeperf.regression.accepting import accepted_change, one_after_the_other
from tests.support.simulated import Model, Noise, SimulatedBoard, network, scaled


def test_an_accepted_change_has_its_layers_own_change():
    layers = network()
    slowest = max(layers, key=layers.get)
    with SimulatedBoard(Noise(jitter=0.005, luck=0.003), seed=0).conducting() as board:
        old = board.profile(Model(layers))
        comparison = board.profile(Model(scaled(layers, 2, [slowest]))).compare(old)
    accepted = accepted_change(comparison, comparison.verdict, reason=None)
    assert (accepted.layer, accepted.layer_change) == (slowest, pytest.approx(1, abs=0.05))


@pytest.mark.parametrize(
    ("first_layer", "first_change", "expected"),
    [("a", 1.0, ("a", 2.0)), ("b", 1.0, ("b", 1.0)), (None, None, ("a", 0.5))],
)
def test_two_changes_compound_only_in_one_layer(first_layer, first_change, expected):
    first = Accepted(verdict="regressed", summary="", layer=first_layer, layer_change=first_change)
    second = Accepted(verdict="regressed", summary="", layer="a", layer_change=0.5)
    both = one_after_the_other(first, second)
    assert (both.layer, both.layer_change) == expected
