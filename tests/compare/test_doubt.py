import pytest

from pytest_edgeperf import CheckFailed, EdgeperfWarning
from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.regression.candidate import Candidate
from tests.support.made import cpu, made, node
from tests.support.simulated import Model, Noise, SimulatedBoard, network


def trace(slowdown, seed):
    rows = [cpu(node(f"layer{n}", size=n), 100) for n in range(4)]
    return Measurement(Checks(Candidate(made(rows, noise=0.01, seed=seed, slowdown=slowdown)), "b"))


def test_a_trace_that_is_slower_than_its_tolerance_fails_and_asks_for_the_drift():
    with pytest.raises(CheckFailed, match=r"(?s)inconclusive.*drift="):
        trace(1.6, 1).assert_no_regression(trace(1, 0))


@pytest.mark.parametrize(("slowdown", "drift"), [(1.0, None), (1.2, "20%")])
def test_a_trace_that_is_no_slower_than_a_stated_drift_explains_passes(slowdown, drift):
    with pytest.warns(EdgeperfWarning, match="inconclusive"):
        trace(slowdown, 1).assert_no_regression(trace(1, 0), drift=drift)


def test_pairs_that_decide_nothing_fail_unless_that_is_allowed():
    with SimulatedBoard(Noise(busy=1), 0).conducting() as board:
        before, after = (board.profile(Model(network())) for _ in range(2))
        too_sharp = {"tolerance": "0.01%", "time_limit": "1 us"}
        with pytest.raises(CheckFailed, match="inconclusive"):
            after.assert_no_regression(before, **too_sharp)
        after._checks.allows_inconclusive = True
        with pytest.warns(EdgeperfWarning, match="inconclusive"):
            after.assert_no_regression(before, **too_sharp)
