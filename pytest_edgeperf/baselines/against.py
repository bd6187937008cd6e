"""The earlier run that --edgeperf-against stands for."""

import functools
import re
from dataclasses import dataclass

from pytest_edgeperf.baselines.ancestry import SHORT, Ancestry
from pytest_edgeperf.baselines.git import Checkout, Git, GitError
from pytest_edgeperf.baselines.history import History, Record, by_commit
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.store import StoreError
from pytest_edgeperf.compare.comparison import INCONCLUSIVE, REGRESSED

_HASH = re.compile("[0-9a-f]{7,64}")
_FETCH = "Fetch the whole history: fetch-depth: 0 in GitHub Actions, GIT_DEPTH: 0 in GitLab."


@dataclass(frozen=True)
class EarlierRun:
    record: Record
    #: How its commit stands to the ref, in words.
    relation: str


class Against:
    def __init__(self, ref: str, history: History, git: Git, checkout: Checkout) -> None:
        self._ref = ref
        self._history = history
        self._git = git
        self._checkout = checkout
        self._runs: dict[str, list[Record]] = {}

    def find(self, key: Key) -> EarlierRun | None:
        """None if the test has no run there, nor at any ancestor."""
        names = next(self._history.series(key), [])
        found = self._nearest(names)
        others = by_commit(names).keys() - {"", (self._checkout.commit or "")[:SHORT]}
        if not found and others and self._tip and self._git.shallow:
            raise GitError(
                f"this clone is shallow, and none of its commits of {self._ref} has a run. {_FETCH}"
            )
        return found

    @functools.cached_property
    def has_runs(self) -> bool:
        """Whether any test has one."""
        return any(map(self._nearest, self._history.series()))

    def runs_beside(self, record: Record) -> list[Record]:
        """Every test's run of the same commit."""
        if (commit := (record.checkout.commit or "")[:SHORT]) not in self._runs:
            own = (by_commit(names).get(commit, []) for names in self._history.series())
            clean = (
                [r for r in self._history.read(names) if not r.checkout.dirty] for names in own
            )
            self._runs[commit] = [runs[0] for runs in clean if runs]
        return self._runs[commit]

    @functools.cached_property
    def _tip(self) -> str:
        """Empty outside a checkout, and for a commit that only the store may know."""
        if "..." not in self._ref:
            tip = self._commit_of(self._ref)
            if self._git.present and not (tip or _HASH.fullmatch(self._ref)):
                raise GitError(f"git does not know {self._ref} here. Check its spelling. {_FETCH}")
            return tip
        sides = [self._commit_of(side or "HEAD") for side in self._ref.split("...", 1)]
        base = all(sides) and self._git.run("merge-base", *sides, may_be_empty=True)
        if not base:
            raise GitError(f"git finds no merge base for {self._ref} here. {_FETCH}")
        return base

    def _commit_of(self, ref: str) -> str:
        if not self._git.present:
            return ""
        return self._git.commit_of(ref) or self._git.commit_of(f"origin/{ref}")

    @functools.cached_property
    def _ancestry(self) -> Ancestry:
        return Ancestry.of(self._git, self._tip)

    def _nearest(self, names: list[str]) -> EarlierRun | None:
        if not self._tip:
            return self._without_ancestry(names)
        runs, tip = by_commit(names), self._tip[:SHORT]
        while commit := self._ancestry.nearest(tip, runs):
            if record := self._first_clean(runs.pop(commit)):
                relation = "" if commit == tip else "the nearest run before "
                return EarlierRun(record, relation + self._ref)
        return None

    def _without_ancestry(self, names: list[str]) -> EarlierRun | None:
        """The run of a commit that is given by its hash, or of a branch's newest commit."""
        runs, ref = by_commit(names), self._ref
        if _HASH.fullmatch(ref):
            fitting = [name for c in runs if c.startswith(ref[:SHORT]) for name in runs[c]]
            record = self._first_clean(fitting)
            return EarlierRun(record, ref) if record else None
        firsts = filter(None, (self._first_clean(own, ref) for own in runs.values()))
        newest = max(firsts, key=lambda run: (run.checkout.committed or 0, run.time), default=None)
        if newest and not newest.checkout.commit:
            # Without commits, runs have no order but that of their times.
            newest = self._first_clean(runs[""][::-1], ref)
        relation = f"the newest commit of {ref} in the store, as this is no git checkout"
        return EarlierRun(newest, relation) if newest else None

    def _first_clean(self, names: list[str], branch: str | None = None) -> Record | None:
        readable = 0
        for record in self._history.read(names):
            readable += 1
            on_branch = not branch or record.checkout.branch == branch.removeprefix("origin/")
            if on_branch and not (record.checkout.dirty or self._is_own_attempt(record)):
                return record
        if readable < len(names):
            # An older commit's run would be the wrong one to compare with.
            why = self._history.damage.pop() if self._history.damage else "it was just removed"
            raise StoreError(
                f"the run to compare with is lost: {why}. Run pytest on that commit again."
            )
        return None

    def _is_own_attempt(self, record: Record) -> bool:
        """A job that is retried has to repeat its comparison, and not find its own first run."""
        here = self._checkout
        return (
            record.checkout.commit == here.commit
            and not here.dirty
            and (record.against == self._ref or record.verdict in (REGRESSED, INCONCLUSIVE))
        )
