"""The graph of commits, and which of them is nearest to another."""

from collections.abc import Container, Iterable
from typing import Self

from pytest_edgeperf.baselines.git import Git

#: How much of a commit's hash the name of a record holds. Commits here are as short.
SHORT = 12


class Ancestry:
    def __init__(self, parents: dict[str, list[str]]) -> None:
        """Each commit comes before its parents."""
        self.parents = parents
        self._order = list(parents)
        self._places = {commit: place for place, commit in enumerate(parents)}

    @classmethod
    def of(cls, git: Git, *tips: str) -> Self:
        lines = git.run("rev-list", "--parents", "--topo-order", *tips, "--").splitlines()
        rows = ([commit[:SHORT] for commit in line.split()] for line in lines)
        return cls({commit: parents for commit, *parents in rows})

    def nearest(self, tip: str, among: Container[str]) -> str | None:
        """`tip` itself or an ancestor.

        A merged branch counts only if it has all of the nearest one among first parents: else it
        would lack what the branch that took it had gained meanwhile.
        """
        first: str | None = tip
        while first and first not in among:
            first = next(iter(self.parents.get(first, ())), None)
        reached, between = {tip}, []
        for commit in self._order[self._places[tip] : self._places.get(first or "")]:
            if commit in reached:
                reached.update(self.parents[commit])
                between.append(commit)
        later = {first}
        for commit in reversed(between):
            if not (first and later.isdisjoint(self.parents[commit])):
                later.add(commit)
        return next((commit for commit in between if commit in among and commit in later), first)

    def meeting_points(self, tips: Iterable[str]) -> set[str]:
        """These commits, and every merge base of two of them."""
        own = {tip: 1 << index for index, tip in enumerate(tips)}
        children: dict[str, list[int]] = {}
        points = set()
        for commit, parents in self.parents.items():
            above, reaching = children.pop(commit, []), own.get(commit, 0)
            for tips_of_child in above:
                reaching |= tips_of_child
            if reaching and reaching not in above:
                points.add(commit)
            for parent in parents:
                children.setdefault(parent, []).append(reaching)
        return points
