"""What `record()` checks of a score, and the metric that it makes of one."""

import math
import numbers
from typing import Any

import numpy as np

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.compare.comparison import LATENCY
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, TOTAL, Metric, significant

#: By default a score may get worse by as much as the total may.
_TOLERANCE = "5%"


def record(checks: Checks, name: str, value: Any, unit: str, better: Any) -> None:
    if better is None:
        raise UsageError(f'say which way {name} is better, with better="lower" or better="higher"')
    if unit is None:
        raise UsageError(f'the unit of {name} must be a word, such as "%", or else be left out')
    metric = Metric(
        name,
        unit,
        better=better,
        tolerance=_TOLERANCE,
        exact=True,
        measured_in="test",
        by_difference=True,
    )
    taken = [TOTAL.name, LATENCY, *BUILT_IN_METRICS, *(each.name for each in checks.added_metrics)]
    if name in taken:
        raise UsageError(f"this profile has a metric {name} already: give the score another name")
    if checks.comparisons:
        raise UsageError(f"{name} comes too late to be compared: record it before the comparison")
    checks.candidate.add_score(metric, _number_of(name, value))
    checks.added_metrics.append(metric)
    if checks.baseline and checks.baseline.update:
        checks.baseline.update.add_scores()


def _number_of(name: str, value: Any) -> float:
    if np.ndim(value) == 0 and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise UsageError(f"the score {name} must be one number, not a {type(value).__name__}")
    if not math.isfinite(value):
        raise UsageError(f"the score {name} must be a finite number, not {value}")
    return significant(float(value))
