"""Paired changes, chained through a history. Unlike stored times, they hold no board's drift."""

from collections.abc import Iterable, Sequence

from pytest_edgeperf.baselines.schema import PairedChange
from pytest_edgeperf.compare.comparison import Comparison, Finding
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


def paired_change(comparison: Comparison, ops: Iterable[Op]) -> PairedChange | None:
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
        total=round(total.change, _DECIMALS),
        layers=layers,
    )


def levels(
    runs: Sequence[tuple[str | None, PairedChange | None]], layer: str | None = None
) -> list[float | None]:
    """Return each run's change from the first reference, or None where that is not known.

    Args:
        runs: For each run, the oldest first, its model's SHA-256 and its paired change.
        layer: The layer to follow. None follows the total.
    """
    # A level is a time as a multiple of the first reference's.
    level_of_model: dict[str, float] = {}
    level_of_run: dict[int, float] = {}
    latest_level = 1.0
    for index, (sha256, paired) in enumerate(runs):
        if paired is None:
            continue
        change = paired.layers.get(layer) if layer else paired.total
        if change is None:
            continue
        # A reference that was never seen starts where the line has got to.
        reference_level = level_of_model.setdefault(paired.against, latest_level)
        level = reference_level * (1 + change)
        level_of_run[index] = level
        if sha256:
            level_of_model.setdefault(sha256[:_HASH_LENGTH], level)
        # A line that went on from zero could never leave it.
        if level != 0:
            latest_level = level

    changes = []
    for index, (sha256, _) in enumerate(runs):
        known_level = level_of_run.get(index)
        if known_level is None and sha256:
            # A baseline that was recorded with nothing to compare with is later runs' reference.
            known_level = level_of_model.get(sha256[:_HASH_LENGTH])
        changes.append(_as_change(known_level))
    return changes


def _as_change(level: float | None) -> float | None:
    if level is None:
        return None
    return round(level - 1, _DECIMALS)
