"""Inner events that were timed with another clock: some delegates report cycles, not ticks."""

from dataclasses import replace

from pytest_edgeperf.extend import Op, Profile, Samples

# Inner events cannot add up to more than this many times their partition on the same clock.
_LARGEST_PLAUSIBLE_RATIO = 1.5
_REASON = "the delegate times its inner events with another clock"


def without_foreign_clocks(profile: Profile) -> Profile:
    """Return the profile without the inner events of each partition that they outlast."""
    foreign_ids = {op.id for op in profile.children[None] if _is_outlasted(op, profile)}
    if not foreign_ids:
        return profile
    ops = []
    for op in profile.ops:
        if any(ancestor.id in foreign_ids for ancestor in profile.ancestors(op)):
            continue
        if op.id in foreign_ids:
            ops.append(replace(op, hidden_because=_REASON))
        else:
            ops.append(op)
    notes = (*profile.notes, f"Left out some rows: {_REASON}.")
    return replace(profile, ops=tuple(ops), notes=notes)


def _is_outlasted(partition: Op, profile: Profile) -> bool:
    """Return whether an op's inner events add up to far more than its own time."""
    inner_samples = [op.samples for op in profile.children[partition.id] if op.samples]
    if not partition.samples or not inner_samples:
        return False
    inner_median = Samples.summed(inner_samples).statistic("median")
    return inner_median > _LARGEST_PLAUSIBLE_RATIO * partition.samples.statistic("median")
