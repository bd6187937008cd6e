"""Time that other processes took comes off the ops that waited."""

import numpy as np
import pytest

from pytest_edgeperf.profile.corrections import without_lost_time
from pytest_edgeperf.profile.metric import CPU_TIME
from pytest_edgeperf.profile.op import OPERATOR_CALL, Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples

WAIT_US = 4000
INFERENCES = 7


def corrected(true_us, waits, cores=1):
    """Return each op's corrected times. `waits` has a row for each op."""
    times = true_us[:, None] + waits
    ops = [
        Op(id=str(row), kind=OPERATOR_CALL, op="Conv", category="conv", samples=Samples.of(each))
        for row, each in enumerate(times)
    ]
    total = np.full(INFERENCES, true_us.sum())
    traced = Samples.of(times.sum(axis=0))
    profile = Profile(runtime="r", ops=tuple(ops), total=Samples.of(total), traced_total=traced)
    profile = profile.with_metrics({CPU_TIME: Samples.of(cores * total)})
    profile = without_lost_time(profile, {None: waits.sum(axis=0)})
    return np.array([op.samples.values for op in profile.ops])


def busy_board(seed):
    """Twenty ops, each shorter than a wait. The first waits in every inference."""
    random = np.random.default_rng(seed)
    true_us = random.uniform(500, 3000, 20)
    waits = WAIT_US * random.choice([0.0, 1, 2], (20, INFERENCES), p=[0.6, 0.3, 0.1])
    waits[np.arange(20), random.integers(INFERENCES, size=20)] = 0
    waits[0] = WAIT_US
    return true_us, waits


@pytest.mark.parametrize("seed", range(10))
def test_an_op_that_waited_in_every_inference_gets_its_own_time_and_so_do_the_others(seed):
    true_us, waits = busy_board(seed)
    assert np.median(corrected(true_us, waits), axis=1) == pytest.approx(true_us)


def test_with_several_threads_an_op_bears_no_more_than_its_part_of_what_is_left():
    true_us, waits = busy_board(0)
    own_parts = true_us.sum() / (true_us.sum() + waits.sum(axis=0))
    first_op = corrected(true_us, waits, cores=2)[0]
    assert (first_op > true_us[0]).all()
    assert (first_op <= own_parts * (true_us[0] + WAIT_US) + 1e-6).all()


@pytest.mark.parametrize("cores", [1, 2])
def test_short_ops_do_not_pay_for_the_waits_of_long_ones(cores):
    true_us = np.array([20_000.0] * 10 + [300.0] * 10)
    waits = np.zeros((20, INFERENCES))
    waits[:10] = WAIT_US * np.random.default_rng(0).integers(4, 7, (10, INFERENCES))
    assert corrected(true_us, waits, cores)[10:] == pytest.approx(300, rel=0.1)


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("seed", range(10))
def test_the_ops_add_up_to_the_own_time_however_long_they_are(seed, cores):
    random = np.random.default_rng(seed)
    true_us = np.exp(random.uniform(1, 11, random.integers(1, 30)))
    waits = WAIT_US * random.poisson(true_us[:, None] / WAIT_US, (len(true_us), INFERENCES))
    times = corrected(true_us, waits.astype(float), cores)
    assert times.sum(axis=0) == pytest.approx(true_us.sum())
