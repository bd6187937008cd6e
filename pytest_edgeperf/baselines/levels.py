"""Paired changes, chained through a history. Unlike stored times, they hold no board's drift."""

from collections.abc import Iterable, Sequence

from pytest_edgeperf.baselines.schema import PairedChange
from pytest_edgeperf.compare.comparison import Comparison, Finding
from pytest_edgeperf.compare.layers import LEAST_SHARE
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.table import placed

_DIGITS = 16


def name_of(item: Op | Finding) -> str:
    layer = None if isinstance(item, Op) and item.is_partition else item.layer
    return placed(layer or item.op or "", item.phase, item.model)


def paired_change(comparison: Comparison, ops: Iterable[Op]) -> PairedChange | None:
    total, other = comparison.total, comparison.compared_with
    if not (comparison.paired and total and total.change is not None and other and other.sha256):
        return None
    times, changes = comparison.op_times, comparison.op_changes
    least = LEAST_SHARE * (total.before or 0)
    # Of the ops of one layer, the slowest speaks for it.
    large = sorted(
        (op for op in ops if op.id in changes and max(times[op.id]) >= least),
        key=lambda op: times[op.id],
    )
    layers = {name_of(op): round(changes[op.id], 4) for op in large}
    return PairedChange(against=other.sha256[:_DIGITS], total=round(total.change, 4), layers=layers)


def levels(
    runs: Sequence[tuple[str | None, PairedChange | None]], layer: str | None = None
) -> list[float | None]:
    """For each model's hash and its comparison: its change from the first reference, if known."""
    runs = [(model and model[:_DIGITS], paired) for model, paired in runs]
    known: dict[str, float] = {}
    found: list[float | None] = []
    for model, paired in runs:
        change = (paired.layers.get(layer) if layer else paired.total) if paired else None
        if paired and change is not None:
            # A reference that was never seen starts where the line has got to.
            start = known.setdefault(paired.against, next(filter(None, reversed(found)), 1.0))
            found.append(start * (1 + change))
            known.setdefault(model or "", start * (1 + change))
        else:
            found.append(None)
    # A baseline that was recorded with nothing to compare with is the reference of later runs.
    filled = (
        known.get(model or "?") if own is None else own
        for (model, _), own in zip(runs, found, strict=True)
    )
    return [own and round(own - 1, 4) for own in filled]
