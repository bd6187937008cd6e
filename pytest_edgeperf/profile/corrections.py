"""Takes out of a live round what is not the model's: other processes, and the tracer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pytest_edgeperf.profile.metric import CPU_TIME
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Flags, Floats, Samples
from pytest_edgeperf.profile.time_tree import TimeTree
from pytest_edgeperf.profile.usual import sets_of_inputs, usual_of_totals, usual_rows

#: For each inference, an amount of time in each phase, and under None in the whole inference.
TimesByPhase = Mapping[str | None, Floats]
#: On a board whose other processes take this much, times by the clock are long, and so are those
#: of threads that wait for each other.
BUSY_SHARE = 0.1

# Tracing is taken to be at most this part of the cheapest op.
_MOST_OF_CHEAPEST = 0.9
_FEWEST_TURNS_FOR_REFILL = 3
_NOISE_OF_FEW_INFERENCES = 0.08
# The traced and the untraced total of a round usually differ by this much by chance.
_NOISE_BETWEEN_TOTALS = 0.03
# The shortest waits, up to this part of the lost time, are taken for noise.
_PART_IN_SHORTER_WAITS = 0.1
# The CPU time of an inference on one core is no more than this, as a factor of its total.
_MOST_CPU_OF_ONE_CORE = 1.1


def without_lost_time(profile: Profile, lost: TimesByPhase) -> Profile:
    """Take time that is not the model's off its traced inferences.

    The clock does not tell in which op it was lost. So it goes off the ops that took longer than
    they do at their fastest. What is left was lost by ops that had to wait in every inference, so
    it goes off those that are long enough to hold a wait, and only then off all of them.
    """
    if not lost[None].any():
        return profile
    assert profile.traced_total
    if profile.is_concurrent or not profile.ops:
        return _each_shortened(profile, 1 - lost[None] / profile.traced_total.values)
    tree = profile.time_tree()
    numbers = sets_of_inputs(profile.traced_total.round_sizes, profile.cycle)
    excess = np.zeros_like(tree.own)
    fastest_of_all = tree.own.min(axis=1, keepdims=True)
    for number in np.unique(numbers):
        times = tree.own[:, numbers == number]
        # A set of inputs that ran only once has nothing but the other sets to go by.
        fastest = times.min(axis=1, keepdims=True) if times.shape[1] > 1 else fastest_of_all
        excess[:, numbers == number] = times - fastest

    lost_in_phases = sum(lost[name] for name in tree.row_of_phase)
    on_several_cores = uses_several_cores(profile)
    removed = np.zeros_like(tree.own)
    for phase, rows in tree.rows_by_phase().items():
        amount = np.maximum(lost[None] - lost_in_phases, 0) if phase is None else lost[phase]
        removed[rows] = _lost_by_ops(amount, excess[rows], tree.own[rows], on_several_cores)
    return _with_times(profile, tree, tree.times - tree.summed(removed))


def _lost_by_ops(lost: Floats, excess: Floats, times: Floats, on_several_cores: bool) -> Floats:
    """Split each inference's lost time among the ops. `excess` is their time beyond the fastest."""
    in_excess = np.minimum(lost, excess.sum(axis=0))
    seen_waits = excess * _divided(in_excess, excess.sum(axis=0))
    left = times - seen_waits
    may_hold_wait = np.where(left >= _usual_least(seen_waits), left, 0)
    if on_several_cores:
        # The lost time is then too rough a figure for an op to bear more than its part of it.
        may_hold_wait *= _divided(lost, times.sum(axis=0))
    return seen_waits + _spread(lost - in_excess, first=may_hold_wait, available=left)


def _usual_least(waits: Floats) -> float:
    """Return the shortest wait, leaving out those that together are only a small part of all."""
    ordered = np.sort(waits, axis=None)
    running_sum = ordered.cumsum()
    return float(ordered[np.searchsorted(running_sum, _PART_IN_SHORTER_WAITS * running_sum[-1])])


def uses_several_cores(profile: Profile) -> bool:
    cpu_time = profile.samples_of(CPU_TIME)
    if cpu_time is None or profile.total is None:
        return False
    return cpu_time.statistic("mean") > _MOST_CPU_OF_ONE_CORE * profile.total.statistic("mean")


def _each_shortened(profile: Profile, factors: Floats) -> Profile:
    """Scale all traced times of each inference by its factor."""

    def shortened(samples: Samples) -> Samples:
        return Samples(samples.values * factors, samples.round_sizes)

    assert profile.traced_total
    ops = [op.with_samples(shortened(op.samples)) if op.samples else op for op in profile.ops]
    phases = {name: shortened(samples) for name, samples in profile.traced_phases.items()}
    return replace(
        profile, ops=tuple(ops), traced_total=shortened(profile.traced_total), traced_phases=phases
    )


def refill_times(times: Floats, turns: Sequence[int], cycle: int) -> Floats:
    """Estimate what the first inference of each turn spent on refilling the caches.

    That is what the quicker of the first inferences take beyond the quicker of the others, so a
    stall that falls on the start of a turn still counts.
    """
    refills = np.zeros_like(times)
    firsts = np.cumsum([0, *turns[:-1]])
    others = np.delete(times, firsts)
    if cycle > 1 or len(firsts) < _FEWEST_TURNS_FOR_REFILL or len(others) < len(firsts):
        return refills
    usual_refill = np.percentile(times[firsts], 25) - np.percentile(others, 25)
    refills[firsts] = np.clip(times[firsts] - np.median(others), 0, max(usual_refill, 0))
    return refills


def tracing_cost(profile: Profile) -> float:
    """Return the most that tracing can have added to a round, as a part of its inference.

    Timing an op cannot cost more than the cheapest op takes, or else shows between the ops.
    """
    assert profile.traced_total
    tree = profile.time_tree()
    own = usual_rows(tree.own, profile.traced_total.round_sizes, profile.cycle)
    in_ops = _tracers_part_of_ops(profile, own).sum()
    between_ops = own[len(profile.ops) :].sum()
    bound = float((in_ops + between_ops) / max(own.sum(), 1e-9))
    if profile.total is None:
        return bound
    measured = profile.traced_total.statistic("min") / profile.total.statistic("min") - 1
    # That also shows a tracer that changes how the model runs.
    return max(bound, measured - _NOISE_OF_FEW_INFERENCES)


def as_live(profile: Profile) -> Profile:
    """Mark a round as live, and bring its traced times to those that it has with no tracer."""
    # A tool's log may repeat texts of the request that must not be disclosed.
    profile = replace(profile, settings={})
    if profile.exact or profile.total is None or profile.left_out:
        return profile
    profile = replace(profile, is_live=True)
    traced = profile.traced_total
    if traced is None or traced is profile.total or profile.averaged or not profile.rows_fit:
        return profile

    tree = profile.time_tree()
    own = usual_rows(tree.own, traced.round_sizes, profile.cycle)
    may_be_tracer = own.copy()
    may_be_tracer[: len(profile.ops)] = _visible_tracers_part(profile, own)
    wanted = usual_of_totals(profile.total, profile.phases, profile.cycle)
    assert wanted.total is not None
    between_phases = max(wanted.total - sum(wanted.phases[name] for name in tree.row_of_phase), 0)
    factors = np.ones_like(own)
    for phase, rows in tree.rows_by_phase().items():
        wanted_time = between_phases if phase is None else wanted.phases[phase]
        times = tree.own[rows].sum(axis=0, keepdims=True)
        overhead = usual_rows(times, traced.round_sizes, profile.cycle) - wanted_time
        removed = _spread(overhead, may_be_tracer[rows, None], own[rows, None])[:, 0]
        factors[rows] = 1 - _divided(removed, own[rows])
    removed_in_each = tree.own * (1 - factors[:, None])
    return _with_times(profile, tree, tree.times - tree.summed(removed_in_each))


def _visible_tracers_part(profile: Profile, own: Floats) -> Floats:
    """Return the tracer's part of each op, as far as the totals can tell it from noise.

    Otherwise a traced total that is longer by chance would take the cheap ops' own time.
    """
    parts = _tracers_part_of_ops(profile, own)
    is_leaf = _are_leaves(profile)
    signal = parts[is_leaf].sum() ** 2
    noise = (_NOISE_BETWEEN_TOTALS * own.sum()) ** 2
    parts[is_leaf] *= signal / max(signal + noise, 1e-9)
    return parts


def _tracers_part_of_ops(profile: Profile, own: Floats) -> Floats:
    """Return for each op the most that the timing of its calls can have taken."""
    calls = np.array([op.calls if op.samples else 0 for op in profile.ops], float)
    is_timed_leaf = (calls > 0) & _are_leaves(profile)
    own_of_ops = own[: len(profile.ops)]
    if not is_timed_leaf.any():
        return np.zeros_like(own_of_ops)
    cheapest_call = (own_of_ops[is_timed_leaf] / calls[is_timed_leaf]).min()
    # What an op that holds others takes besides them may all be the timing of those.
    return np.where(is_timed_leaf, _MOST_OF_CHEAPEST * cheapest_call * calls, own_of_ops)


def _are_leaves(profile: Profile) -> Flags:
    return np.array([not profile.children[op.id] for op in profile.ops], bool)


def _spread(amounts: Floats, first: Floats, available: Floats) -> Floats:
    """Split an amount for each column among its rows.

    It is taken in proportion to `first`, as far as that goes, and then to the rest of `available`.
    A negative amount is all in proportion to `available`.
    """
    from_first = np.clip(amounts, 0, first.sum(axis=0))
    taken = first * _divided(from_first, first.sum(axis=0))
    left = available - taken
    part_of_left = np.minimum(_divided(amounts - from_first, left.sum(axis=0)), 1)
    return taken + left * part_of_left


def _divided(numerators: Floats, denominators: Floats) -> Floats:
    """Divide, with zero where there is nothing to divide by."""
    quotients: Floats = np.divide(
        numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0
    )
    return quotients


def _with_times(profile: Profile, tree: TimeTree, times: Floats) -> Profile:
    assert profile.traced_total
    sizes = profile.traced_total.round_sizes
    times = np.maximum(times, 0)
    ops = [
        op.with_samples(Samples(times[row], sizes)) if op.samples else op
        for row, op in enumerate(profile.ops)
    ]
    phases = {name: Samples(times[row], sizes) for name, row in tree.row_of_phase.items()}
    return replace(
        profile, ops=tuple(ops), traced_total=Samples(times[tree.root], sizes), traced_phases=phases
    )
