"""Whether a sustained run has a leak that the other side does not."""

from collections.abc import Callable
from dataclasses import replace

from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.differences import difference_of
from pytest_edgeperf.compare.metrics import with_metrics_judged
from pytest_edgeperf.compare.tolerances import Limit, Tolerances
from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.memory_growth import MemoryGrowth
from pytest_edgeperf.profile.metric import MEMORY_GROWTH
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity

# A side that grows by this part of the other's slope has the same leak, though it just missed
# being called one.
_SAME_LEAK = 0.5


def with_leak_judged(
    comparison: Comparison, today: Profile, get_other: Callable[[], Profile], tolerances: Tolerances
) -> Comparison:
    """Fail a comparison for a new leak. The other side is only got if today leaks."""
    growth = _leak_to_judge(today, tolerances)
    if growth is None:
        return comparison
    other_timeline = get_other().timeline
    if not other_timeline:
        raise CheckFailed(
            f"memory grows by {Quantity(growth.per_inference, 'bytes')} for each inference. To "
            "tell whether that is new, give the other profile a duration= too"
        )
    other = MemoryGrowth.of(other_timeline)
    before = round(other.slope) if other.slope >= _SAME_LEAK * growth.slope else other.per_inference
    return _judged(comparison, before, growth, today, tolerances)


def with_leak_judged_unpaired(
    comparison: Comparison, today: Profile, stored: Baseline, tolerances: Tolerances
) -> Comparison:
    """Fail a comparison for a leak that a baseline's stored figure does not show."""
    growth = _leak_to_judge(today, tolerances)
    if growth is None:
        return comparison
    before = _stored_growth(stored, growth, today.timeline[-1].seconds)
    if before is not None:
        return _judged(comparison, before, growth, today, tolerances)
    if comparison.verdict == REGRESSED:
        return replace(comparison, notes=(*comparison.notes, _growth_in_words(today)))
    raise CheckFailed(
        f"memory grows by {Quantity(growth.per_inference, 'bytes')} for each inference, and the "
        "baseline has not followed its memory for long enough to tell whether that is new. To "
        "accept it, run pytest --edgeperf-update"
    )


def _stored_growth(stored: Baseline, todays_leak: MemoryGrowth, seconds: float) -> float | None:
    """Return a baseline's figure, or None if it could have missed a leak like today's."""
    values = stored.stats.values_of(MEMORY_GROWTH)
    if values is None or stored.reference is None:
        return None
    if values.any():
        return float(values.max())
    # A zero only says that any leak was too small to show in a run of that length.
    needed_seconds = seconds * todays_leak.resolution / (_SAME_LEAK * todays_leak.slope)
    return 0.0 if (stored.reference.duration or 0) >= needed_seconds else None


def _leak_to_judge(today: Profile, tolerances: Tolerances) -> MemoryGrowth | None:
    is_switched_off = tolerances.metrics.get(MEMORY_GROWTH.name, 0) is None
    if not today.timeline or is_switched_off:
        return None
    growth = MemoryGrowth.of(today.timeline)
    return growth if growth.per_inference else None


def _judged(
    comparison: Comparison,
    before: float,
    growth: MemoryGrowth,
    today: Profile,
    tolerances: Tolerances,
) -> Comparison:
    """Hold today's leak against the other side's bytes for each inference."""
    figures = difference_of(MEMORY_GROWTH, before, growth.per_inference)
    comparison = replace(comparison, metrics={**comparison.metrics, MEMORY_GROWTH.name: figures})
    limit = tolerances.limit_of(MEMORY_GROWTH)
    if limit:
        limit = limit._replace(floor=growth.resolution)
    elif before:
        note = "Memory keeps growing, as it does on the other side."
        return replace(comparison, notes=(*comparison.notes, note))
    judged = with_metrics_judged(comparison, {MEMORY_GROWTH.name: limit or Limit(0, 0, False)})
    return replace(judged, notes=(_growth_in_words(today), *judged.notes))


def _growth_in_words(profile: Profile) -> str:
    first = profile.timeline[0]
    last = profile.timeline[-1]
    return (
        f"Memory went from {Quantity(first.memory or 0, 'bytes')} to "
        f"{Quantity(last.memory or 0, 'bytes')} in {last.seconds:.3g} s, and was still growing."
    )
