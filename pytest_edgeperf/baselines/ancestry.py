"""The graph of commits, and which of them is nearest to another."""

import functools
from collections.abc import Container, Iterable
from typing import Self

from pytest_edgeperf.baselines.git import Git

#: How much of a commit's hash the name of a record holds. Commits here are as short.
SHORT = 12


class Descent:
    """Tells which commits came before which, as far as a clone knows."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._ancestors_of = functools.cache(self._read_ancestors)

    def may_precede(self, earlier: str | None, later: str | None) -> bool:
        """Return False if `earlier` is surely neither `later` nor one of its ancestors."""
        if not (earlier and later):
            return True
        ancestors = self._ancestors_of(later)
        return ancestors is None or earlier[:SHORT] in ancestors

    def _read_ancestors(self, commit: str) -> Container[str] | None:
        git = self._git
        if not git.present or git.shallow:
            return None
        known_commit = git.commit_of(commit)
        return Ancestry.of(git, known_commit).parents if known_commit else None


class Ancestry:
    """A graph of commits.

    Args:
        parents: The parents of each commit. Each commit comes before its parents.
    """

    def __init__(self, parents: dict[str, list[str]]) -> None:
        self.parents = parents
        self._order = list(parents)
        self._positions = {commit: position for position, commit in enumerate(parents)}

    @classmethod
    def of(cls, git: Git, *tips: str) -> Self:
        """Read the graph of `tips` and all their ancestors."""
        listing = git.run("rev-list", "--parents", "--topo-order", *tips, "--")
        parents = {}
        for line in listing.splitlines():
            commit, *its_parents = line.split()
            parents[commit[:SHORT]] = [parent[:SHORT] for parent in its_parents]
        return cls(parents)

    def nearest(self, tip: str, among: Container[str]) -> str | None:
        """Return the commit of `among` that is `tip` itself or its nearest ancestor.

        A merged branch counts only if it has all of the nearest one among first parents: else it
        would lack what the branch that took it had gained meanwhile.
        """
        on_mainline = self._nearest_first_parent(tip, among)
        candidates = self._ancestors_listed_before(tip, on_mainline)
        if on_mainline:
            candidates = self._descendants_of(on_mainline, candidates)
        for commit in candidates:
            if commit in among:
                return commit
        return on_mainline

    def meeting_points(self, tips: Iterable[str]) -> set[str]:
        """Return these commits, and every merge base of two of them."""
        # A set of tips is an integer with one bit for each, as there can be thousands of both.
        bit_of_tip = {tip: 1 << index for index, tip in enumerate(tips)}
        tips_through_children: dict[str, list[int]] = {}
        points = set()
        for commit, parents in self.parents.items():
            tips_of_each_child = tips_through_children.pop(commit, [])
            reaching_tips = bit_of_tip.get(commit, 0)
            for tips_of_child in tips_of_each_child:
                reaching_tips |= tips_of_child
            # More tips reach this commit than reach any one child, so they meet here.
            if reaching_tips and reaching_tips not in tips_of_each_child:
                points.add(commit)
            for parent in parents:
                tips_through_children.setdefault(parent, []).append(reaching_tips)
        return points

    def _nearest_first_parent(self, tip: str, among: Container[str]) -> str | None:
        """Follow first parents from `tip` until one is in `among`."""
        commit = tip
        while commit not in among:
            parents = self.parents.get(commit)
            if not parents:
                return None
            commit = parents[0]
        return commit

    def _ancestors_listed_before(self, tip: str, end: str | None) -> list[str]:
        """List `tip` and its ancestors in the graph's order, up to `end` and without it."""
        start = self._positions[tip]
        stop = self._positions.get(end) if end else None
        reached = {tip}
        ancestors = []
        for commit in self._order[start:stop]:
            if commit in reached:
                reached.update(self.parents[commit])
                ancestors.append(commit)
        return ancestors

    def _descendants_of(self, ancestor: str, commits: list[str]) -> list[str]:
        """Keep those of `commits`, which are in the graph's order, that descend from `ancestor`."""
        descendants = {ancestor}
        for commit in reversed(commits):
            if not descendants.isdisjoint(self.parents[commit]):
                descendants.add(commit)
        return [commit for commit in commits if commit in descendants]
