"""The usual time of an inference, and how it is shared among its phases and ops.

The usual time is the median. With several sets of inputs it is the mean of each set's median, so
that it follows the work of them all. Medians do not add up, so those of a live profile's ops are
scaled until they do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.samples import Floats, Samples
from pytest_edgeperf.profile.time_tree import TimeTree


@dataclass(frozen=True)
class Usual:
    """Usual times. An op that is not timed has none."""

    total: float | None = None
    phases: Mapping[str, float] = field(default_factory=dict)
    #: By an op's id.
    ops: Mapping[str, float] = field(default_factory=dict)
    #: By the id of an op that holds others, the time that is in none of those.
    rests: Mapping[str, float] = field(default_factory=dict)
    #: The time that is in no op: in each phase, and under None in the whole inference.
    outside_ops: Mapping[str | None, float] = field(default_factory=dict)
    #: What the ops and the time outside them add up to. In a trace that is its traced total.
    whole: float | None = None


def sets_of_inputs(round_sizes: Sequence[int], cycle: int) -> Floats:
    """Number each inference by its set of inputs. Every round starts with the first set."""
    return np.concatenate([np.arange(size) % cycle for size in round_sizes]).astype(float)


def usual_time(samples: Samples, cycle: int = 1) -> float:
    """Return the usual value of some samples, or their mean if they are only averages."""
    if samples.stated is not None:
        return samples.statistic("mean")
    if cycle == 1 or samples.of_all is not None:
        return samples.statistic("median")
    return float(usual_rows(samples.values[None], samples.round_sizes, cycle)[0])


def usual_rows(times: Floats, round_sizes: Sequence[int], cycle: int) -> Floats:
    """Return the usual value of each row. An inference in which it is NaN counts as no time."""
    numbers = sets_of_inputs(round_sizes, cycle)
    medians = [_median_of_rows(times[:, numbers == number]) for number in np.unique(numbers)]
    mean_of_sets: Floats = np.mean(medians, axis=0)
    return mean_of_sets


def _median_of_rows(times: Floats) -> Floats:
    """Take the median where a row has a time, for that part of the inferences."""
    counts = (~np.isnan(times)).sum(axis=1)
    # Sorting puts NaN last.
    ordered = np.nan_to_num(np.sort(times))
    rows = np.arange(len(times))
    medians = (ordered[rows, np.maximum(counts - 1, 0) // 2] + ordered[rows, counts // 2]) / 2
    weighted: Floats = medians * counts / times.shape[1]
    return weighted


def usual_of_totals(total: Samples | None, phases: Mapping[str, Samples], cycle: int) -> Usual:
    """Work out the usual time of each phase, and a total that is their sum and the rest."""
    of_phases = {name: usual_time(samples, cycle) for name, samples in phases.items()}
    if total is None:
        return Usual(phases=of_phases)
    parts = list(phases.values())
    is_timed_alike = all(part.round_sizes == total.round_sizes for part in parts)
    if not parts or not is_timed_alike or total.stated is not None:
        return Usual(usual_time(total, cycle), of_phases)
    between = np.maximum(total.values - Samples.summed(parts).values, 0)
    usual_between = usual_time(Samples(between, total.round_sizes), cycle)
    return Usual(sum(of_phases.values()) + usual_between, of_phases)


def shared_among_ops(
    totals: Usual, ops: Sequence[Op], traced: Samples, tree: TimeTree, cycle: int
) -> Usual:
    """Share the total, and each phase, among its ops in the proportions of their usual times."""
    assert totals.total is not None
    own_times = np.where(np.isnan(tree.times), np.nan, tree.own)
    if traced.stated is None:
        own = usual_rows(own_times, traced.round_sizes, cycle)
    else:
        own = tree.own.mean(axis=1)
    time_of_phases = sum(totals.phases[name] for name in tree.row_of_phase)
    for phase, rows in tree.rows_by_phase().items():
        wanted = max(totals.total - time_of_phases, 0) if phase is None else totals.phases[phase]
        if own[rows].sum() > 0:
            own[rows] *= wanted / own[rows].sum()
        else:
            # The last row is the phase or the inference itself.
            own[rows[-1]] = wanted

    times = tree.summed(own).tolist()
    parents = {op.parent for op in ops}
    timed = [(row, op) for row, op in enumerate(ops) if op.samples]
    outside_ops: dict[str | None, float] = {None: float(own[len(ops) :].sum())}
    for name, row in tree.row_of_phase.items():
        outside_ops[name] = float(own[row])
    return Usual(
        total=totals.total,
        phases=totals.phases,
        ops={op.id: times[row] for row, op in timed},
        rests={op.id: float(own[row]) for row, op in timed if op.id in parents},
        outside_ops=outside_ops,
        whole=totals.total,
    )
