"""The total and the ops of a whole profile, or of one of its phases."""

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.selection import Distribution, Selection
from pytest_edgeperf.profile.metric import TOTAL
from pytest_edgeperf.profile.selector import Globs, Selector, as_globs
from pytest_edgeperf.profile.subjects import Query, WholeModel


class Part:
    def __init__(self, checks: Checks, phase: str | None) -> None:
        self._checks = checks
        self._phase = phase
        self._profile = checks.in_phase(phase)
        self.ops = self._profile.ops
        self.total = Distribution(WholeModel(TOTAL), checks, phase)

    def __repr__(self) -> str:
        return f"<phase {self._phase} of {len(self.ops)} ops on {self._checks.board}>"

    def select(
        self,
        kind: Globs = None,
        *,
        op: Globs = None,
        category: Globs = None,
        layer: Globs = None,
        delegate: Globs = None,
        source: Globs = None,
        exclude: Globs = None,
        partial: bool = False,
    ) -> Selection:
        """The ops that fit every condition. Each is a case-insensitive glob, or a list of them."""
        selector = Selector(*map(as_globs, (kind, op, category, layer, delegate, source, exclude)))
        with self._checks.checking():
            selector.apply(self._profile)
        return Selection(Query(selector, partial), self._checks, self._phase)
