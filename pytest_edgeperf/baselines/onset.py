"""Finds the run at which a layer, or another figure, became worse than in the latest reference.

Earlier runs may have had other references. Each comparison links two subjects, so a figure is
followed along the shortest chain of comparisons from that reference to each run.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple, Self

from pytest_edgeperf.baselines.runs import Run
from pytest_edgeperf.baselines.steps import log_ratio
from pytest_edgeperf.compare.comparison import REGRESSED

# Sums of rounded steps are this far from zero when they cancel.
_ROUNDING = 5e-5


class Onset(NamedTuple):
    #: The index of the first of the runs that have had the change ever since.
    run: int
    #: Whether the run before it is known not to have had it.
    is_certain: bool


class _Distance(NamedTuple):
    """How much worse a figure is in one subject than in another, as the logarithm of a ratio."""

    #: The range by the findings alone.
    least: float = 0.0
    most: float = 0.0
    #: By all that was measured, whether sure or not.
    likely: float = 0.0

    @classmethod
    def in_run(cls, run: Run, figure: str) -> Self:
        assert run.found
        if step := run.found.steps.get(figure):
            return cls(step.least, step.most, (step.least + step.most) / 2)
        if run.paired is None:
            return cls()
        change = run.paired.total if figure == "total" else run.paired.layers.get(figure, 0.0)
        return cls(likely=log_ratio(change))

    def reversed(self) -> "_Distance":
        return _Distance(-self.most, -self.least, -self.likely)

    def then(self, other: "_Distance") -> "_Distance":
        return _Distance(
            self.least + other.least, self.most + other.most, self.likely + other.likely
        )


def onset(runs: Sequence[Run]) -> Onset:
    """Return where the change began that the last run, which has regressed, blames."""
    latest = runs[-1]
    if latest.found is None or latest.found.blamed is None:
        return _onset_by_verdicts(runs)
    figure = latest.found.blamed
    reference = latest.found.against
    distances = _distances_from(reference, runs, figure)
    half_the_change = _Distance.in_run(latest, figure).likely / 2

    first = len(runs) - 1
    for index in reversed(range(first)):
        run = runs[index]
        distance = distances.get(run.subject or "")
        if run.found and run.subject == run.found.against == reference:
            # The subject has not changed, but the board's runtime or a score's code may have.
            distance = _Distance.in_run(run, figure)
        if distance is None:
            continue
        if distance.least > _ROUNDING:
            first = index
        elif distance.likely < half_the_change:
            return _onset_at(first, runs, is_certain=index == first - 1)
    return _onset_at(first, runs, is_certain=False)


def _onset_by_verdicts(runs: Sequence[Run]) -> Onset:
    """For a record that blames no figure, return the first of the runs that have all regressed."""
    first = len(runs) - 1
    while first > 0 and runs[first - 1].verdict == REGRESSED:
        first -= 1
    return _onset_at(first, runs, is_certain=False)


def _onset_at(first: int, runs: Sequence[Run], is_certain: bool) -> Onset:
    """Running the same code again does not make a change old."""
    first_run = runs[first]
    latest = runs[-1]
    if latest.commit:
        is_same_code = first_run.commit == latest.commit and first_run.dirty == latest.dirty
    else:
        is_same_code = first_run.subject == latest.subject
    return Onset(len(runs) - 1 if is_same_code else first, is_certain)


def _distances_from(reference: str, runs: Sequence[Run], figure: str) -> dict[str, _Distance]:
    """Return the distance of each subject that some chain of comparisons leads to."""
    links = _links(runs, figure)
    distances = {reference: _Distance()}
    waiting = deque([reference])
    while waiting:
        subject = waiting.popleft()
        for neighbour, distance in links[subject].items():
            if neighbour not in distances:
                distances[neighbour] = distances[subject].then(distance)
                waiting.append(neighbour)
    return distances


def _links(runs: Sequence[Run], figure: str) -> dict[str, dict[str, _Distance]]:
    """Return, for each subject, the distance to each one that it was compared with."""
    links: dict[str, dict[str, _Distance]] = defaultdict(dict)
    for run in runs:
        if run.found is None or run.subject is None:
            continue
        is_linked = run.subject in links[run.found.against]
        # Of two comparisons of one pair, one that found the change counts.
        if figure in run.found.steps or not is_linked:
            distance = _Distance.in_run(run, figure)
            links[run.found.against][run.subject] = distance
            links[run.subject][run.found.against] = distance.reversed()
    return links
