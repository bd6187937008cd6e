"""The results that need a decision, grouped by their cause."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from pytest_edgeperf.compare.causes import causes_in_words
from pytest_edgeperf.compare.comparison import IMPROVED, INCONCLUSIVE, NEW, REGRESSED
from pytest_edgeperf.reports.overview import Overview
from pytest_edgeperf.reports.status import ERROR, FAILED, NO_VERDICT, OVER_BUDGET
from pytest_edgeperf.reports.tally import listed, plural

_MOST_NAMED = 3
_MOST_BOARDS = 6
_BOARD_DECISION = "Whoever looks after the board has to mend it. Then run the tests again."
_DECISIONS = {
    REGRESSED: "Fix it, or accept it with the command in its message.",
    OVER_BUDGET: "Fix it, or change the budget.",
    FAILED: "Fix what its message says.",
    NO_VERDICT: "Run it again when the board is quieter, or raise time_limit.",
    ERROR: "Fix what its message says. There is no verdict until then.",
    INCONCLUSIVE: "A slowdown is not ruled out. Run it again, or raise time_limit.",
    NEW: "Record the missing baselines with --edgeperf-update-new.",
    IMPROVED: "The baseline is stale: keep the gain with --edgeperf-update.",
}


@dataclass(frozen=True)
class Group:
    """Results of one status that have one cause, the worst first."""

    overviews: Sequence[Overview]

    @property
    def worst(self) -> Overview:
        return self.overviews[0]

    @property
    def tests(self) -> str:
        """The one test, or how many there are."""
        count = len({overview.result.case for overview in self.overviews})
        if count > 1:
            return plural(count, "test")
        return self.worst.title if self.is_of_one_profile else self.worst.result.case

    @property
    def boards(self) -> str:
        names = sorted({overview.result.board or "" for overview in self.overviews} - {""})
        return listed(names, _MOST_BOARDS)

    @property
    def title(self) -> str:
        return f"{self.tests} on {self.boards}" if self.boards else self.tests

    @property
    def owners(self) -> list[str]:
        """Who has to decide. A board's trouble is none of its tests' owners' doing."""
        if _is_boards_fault(self.worst):
            return []
        owners = (overview.result.owner for overview in self.overviews)
        return list(dict.fromkeys(filter(None, owners)))

    @property
    def properties(self) -> list[str]:
        """What all its tests gave to record_property, each as name=value."""
        shared = []
        for name, value in self.worst.result.properties.items():
            if all(overview.result.properties.get(name) == value for overview in self.overviews):
                shared.append(f"{name}={value}")
        return shared

    @property
    def decision(self) -> str:
        return decision_on(self.worst)

    @property
    def facts(self) -> list[str]:
        """What happened, in a few short phrases."""
        worst = self.worst
        if worst.status in (ERROR, FAILED) or not (worst.happened or worst.total):
            return [_first_line(worst.message)] if worst.message else []
        if self.is_of_one_profile:
            return [*worst.facts, *self._other_boards()]
        changes = map(_test_with_change, self.overviews)
        return list(filter(None, [_changed_setup(worst), listed(changes, _MOST_NAMED)]))

    @property
    def is_of_one_profile(self) -> bool:
        return all(overview.title == self.worst.title for overview in self.overviews)

    def _other_boards(self) -> list[str]:
        phrases = []
        for overview in self.overviews[1:]:
            phrases.append(f"{overview.result.board}: {overview.in_brief}")
        return [listed(phrases, _MOST_NAMED)] if phrases else []


def groups_of(overviews: Sequence[Overview]) -> list[Group]:
    """Group the results that need a decision. They are given, and come back, the worst first."""
    explained_tests = set()
    for overview in overviews:
        if overview.bad and overview.status != FAILED:
            explained_tests.add(overview.result.test)
    by_cause: dict[Hashable, list[Overview]] = {}
    for overview in overviews:
        # A profile that is fine has failed too, if another one of its test has.
        is_bystander = overview.status == FAILED and overview.result.test in explained_tests
        if overview.status in _DECISIONS and not is_bystander:
            by_cause.setdefault((overview.status, _cause_of(overview)), []).append(overview)
    return [Group(members) for members in by_cause.values()]


def decision_on(overview: Overview) -> str:
    """Say what to do next about a result. Empty if there is nothing to do."""
    if _is_boards_fault(overview):
        return _BOARD_DECISION
    return _DECISIONS.get(overview.status, "")


def _cause_of(overview: Overview) -> Hashable:
    """Return a value that is equal for results of one status which have one cause."""
    if _is_boards_fault(overview) or overview.status in (NO_VERDICT, INCONCLUSIVE):
        return "board", overview.result.board
    if overview.status == NEW:
        return None
    has_own_message = overview.result.error or overview.result.failure
    if overview.status in (ERROR, FAILED) and has_own_message:
        return "message", _first_line(overview.message)
    if setup := _changed_setup(overview):
        return "setup", setup
    return "test", overview.result.case, overview.result.name


def _is_boards_fault(overview: Overview) -> bool:
    error = overview.result.error
    return overview.status == ERROR and error is not None and error.is_the_boards


def _changed_setup(overview: Overview) -> str:
    """Say which runtime and options differ from the other side's, if the verdict is a change."""
    total = overview.result.comparison.total
    if total is None or not total.cause or overview.status not in (REGRESSED, IMPROVED):
        return ""
    return causes_in_words(total, "runtime", "option")


def _test_with_change(overview: Overview) -> str:
    return f"{overview.title} on {overview.result.board} ({overview.in_brief})"


def _first_line(text: str) -> str:
    return text.partition("\n")[0]
