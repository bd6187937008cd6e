"""What a reviewer needs of one result: how bad it is, which layer and line, and since when."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pytest_edgeperf.compare.comparison import (
    IMPROVED,
    INCONCLUSIVE,
    NEW,
    RECORDED,
    REGRESSED,
    UNCHANGED,
)
from pytest_edgeperf.profile.op import Source
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.reports.document import Result

#: Worst first, each with a sign that needs no colour.
SIGNS = {
    REGRESSED: "\N{BLACK UP-POINTING TRIANGLE}",
    "over budget": "\N{BLACK UP-POINTING TRIANGLE}",
    "failed": "\N{BALLOT X}",
    "error": "!",
    INCONCLUSIVE: "?",
    NEW: "?",
    "skipped": "-",
    IMPROVED: "\N{BLACK DOWN-POINTING TRIANGLE}",
    **dict.fromkeys((UNCHANGED, RECORDED, "passed"), "\N{CHECK MARK}"),
}
_RANKS = {status: rank for rank, status in enumerate(SIGNS)}
_HAPPENED = {"fell_back": "fell back to the CPU", "added": "added", "removed": "removed"}


@dataclass(frozen=True)
class Line:
    """A line of the model's source. Its path and text are known if the project has the file."""

    where: str
    number: int
    path: str | None
    text: str | None

    @classmethod
    def of(cls, source: dict[str, Any] | None, result: Result) -> Self | None:
        if not source:
            return None
        file, number = result["sources"].get(source["file"], {}), int(source["line"])
        text = file.get("lines", {}).get(str(number))
        return cls(str(Source(source["file"], number)), number, file.get("path"), text)


@dataclass(frozen=True)
class Gist:
    result: Result
    status: str
    #: The guilty layer or op, and what became of it.
    culprit: str | None
    happened: str | None
    line: Line | None

    @classmethod
    def of(cls, result: Result) -> Self:
        missed = [budget for budget in result["budgets"] if not budget["passed"]]
        status = _status(result, bool(missed))
        blamed = [f for f in result["findings"] if f["op"] and status in (REGRESSED, IMPROVED)]
        if blamed:
            guilty, what = blamed[0], happened(blamed[0])
        elif missed:
            guilty, what = missed[0], _overrun(missed[0])
        else:
            return cls(result, status, None, None, None)
        name = guilty.get("layer") or guilty.get("op")
        return cls(result, status, name, what, Line.of(guilty.get("source"), result))

    @property
    def sign(self) -> str:
        return SIGNS[self.status]

    @property
    def bad(self) -> bool:
        return _RANKS[self.status] <= _RANKS["error"]

    @property
    def order(self) -> tuple[int, float]:
        return _RANKS[self.status], -(self.change or 0) if self.bad else 0

    @property
    def title(self) -> str:
        name = self.result["name"]
        return str(self.result["case"]) + (f" ({name})" if name else "")

    @property
    def change(self) -> float | None:
        return float(self.result["total"]["change"]) if self.result["total"] else None

    @property
    def total(self) -> str:
        """The total in words, with its change if it was compared."""
        compared, profile = self.result["total"], self.result["profile"]
        if compared:
            was, now = (Quantity(compared[key], self.result["unit"]) for key in ("before", "after"))
            return f"{was} \N{RIGHTWARDS ARROW} {now} ({self.change:+.1%})"
        if profile and profile["total"]:
            return str(Quantity(middle(profile["total"]), profile["unit"]))
        return ""

    @property
    def since(self) -> str | None:
        trend = self.result["trend"]
        if self.status != REGRESSED or not trend or trend["regressed_since"] is None:
            return None
        first = trend["regressed_since"]
        run = trend["runs"][first]
        if first == len(trend["runs"]) - 1:
            return f"new in this run{f' ({run_name(run)})' if run['commit'] else ''}"
        return f"since {run_name(run)}"

    @property
    def message(self) -> str:
        error = self.result["error"]
        if error:
            return f"{error['type']}: {error['message']}"
        own = "The test failed outside edgeperf's checks: see pytest's output."
        return self.result["failure"] or (own if self.result["outcome"] == "failed" else "")


def worst_first(results: Iterable[Result]) -> list[Gist]:
    return sorted(map(Gist.of, results), key=lambda gist: gist.order)


def tally(gists: Sequence[Gist]) -> str:
    counts = Counter(gist.status for gist in gists)
    return ", ".join(f"{n} {status}" for status, n in counts.items()) or "nothing was measured"


def middle(figures: dict[str, Any]) -> float:
    """The median, or the mean of a trace that holds only averages."""
    return float((figures["mean"] if figures["median"] is None else figures["median"]) or 0)


def happened(finding: dict[str, Any]) -> str:
    change = finding["change"]
    return _HAPPENED.get(finding["type"]) or (
        finding["type"] if change is None else f"{change:+.0%}"
    )


def run_name(run: dict[str, Any]) -> str:
    commit = (run["commit"] or "")[:10] + (" with changes" if run["dirty"] else "")
    return ", ".join(filter(None, [commit, run["time"][:10]]))


def against_limit(budget: dict[str, Any]) -> str:
    measured, limit = (Quantity(budget[key], budget["unit"]) for key in ("measured", "limit"))
    if budget["unit"] == "ops":
        return f"{measured.value:.0f}, limit {limit.value:.0f}"
    return f"{measured}, limit {limit}"


def _overrun(budget: dict[str, Any]) -> str:
    return f"{budget['subject']}: {budget['statistic']} {against_limit(budget)}"


def _status(result: Result, missed: bool) -> str:
    if result["verdict"] == REGRESSED:
        return REGRESSED
    if missed:
        return "over budget"
    if result["error"]:
        return "error"
    if result["outcome"] in ("failed", "skipped"):
        return str(result["outcome"])
    return str(result["verdict"] or "passed")
