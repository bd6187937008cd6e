"""A live model's baseline is small. The times of its ops are its details, which the store keeps."""

import hashlib
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.baseline import Baseline, parse_baseline
from pytest_edgeperf.baselines.store import REFERENCES, Store, StoreError
from pytest_edgeperf.compare.placement import placement_of
from pytest_edgeperf.compare.rounds import RoundStats, Series, condensed_inputs
from pytest_edgeperf.profile.usual import Usual

_QUARTILES = np.linspace(0, 1, 5)
_DIGITS_OF_METRIC = 4


def split(baseline: Baseline, root: Path) -> tuple[Baseline, Artifact]:
    """Return the part of a live model's baseline that is committed, and a file of the whole."""
    details = Artifact.from_bytes("details.json", msgspec.json.encode(baseline.to_stored(root)))
    small = replace(
        baseline,
        stats=_headlines(baseline.stats),
        placement=placement_of(baseline.stats.ops),
        details=details.sha256,
    )
    return small, details


def with_details(baseline: Baseline, store: Store) -> Baseline:
    """Give a baseline all of its figures, if the store has them. Raises StoreError."""
    if baseline.details is None:
        return baseline
    for name, content in store.read([f"{REFERENCES}/{baseline.details}"]):
        if hashlib.sha256(content).hexdigest() != baseline.details:
            raise StoreError(f"the store's {name}, which has the times of a baseline, is damaged")
        return replace(baseline, stats=parse_baseline(content).stats)
    return baseline


def has_damaged_details(baseline: Baseline, store: Store) -> bool:
    """Tell whether the store has a baseline's details, but not as they were written."""
    if baseline.details is None:
        return False
    copies = store.read([f"{REFERENCES}/{baseline.details}"])
    return any(hashlib.sha256(content).hexdigest() != baseline.details for _, content in copies)


def _headlines(stats: RoundStats) -> RoundStats:
    """Leave out the ops, and keep of every other figure the median of the rounds."""
    metrics = {}
    for metric, values in stats.metrics.items():
        median = float(np.median(values))
        if not (metric.exact or stats.exact):
            median = float(f"{median:.{_DIGITS_OF_METRIC}g}")
        metrics[metric] = np.array([median])
    no_times = np.empty((0, 1))
    return replace(
        stats,
        inputs=condensed_inputs(stats.inputs),
        ops=(),
        op_times=Series(no_times, no_times, no_times, no_times, no_times),
        usual=Usual(stats.usual.total, stats.usual.phases, whole=stats.usual.whole),
        total=stats.total.as_one_round(),
        traced_total=stats.traced_total.as_one_round(),
        phases={name: series.as_one_round() for name, series in stats.phases.items()},
        quantiles=tuple(np.quantile(stats.quantiles, _QUARTILES).tolist()),
        metrics=metrics,
    )
