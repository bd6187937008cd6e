from dataclasses import replace

import numpy as np
import pytest

from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.op import OPERATOR_CALL, Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples


def side(first_op_us, pairs, lost_share):
    """Fifty ops of 3 ms, traced once in each round."""
    times = np.full((50, pairs, 1), 3000.0)
    times[0] = first_op_us
    ops = [
        Op(
            id=str(row),
            kind=OPERATOR_CALL,
            op="Gemm",
            category="matmul",
            layer=f"l{row}",
            samples=Samples.of(*rounds),
        )
        for row, rounds in enumerate(times)
    ]
    total = Samples.of(*times.sum(axis=0))
    profile = Profile(runtime="r", ops=tuple(ops), total=total, traced_total=total)
    return replace(RoundStats.of(profile), lost_share=lost_share)


@pytest.mark.parametrize(
    ("pairs", "lost_share", "verdict"),
    [(4, 0, "regressed"), (4, 0.4, "unchanged"), (9, 0.4, "regressed")],
)
def test_on_a_busy_board_a_few_traces_do_not_blame_a_layer_that_has_not_changed(
    pairs, lost_share, verdict
):
    before, after = (side(time, pairs, lost_share) for time in (3000, 6000))
    comparison = judge(before, after, Tolerances(), paired=True, turns=True)
    assert comparison.verdict == verdict
    assert (comparison.open_questions == ("l0",)) == (verdict == "unchanged")
