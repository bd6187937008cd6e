"""One profile from the rounds of one model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pytest_edgeperf.profile.metric import Metric
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples


def join_rounds(rounds: Sequence[Profile]) -> Profile:
    """Join several profiles of the same model into one. An op may be missing from some of them.

    Args:
        rounds: The profiles, in the order in which they were measured.
    """
    if len(rounds) == 1:
        return rounds[0]
    ops_by_id = {}
    health: list[Mapping[str, object]] = []
    incidents: list[str] = []
    for profile in rounds:
        ops_by_id.update(profile.by_id)
        health += profile.health
        incidents += profile.incidents
    return replace(
        rounds[0],
        ops=tuple(_in_all_rounds(op, rounds) for op in ops_by_id.values()),
        total=_joined([profile.total for profile in rounds]),
        traced_total=_joined([profile.traced_total for profile in rounds]),
        metrics=_joined_metrics(rounds),
        phases=_joined_phases([profile.phases for profile in rounds]),
        traced_phases=_joined_phases([profile.traced_phases for profile in rounds]),
        health=tuple(health),
        incidents=tuple(dict.fromkeys(incidents)),
        cut_short=any(profile.cut_short for profile in rounds),
        is_concurrent=any(profile.is_concurrent for profile in rounds),
        lost_share=max(profile.lost_share for profile in rounds),
    )


def _joined(parts: Sequence[Samples | None]) -> Samples | None:
    """Join the samples of every round, unless a round has none."""
    return Samples.joined(filter(None, parts)) if all(parts) else None


def _joined_phases(rounds: Sequence[Mapping[str, Samples]]) -> dict[str, Samples]:
    joined = {}
    for key in rounds[0]:
        if samples := _joined([series.get(key) for series in rounds]):
            joined[key] = samples
    return joined


def _joined_metrics(rounds: Sequence[Profile]) -> dict[Metric, Samples]:
    """Join each metric over the rounds that measured it."""
    parts: dict[Metric, list[Samples]] = {}
    for profile in rounds:
        for metric, samples in profile.metrics.items():
            parts.setdefault(metric, []).append(samples)
    joined = {}
    for metric, of_rounds in parts.items():
        if metric.pooled:
            figures = [samples.statistic("mean") for samples in of_rounds]
            joined[metric] = Samples.pooled(figures, [part.statistic("n") for part in of_rounds])
        else:
            joined[metric] = Samples.joined(of_rounds)
    return joined


def _in_all_rounds(op: Op, rounds: Sequence[Profile]) -> Op:
    if not op.samples:
        return op
    return op.with_samples(Samples.joined(_samples_in(profile, op) for profile in rounds))


def _samples_in(profile: Profile, op: Op) -> Samples:
    """Return an op's samples in one round, which are all NaN if it did not run there."""
    twin = profile.by_id.get(op.id)
    if twin and twin.samples:
        return twin.samples
    timed = next(other.samples for other in profile.ops if other.samples)
    stated: dict[str, float] | None = None if timed.stated is None else {}
    return Samples(np.full_like(timed.values, np.nan), timed.round_sizes, stated)
