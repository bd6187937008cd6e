"""A layer that has visibly changed and looks slower does not pass just because of noise."""

from dataclasses import replace

import numpy as np
import pytest

from pytest_edgeperf.compare.doubt import is_no_verdict
from pytest_edgeperf.compare.judge import judge
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.profile.samples import Samples
from tests.support.made import cpu, made, node

ITERATIONS = 20


def side(pairs, first_us, first_size, delay=1.8):
    """Fifty layers of 1 ms. Most runs of the first one are held up by the factor `delay`."""
    rows = [cpu(node("l0", size=first_size), first_us)]
    rows += [cpu(node(f"l{number}"), 1000) for number in range(1, 50)]
    profile = made(rows, rounds=pairs, iterations=ITERATIONS)
    first, *others = profile.ops
    delays = np.where(np.arange(ITERATIONS) < 5, 1, delay)
    first = replace(first, samples=Samples.of(*np.tile(first_us * delays, (pairs, 1))))
    return RoundStats.of(replace(profile, ops=(first, *others)))


def compared(pairs, us=1500, size=12, foreseen=False, **tolerances):
    before, after = side(pairs, 1000, 8), side(pairs, us, size)
    op_ids = frozenset([after.ops[0].id] if foreseen else [])
    return judge(before, after, Tolerances(**tolerances), True, turns=True, foreseen=op_ids)


def test_it_keeps_the_pairs_going_and_is_named_if_the_time_runs_out():
    comparison = compared(4)
    assert (comparison.open_questions, comparison.only_layers_open) == (("l0",), False)
    assert is_no_verdict(comparison, Tolerances())
    message = explain(comparison, "pi4")
    assert message.startswith("inconclusive on pi4: l0 has changed and looks slower")
    assert "Total: 50 ms -> 50.5 ms" in message


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ({"pairs": 12}, "regressed"),
        ({"pairs": 4, "size": 8}, "unchanged"),
        ({"pairs": 4, "op": None}, "unchanged"),
        ({"pairs": 4, "us": 1000}, "unchanged"),
        ({"pairs": 12, "us": 1000, "foreseen": True}, "unchanged"),
        ({"pairs": 12, "us": 1080, "foreseen": True}, "unchanged"),
    ],
)
def test_more_pairs_decide_it_and_other_layers_are_not_held_to_that(arguments, verdict):
    comparison = compared(**arguments)
    assert (comparison.verdict, comparison.unclear_layers) == (verdict, ())


@pytest.mark.parametrize(("foreseen", "verdict"), [(True, "inconclusive"), (False, "unchanged")])
def test_the_captures_speak_for_a_layer_that_looks_only_a_little_slower(foreseen, verdict):
    before, after = side(4, 3000, 8), side(4, 3450, 12)
    op_ids = frozenset([after.ops[0].id] if foreseen else [])
    assert judge(before, after, Tolerances(), True, turns=True, foreseen=op_ids).verdict == verdict


@pytest.mark.parametrize("foreseen", [True, False])
def test_noise_in_the_old_sides_usual_time_does_not_let_a_surely_slower_layer_pass(foreseen):
    before, after = side(12, 1000, 8, delay=1.5), side(12, 1500, 12, delay=1)
    op_ids = frozenset([after.ops[0].id] if foreseen else [])
    comparison = judge(before, after, Tolerances(), True, turns=True, foreseen=op_ids)
    assert (comparison.verdict, comparison.unclear_layers) == ("inconclusive", ("l0",))


@pytest.mark.parametrize("us", [900, 1000, 1050])
def test_noisy_pairs_that_happen_to_look_harmless_do_not_overrule_the_captures(us):
    comparison = compared(4, us=us, foreseen=True)
    assert (comparison.verdict, comparison.unclear_layers) == ("inconclusive", ("l0",))


def test_a_foreseen_layer_whose_share_grew_only_because_the_others_are_faster_is_not_unclear():
    def stats(first_size, others_us):
        rows = [cpu(node("l0", size=first_size), 1000)]
        rows += [cpu(node(f"l{number}"), others_us) for number in range(1, 50)]
        return RoundStats.of(made(rows, rounds=4, iterations=ITERATIONS))

    before, after = stats(8, 1000), stats(12, 500)
    op_ids = frozenset([after.ops[0].id])
    assert judge(before, after, Tolerances(), True, True, op_ids).verdict == "improved"
