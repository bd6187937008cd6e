"""Paired changes, chained through a history. Unlike stored times, they hold no board's drift."""

from collections.abc import Iterable, Sequence

from pytest_edgeperf.baselines.runs import Run
from pytest_edgeperf.baselines.schema import PairedChange
from pytest_edgeperf.compare.comparison import ACCEPTED, RECORDED, Comparison, Finding
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.table import placed

#: How much of a model's SHA-256 a paired change holds.
_HASH_LENGTH = 16
_DECIMALS = 4


def name_of(item: Op | Finding) -> str:
    """Return the name by which the history and the reports know an op or its finding."""
    if isinstance(item, Op) and item.is_partition:
        return placed(item.op, item.phase, item.model)
    return placed(item.layer or item.op or "", item.phase, item.model)


def paired_change(
    comparison: Comparison, ops: Iterable[Op], other_subject: str | None
) -> PairedChange | None:
    """Return what the history keeps of a comparison, if it was paired with a known model."""
    total = comparison.total
    reference = comparison.compared_with
    if not comparison.paired or total is None or total.change is None:
        return None
    if reference is None or not reference.sha256:
        return None
    times = comparison.op_times
    changes = comparison.op_changes
    least_time = LEAST_SHARE * (total.before or 0)
    large_ops = [op for op in ops if op.id in changes and max(times[op.id]) >= least_time]
    # Of the ops of one layer, the slowest comes last and so speaks for it.
    large_ops.sort(key=lambda op: times[op.id])
    layers = {name_of(op): round(changes[op.id], _DECIMALS) for op in large_ops}
    return PairedChange(
        against=reference.sha256[:_HASH_LENGTH],
        against_subject=other_subject,
        total=round(total.change, _DECIMALS),
        layers=layers,
    )


def levels(runs: Sequence[Run], layer: str | None = None) -> list[float | None]:
    """Return each run's change from the first reference, or None where that is not known.

    Args:
        runs: The oldest first.
        layer: The layer to follow. None follows the total.
    """
    # A level is a time as a multiple of the first reference's.
    level_of_subject: dict[str | None, float] = {}
    level_of_run: dict[int, float] = {}
    latest_level = 1.0
    if any(run.paired for run in runs) and runs[0].paired is None and runs[0].verdict == RECORDED:
        # The first baseline is where the line starts, even if no run here was compared with it.
        level_of_subject[_subject_of(runs[0])] = latest_level
    subjects = {run.subject for run in runs}
    models_without_subject = {_subject_of(run) for run in runs if run.subject is None}
    for index, run in enumerate(runs):
        if run.paired is None:
            continue
        change = run.paired.layers.get(layer) if layer else run.paired.total
        if change is None:
            continue
        reference = run.paired.against_subject or run.paired.against
        if reference not in subjects and run.paired.against in models_without_subject:
            reference = run.paired.against
        if reference not in level_of_subject:
            # A reference that was never seen starts where the line has got to.
            jump = _accepted_elsewhere(run, runs[:index], layer)
            level_of_subject[reference] = latest_level * (1 + jump)
        reference_level = level_of_subject[reference]
        level = reference_level * (1 + change)
        level_of_run[index] = level
        level_of_subject.setdefault(_subject_of(run), level)
        # A line that went on from zero could never leave it.
        if level != 0:
            latest_level = level

    level_of_subject.pop(None, None)
    changes = []
    for index, run in enumerate(runs):
        # A baseline that was recorded with nothing to compare with is later runs' reference.
        known_level = level_of_run.get(index, level_of_subject.get(_subject_of(run)))
        changes.append(_as_change(known_level))
    return changes


def _accepted_elsewhere(run: Run, earlier_runs: Sequence[Run], layer: str | None) -> float:
    """Return the change that a run's baseline came with, if its update is not among these runs."""
    if run.accepted is None or run.verdict in (RECORDED, ACCEPTED):
        return 0.0
    compared_runs = [earlier for earlier in earlier_runs if earlier.verdict]
    known = {earlier.accepted.summary for earlier in compared_runs if earlier.accepted}
    if not compared_runs or run.accepted.summary in known:
        return 0.0
    if layer is None:
        return run.accepted.change or 0.0
    if layer == run.accepted.layer:
        return run.accepted.layer_change or 0.0
    return 0.0


def _subject_of(run: Run) -> str | None:
    """Identify what ran. A record that does not say is known by its model alone."""
    if run.subject or run.model_sha256 is None:
        return run.subject
    return run.model_sha256[:_HASH_LENGTH]


def _as_change(level: float | None) -> float | None:
    if level is None:
        return None
    return round(level - 1, _DECIMALS)
