"""The earlier run that --edgeperf-against stands for."""

import functools
import re
from dataclasses import dataclass

from pytest_edgeperf.baselines.ancestry import SHORT, Ancestry
from pytest_edgeperf.baselines.git import Checkout, Git, GitError
from pytest_edgeperf.baselines.history import History, Record, by_commit
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.store import StoreError
from pytest_edgeperf.compare.comparison import INCONCLUSIVE

_HASH = re.compile("[0-9a-f]{7,64}")
_FETCH = "Fetch the whole history: fetch-depth: 0 in GitHub Actions, GIT_DEPTH: 0 in GitLab."
#: Where `by_commit` lists the runs that were made outside any commit.
_NO_COMMIT = ""


@dataclass(frozen=True)
class EarlierRun:
    """A run from the history, to compare with."""

    record: Record
    #: How its commit stands to the ref, in words.
    relation: str


class Against:
    """Finds each test's run at a git ref, or at the nearest commit before it that has one.

    The ref may also be `A...B`, which stands for the merge base of the two. Throughout, `names`
    are those of one test's records in the store, the oldest first.
    """

    def __init__(self, ref: str, history: History, git: Git, checkout: Checkout) -> None:
        self._ref = ref
        self._history = history
        self._git = git
        self._checkout = checkout
        self._runs_by_commit: dict[str, list[Record]] = {}

    def find(self, key: Key) -> EarlierRun | None:
        """Return the test's run, or None if it has none at the ref nor at any ancestor."""
        names = next(self._history.series(key), [])
        run = self._nearest_run(names)
        if run:
            return run
        other_commits = by_commit(names).keys() - {_NO_COMMIT, _short_commit(self._checkout)}
        if other_commits and self._tip and self._git.shallow:
            raise GitError(
                f"this clone is shallow, and none of its commits of {self._ref} has a run. {_FETCH}"
            )
        return None

    @functools.cached_property
    def has_runs(self) -> bool:
        """Whether any test has a run to compare with."""
        return any(self._nearest_run(names) for names in self._history.series())

    def runs_beside(self, record: Record) -> list[Record]:
        """Return every test's newest usable run of the same commit as `record`."""
        commit = _short_commit(record.checkout)
        if commit not in self._runs_by_commit:
            self._runs_by_commit[commit] = self._read_runs_of(commit)
        return self._runs_by_commit[commit]

    def _read_runs_of(self, commit: str) -> list[Record]:
        runs = []
        for names in self._history.series():
            records = self._history.read(by_commit(names).get(commit, []))
            usable = [record for record in records if record.may_be_reference]
            if usable:
                runs.append(usable[-1])
        return runs

    @functools.cached_property
    def _tip(self) -> str:
        """The ref's commit. Empty outside a checkout, and for one that only the store may know."""
        if "..." in self._ref:
            return self._merge_base()
        tip = self._commit_of(self._ref)
        if not tip and self._git.present and not _HASH.fullmatch(self._ref):
            raise GitError(f"git does not know {self._ref} here. Check its spelling. {_FETCH}")
        return tip

    def _merge_base(self) -> str:
        left_ref, _, right_ref = self._ref.partition("...")
        left = self._commit_of(left_ref or "HEAD")
        right = self._commit_of(right_ref or "HEAD")
        if left and right:
            base = self._git.run("merge-base", left, right, may_be_empty=True)
            if base:
                return base
        raise GitError(f"git finds no merge base for {self._ref} here. {_FETCH}")

    def _commit_of(self, ref: str) -> str:
        """Return the commit of a ref, here or else at origin. Empty if there is none."""
        if not self._git.present:
            return ""
        return self._git.commit_of(ref) or self._git.commit_of(f"origin/{ref}")

    @functools.cached_property
    def _ancestry(self) -> Ancestry:
        return Ancestry.of(self._git, self._tip)

    def _nearest_run(self, names: list[str]) -> EarlierRun | None:
        if self._tip:
            return self._run_among_ancestors(names)
        if _HASH.fullmatch(self._ref):
            return self._run_of_hash(names)
        return self._newest_run_of_branch(names)

    def _run_among_ancestors(self, names: list[str]) -> EarlierRun | None:
        untried = by_commit(names)
        tip = self._tip[:SHORT]
        while commit := self._ancestry.nearest(tip, untried):
            record = self._chosen_of(untried.pop(commit))
            if record is None:
                continue
            if commit == tip:
                return EarlierRun(record, self._ref)
            return EarlierRun(record, f"the nearest run before {self._ref}")
        return None

    def _run_of_hash(self, names: list[str]) -> EarlierRun | None:
        """Find the run of a commit that git does not know, by the start of its hash."""
        matching = []
        for commit, names_of_commit in by_commit(names).items():
            if commit.startswith(self._ref[:SHORT]):
                matching += names_of_commit
        record = self._chosen_of(matching)
        if record is None:
            return None
        return EarlierRun(record, self._ref)

    def _newest_run_of_branch(self, names: list[str]) -> EarlierRun | None:
        """Find the run of the branch's newest commit, from the records alone."""
        branch = self._ref
        runs = []
        for names_of_commit in by_commit(names).values():
            if record := self._chosen_of(names_of_commit, branch):
                runs.append(record)
        newest = max(runs, key=lambda run: (run.checkout.committed or 0, run.time), default=None)
        if newest is None:
            return None
        relation = f"the newest commit of {branch} in the store, as this is no git checkout"
        return EarlierRun(newest, relation)

    def _chosen_of(self, names: list[str], branch: str | None = None) -> Record | None:
        """Choose among runs: the newest update, or else the first that passed.

        Raises StoreError if the right one may be lost.
        """
        records = dict(self._history.read_named(names))
        lost = [place for place, name in enumerate(names) if name not in records]
        usable = []
        # A lost record may be an update, which outranks every run before it.
        first_trusted = lost[-1] + 1 if lost else 0
        for name in names[first_trusted:]:
            record = records[name]
            is_of_branch = not branch or record.checkout.branch == branch.removeprefix("origin/")
            if is_of_branch and record.may_be_reference and not self._is_own_work(record):
                usable.append(record)
        if lost and not usable:
            why = self._history.damage.pop() if self._history.damage else "it was just removed"
            raise StoreError(
                f"the run to compare with is lost: {why}. Run pytest on that commit again."
            )
        if not usable:
            return None
        # A branch that starts at this commit may have run another model before its own first one.
        branches = [record.checkout.branch for record in usable]
        owner = self._branch if self._branch in branches else branches[0]
        usable = [record for record in usable if record.checkout.branch == owner]
        updates = [record for record in usable if record.is_update]
        if updates:
            return updates[-1]
        # Without commits, runs have no order but that of their times.
        return usable[0] if usable[0].checkout.commit else usable[-1]

    @functools.cached_property
    def _branch(self) -> str | None:
        """The branch that the ref names or counts back from, if there is one."""
        name = re.split(r"\.\.\.|[~^]|@\{", self._ref)[0].removeprefix("origin/")
        if name in ("", "HEAD", "@"):
            # A clone has an origin/HEAD, which is no branch.
            return None
        is_branch = self._commit_of(f"refs/heads/{name}") or self._commit_of(
            f"refs/remotes/origin/{name}"
        )
        return name if is_branch else None

    def _is_own_work(self, record: Record) -> bool:
        """Tell whether the branch under test made the record, or an earlier attempt of this job."""
        own_branch = self._checkout.branch
        is_against_another = own_branch and self._branch not in (None, own_branch)
        if is_against_another and record.checkout.branch == own_branch:
            return True
        if self._checkout.dirty or record.checkout.commit != self._checkout.commit:
            return False
        return record.against == self._ref or record.verdict == INCONCLUSIVE


def _short_commit(checkout: Checkout) -> str:
    """Return a checkout's commit as `by_commit` lists it."""
    if not checkout.commit:
        return _NO_COMMIT
    return checkout.commit[:SHORT]
