"""How much worse each figure may get before a comparison fails."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from pytest_edgeperf.compare import risks
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.errors import CheckFailed, suggest
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, Metric
from pytest_edgeperf.profile.quantity import Quantity

OP_TOLERANCE = 0.10
_POINTS = re.compile(r"(?P<number>\d+\.?\d*|\.\d+)\s*points?", re.IGNORECASE)


class Limit(NamedTuple):
    """How much worse one metric may get."""

    fraction: float
    #: The least difference that fails, in the metric's unit.
    floor: float
    #: Whether the test names it. Only then does it have to be ruled out for the test to pass.
    is_named: bool


@dataclass(frozen=True)
class Tolerances:
    """Tolerances as fractions: 0.05 is 5%."""

    total: float = 0.05
    #: None judges the total alone. Ops that changed by the default are still findings.
    op: float | None = OP_TOLERANCE
    #: For unpaired figures: the standard deviation of the total from one sitting to the next.
    drift: float = risks.DRIFT
    #: Whether the test gave that.
    is_drift_stated: bool = False
    #: By name, the metrics that the test names. None switches a metric's own default off.
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    #: By name, the difference in its own unit that one of those may get worse by instead.
    points: Mapping[str, float] = field(default_factory=dict)
    #: The seconds that the pairs may take. None leaves that to the model's own time.
    time_limit: float | None = None

    @classmethod
    def parse(
        cls,
        total: str,
        op: str | None,
        drift: str | None = None,
        metrics: object = None,
        time_limit: str | None = None,
    ) -> Self:
        """Read the arguments of `compare()`. `check_names` is for the names in `metrics`."""
        if not isinstance(metrics, Mapping | None):
            raise CheckFailed('metrics= takes a tolerance for each, as in {"peak_memory": "10%"}')
        limits: dict[str, float | None] = {}
        points = {}
        for name, text in (metrics or {}).items():
            if absolute := _POINTS.fullmatch(str(text).strip()):
                points[name] = float(absolute["number"])
                limits[name] = 0.0
            else:
                limits[name] = None if text is None else _fraction(text)
        return cls(
            total=_fraction(total),
            op=None if op is None else _fraction(op),
            drift=risks.DRIFT if drift is None else _fraction(drift),
            is_drift_stated=drift is not None,
            metrics=limits,
            points=points,
            time_limit=read_time_limit(time_limit),
        )

    def check_names(self, added: Iterable[Metric]) -> list[Metric]:
        """Return the metrics that are given a tolerance. Each must be built in or `added`."""
        known = BUILT_IN_METRICS | {metric.name: metric for metric in added}
        named = []
        for name, limit in self.metrics.items():
            if name not in known:
                raise CheckFailed(f"{name!r} is no metric. {suggest(str(name), known)}")
            if name in self.points and not (known[name].is_score or known[name].unit == "%"):
                raise CheckFailed(f'points are for scores: give {name} a tolerance such as "10%"')
            if limit == 0 and not (known[name].exact or self.points.get(name)):
                raise CheckFailed(f"a tolerance of 0% can never be ruled out: {name} always varies")
            if limit is not None:
                named.append(known[name])
        return named

    def without(self, metrics: Iterable[Metric]) -> Self:
        """Switch these metrics off, whether they are named or have a default."""
        return replace(self, metrics={**self.metrics, **{metric.name: None for metric in metrics}})

    def limit_of(self, metric: Metric) -> Limit | None:
        """Return a metric's named or default tolerance, if it has one."""
        fraction = self.metrics.get(metric.name, metric.default_limit)
        if fraction is None:
            return None
        if metric.name in self.metrics:
            return Limit(fraction, self.points.get(metric.name, metric.resolution), is_named=True)
        return Limit(fraction, max(metric.resolution, metric.floor), is_named=False)

    def limits_of(self, stats: RoundStats) -> dict[str, Limit]:
        limits = {}
        for metric in stats.metrics:
            if limit := self.limit_of(metric):
                limits[metric.name] = limit
        return limits

    def asked_for(self, stats: RoundStats) -> list[Metric]:
        """List those of a side's metrics to which the test or an extension gives a tolerance."""
        asked = []
        for metric in stats.metrics:
            limit = self.limit_of(metric)
            if limit and (limit.is_named or metric.name not in BUILT_IN_METRICS):
                asked.append(metric)
        return asked

    def metric_limits(self, before: RoundStats, after: RoundStats) -> dict[str, Limit]:
        """Return the tolerance of each metric to judge. A named one must be on both sides."""
        named = [name for name, limit in self.metrics.items() if limit is not None]
        held = {metric.name: metric for metric in after.metrics}
        for name in named:
            if name not in held:
                raise CheckFailed(f"metrics= names {name}, which this profile does not hold")
            if before.values_of(held[name]) is None:
                raise CheckFailed(f"metrics= names {name}, which the other side does not hold")
        limits = self.limits_of(after)
        in_order = dict.fromkeys([*named, *limits])
        return {name: limits[name] for name in in_order if before.values_of(held[name]) is not None}


def read_time_limit(text: str | None) -> float | None:
    """Return the seconds of a limit such as "30 s". Raises CheckFailed for anything else."""
    if text is None:
        return None
    seconds = Quantity.parse(text, "us").value / 1e6
    if seconds <= 0:
        raise CheckFailed(f'a time limit must be more than zero, such as "30 s", not {text!r}')
    return seconds


def _fraction(text: object) -> float:
    return Quantity.parse(text, "%").value / 100
