"""Where a series of times stepped, and whether it crept. docs/history.md gives the rules."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import stdtrit

from pytest_edgeperf.compare.effect import log_times
from pytest_edgeperf.profile.samples import Floats

#: The fewest runs on each side of a step.
LEAST_RUNS = 3
_LEAST_FOR_CREEP = 8
_LEAST_NOISE = 0.002
# Searching a window costs the square of its length.
_WINDOW = 120


@dataclass(frozen=True)
class Change:
    """A `step` at the run `start`, or a `creep` from it to the run `end`."""

    type: str
    start: int
    end: int
    #: 0.2 is 20% slower.
    size: float


def find_changes(times: Floats, least: float, alpha: float, exact: bool = False) -> list[Change]:
    """Changes of at least the fraction `least`; `alpha` is the error rate at any one run."""
    logs, least = log_times(times), float(np.log1p(least))
    if exact:
        cuts = (np.flatnonzero(np.abs(np.diff(logs)) >= least) + 1).tolist()
        sizes = [logs[cut] - logs[cut - 1] for cut in cuts]
    elif len(logs) < 2 * LEAST_RUNS:
        return []
    else:
        noise = max(float(np.quantile(np.abs(np.diff(logs)), 0.5)) / 0.954, _LEAST_NOISE)
        around = median_filter(logs, 5, mode="mirror")
        # A spike is one bad run. A step keeps its edge, as the median steps with it.
        logs = np.clip(logs, around - 2 * noise, around + 1.5 * noise)
        cuts = _confirmed(logs, _candidates(logs, noise), least, alpha, noise)
        levels = [np.median(part) for part in np.split(logs, cuts)]
        sizes = np.diff(levels).tolist()
        # A slope can be cut into steps too, but a line then fits it at least as well.
        scatter = np.abs(logs - np.repeat(levels, np.diff([0, *cuts, len(logs)]))).sum()
        whole = _creep(logs, 0, len(logs), least, alpha)
        if whole and _scatter_about_line(logs) <= scatter + noise * len(cuts):
            return whole
    changes = [Change("step", c, c, float(np.expm1(s))) for c, s in zip(cuts, sizes, strict=True)]
    for start, end in itertools.pairwise([0, *cuts, len(logs)]):
        changes += _creep(logs, start, end, least, alpha)
    return sorted(changes, key=lambda change: change.start)


def _candidates(logs: Floats, noise: float) -> list[int]:
    from ruptures import KernelCPD

    cuts: set[int] = set()
    for start in range(0, max(len(logs) - _WINDOW // 2, 1), _WINDOW // 2):
        window = logs[start : start + _WINDOW]
        search = KernelCPD("linear", min_size=LEAST_RUNS).fit((window - window[0]) / noise)
        cuts.update(start + int(c) for c in search.predict(pen=2 * np.log(len(window)))[:-1])
    return sorted(cuts)


def _confirmed(
    logs: Floats, cuts: list[int], least: float, alpha: float, noise: float
) -> list[int]:
    """Drops the weakest cut until each is both large and sure against its two neighbours."""
    edges = [0, *cuts, len(logs)]

    def strength(index: int) -> float:
        at = edges[index]
        before = logs[max(edges[index - 1], at - _WINDOW) : at]
        after = logs[at : min(edges[index + 1], at + _WINDOW)]
        freedom = len(before) + len(after) - 2
        if min(len(before), len(after)) < LEAST_RUNS:
            return 0.0
        variance = (before.var() * len(before) + after.var() * len(after)) / freedom
        error = np.sqrt(max(variance, noise**2 / 2) * (1 / len(before) + 1 / len(after)))
        sure = abs(after.mean() - before.mean()) / error / stdtrit(freedom, 1 - alpha / 2)
        return float(min(sure, abs(np.median(after) - np.median(before)) / least))

    strengths = [strength(index) for index in range(1, len(edges) - 1)]
    while strengths and min(strengths) < 1:
        weakest = strengths.index(min(strengths))
        del strengths[weakest], edges[weakest + 1]
        for index in {weakest - 1, weakest} - {-1, len(strengths)}:
            strengths[index] = strength(index + 1)
    return edges[1:-1]


def _creep(logs: Floats, start: int, end: int, least: float, alpha: float) -> list[Change]:
    part = logs[start:end]
    if len(part) < _LEAST_FOR_CREEP:
        return []
    runs = np.arange(len(part)) - (len(part) - 1) / 2
    slope = runs @ part / (runs @ runs)
    rest = part - part.mean() - slope * runs
    error = np.sqrt(rest @ rest / (len(part) - 2) / (runs @ runs))
    rise = slope * (len(part) - 1)
    sure = slope > stdtrit(len(part) - 2, 1 - alpha / 2) * error
    return [Change("creep", start, end - 1, float(np.expm1(rise)))] if sure and rise > least else []


def _scatter_about_line(logs: Floats) -> float:
    runs = np.arange(len(logs))
    return float(np.abs(logs - np.polyval(np.polyfit(runs, logs, 1), runs)).sum())
