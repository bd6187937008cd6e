"""Which ops a `select(...)` means, and what it asked for that has no time of its own."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from pytest_edgeperf.errors import CheckFailed, suggest
from pytest_edgeperf.profile.category import CATEGORIES
from pytest_edgeperf.profile.layers import dotted, spellings
from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, KINDS, Node, Op
from pytest_edgeperf.profile.profile import Profile

Globs = str | Iterable[str] | None
# Stands for the content of a partition that does not list its nodes.
_UNKNOWN = Node("", "whatever the partition holds", "other")


def as_globs(globs: Globs) -> tuple[str, ...]:
    """Read an argument that is a glob, a list of them or None. Raise CheckFailed for others."""
    if globs is None:
        return ()
    patterns: tuple[Any, ...] = (globs,)
    if isinstance(globs, Iterable) and not isinstance(globs, str):
        patterns = tuple(globs)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise CheckFailed(f"{globs!r} is not a name, a glob or a list of them")
    return patterns


def matches(globs: Iterable[str], names: Iterable[str | None]) -> bool:
    """Tell whether a glob fits a name, in any case. A name with brackets in it fits itself."""
    lowered_names = [name.lower() for name in names if name]
    for glob in map(str.lower, globs):
        for name in lowered_names:
            if name == glob or fnmatch.fnmatchcase(name, glob):
                return True
    return False


def named_by(globs: tuple[str, ...], item: Op | Node) -> bool:
    """Tell whether a glob fits an item's op, category or layer."""
    if matches(globs, [item.op, item.category]) or _is_in_layers(globs, item):
        return True
    if isinstance(item, Op) and item.nodes and not item.is_partition:
        # Only the node knows the layer's alias.
        return _is_in_layers(globs, item.nodes[0])
    return False


class Hidden(NamedTuple):
    """A node that is timed only as part of a partition."""

    node: Node
    partition: Op


@dataclass(frozen=True)
class Match:
    """What a selector finds in a profile."""

    #: Every op that fits, parents and children alike.
    ops: tuple[Op, ...]
    #: The nodes that fit but have no time of their own.
    hidden: tuple[Hidden, ...]
    #: Ops that may or may not fit, because their own layers are not known.
    doubtful: tuple[Op, ...]


@dataclass(frozen=True)
class Selector:
    """The arguments of `select()` as globs.

    An op must fit one glob of each condition that is given, and none of `exclude`. Its layer and
    its source line are together called its place.
    """

    kind: tuple[str, ...] = ()
    op: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    layer: tuple[str, ...] = ()
    delegate: tuple[str, ...] = ()
    source: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __str__(self) -> str:
        terms = []
        for condition in fields(self):
            globs = ",".join(getattr(self, condition.name))
            if globs:
                terms.append(globs if condition.name == "kind" else f"{condition.name}={globs}")
        return " ".join(terms) or "all ops"

    def apply(self, profile: Profile) -> Match:
        """Find what fits. Raise CheckFailed for an unknown kind, category, layer or source."""
        profile.check_has_ops()
        self._check_names(profile)
        chosen: list[Op] = []
        hidden: list[Hidden] = []
        for op in profile.ops:
            if not self._wants_delegate(op):
                continue
            if not op.is_partition:
                if self._wants_kind(op.kind) and self._fits(op):
                    chosen.append(op)
            elif self._takes_whole(op, profile):
                chosen.append(op)
            elif self._wants_kind(DELEGATE_OP):
                hidden += [Hidden(node, op) for node in self._untimed_nodes(op, profile)]
        hidden += self._hidden_outside_partitions(profile)
        if self._names_only_layers_of(chosen):
            # An op's own full name has nothing under it that a partition could hold.
            hidden = [entry for entry in hidden if entry.node is not _UNKNOWN]
        return Match(tuple(chosen), tuple(hidden), self._doubtful_ops(profile, chosen))

    def near_names(self, profile: Profile) -> str:
        """Return a hint for a selector that matched nothing."""
        kinds = {op.kind for op in profile.ops}
        if self.kind and not matches(self.kind, kinds):
            return f"The model has only {', '.join(sorted(kinds))}."
        for condition in ("op", "delegate", "category"):
            globs = getattr(self, condition)
            values = [getattr(op, condition) for op in profile.ops]
            names = [value for value in values if value]
            if globs and not matches(globs, names):
                return suggest(globs[0], names)
        return "Each condition fits some op, but no op fits them all."

    @property
    def _names_a_place(self) -> bool:
        return bool(self.layer or self.source)

    def _wants_kind(self, kind: str) -> bool:
        return not self.kind or matches(self.kind, [kind])

    def _wants_delegate(self, op: Op) -> bool:
        return not self.delegate or matches(self.delegate, [op.delegate])

    def _fits(self, item: Op | Node) -> bool:
        """Tell whether an item meets every condition but those on its kind and its delegate."""
        parts: list[Op | Node] = [item]
        if isinstance(item, Op):
            # An op that was fused into a neighbour counts with that neighbour.
            parts += item.nodes
        if not self._fits_but_for_place(item, parts):
            return False
        if self._is_in_place(parts):
            return True
        if isinstance(item, Op) and item.candidates:
            return all(self._is_in_place([node]) for node in item.candidates)
        return False

    def _fits_but_for_place(self, item: Op | Node, parts: Sequence[Op | Node]) -> bool:
        """Test `category` and `exclude` on an item, and `op` on any of its parts."""
        if self.op and not matches(self.op, [part.op for part in parts]):
            return False
        if self.category and not matches(self.category, [item.category]):
            return False
        return not (self.exclude and named_by(self.exclude, item))

    def _is_in_place(self, parts: Sequence[Op | Node]) -> bool:
        """Tell whether some part fits `layer` and some part fits `source`, where they are given."""
        if self.layer and not any(_is_in_layers(self.layer, part) for part in parts):
            return False
        if self.source:
            return any(matches(self.source, _source_names(part)) for part in parts)
        return True

    def _takes_whole(self, partition: Op, profile: Profile) -> bool:
        """Tell whether a partition is selected as one op."""
        if not self._wants_kind(DELEGATE_CALL) or named_by(self.exclude, partition):
            return False
        if self.kind:
            return self._fits(partition) or any(map(self._fits, partition.nodes))
        if not self.category and not self._names_a_place:
            if not self.op:
                inside: list[Op | Node] = [*partition.nodes, *profile.children[partition.id]]
                return not any(named_by(self.exclude, item) for item in inside)
            if matches(self.op, [partition.op]):
                return True
        # The partition stands in for its layers when they all fit and some lack their own time.
        nodes = _working_nodes(partition)
        if not nodes or not all(map(self._fits, nodes)):
            return False
        return any(self._untimed_nodes(partition, profile))

    def _untimed_nodes(self, partition: Op, profile: Profile) -> Iterator[Node]:
        """Yield the nodes of a partition that fit, but that no op inside it accounts for."""
        children = profile.children[partition.id]
        if not partition.nodes:
            # Nothing says what is inside: only an op's own name can be trusted to be complete.
            if self._names_a_place or not children:
                yield _UNKNOWN
            return
        timed_ids: set[str] = set()
        for op in (*children, *profile.leaves(children)):
            timed_ids.update(node.id for node in (*op.nodes, *op.candidates))
        for node in _working_nodes(partition):
            if node.id not in timed_ids and self._fits(node):
                yield node

    def _hidden_outside_partitions(self, profile: Profile) -> list[Hidden]:
        """Return one entry if a place may be among delegate events that name no layer.

        Some tools list such events at the top level, with no partition around them.
        """
        if self._names_a_place and self._wants_kind(DELEGATE_OP):
            for op in profile.children[None]:
                if op.kind == DELEGATE_OP and op.hidden_because:
                    return [Hidden(_UNKNOWN, op)]
        return []

    def _names_only_layers_of(self, ops: Sequence[Op]) -> bool:
        """Tell whether `layer` is given, and each of its globs is the full name of one of `ops`."""
        if not self.layer:
            return False
        full_names = {dotted(op.layer).lower() for op in ops if op.layer}
        return all(dotted(glob).lower() in full_names for glob in self.layer)

    def _doubtful_ops(self, profile: Profile, chosen: Sequence[Op]) -> tuple[Op, ...]:
        """Return the ops that may be in the place asked for, and whose time is not yet counted."""
        if not self._names_a_place:
            return ()
        chosen_ids = {op.id for op in chosen}
        doubtful = []
        for op in profile.ops:
            if op.id in chosen_ids or not self._may_fit(op):
                continue
            if not any(ancestor.id in chosen_ids for ancestor in profile.ancestors(op)):
                doubtful.append(op)
        return tuple(doubtful)

    def _may_fit(self, op: Op) -> bool:
        """Tell whether an op fits but for its place, and too little is known to rule that out."""
        if op.is_partition or not self._wants_kind(op.kind) or not self._wants_delegate(op):
            return False
        if not self._fits_but_for_place(op, [op]):
            return False
        if op.candidates:
            return any(self._is_in_place([node]) for node in op.candidates)
        # A runtime's own copies are no layer's work, and a partition lists what it hides.
        if op.category in ("layout", "bookkeeping") or op.kind == DELEGATE_OP:
            return False
        return not op.nodes and not op.layer

    def _check_names(self, profile: Profile) -> None:
        """Raise CheckFailed for a glob that fits no kind, category, layer or source at all."""
        _check_globs("kind", self.kind, KINDS, profile)
        _check_globs("category", self.category, CATEGORIES, profile)
        if self.layer:
            layers: list[str] = []
            for item in _ops_and_nodes(profile):
                layers += spellings(item)
            _check_globs("layer", self.layer, layers, profile)
        if self.source:
            sources = []
            for item in _ops_and_nodes(profile):
                sources += _source_names(item)
            _check_globs("source", self.source, sources, profile)


def _check_globs(
    condition: str, globs: tuple[str, ...], names: Sequence[str], profile: Profile
) -> None:
    """Raise CheckFailed unless every glob of a condition fits one of the names."""
    for glob in globs:
        if not names:
            why = " ".join(profile.remarks)
            raise CheckFailed(f"{condition}={glob!r}: this profile names no {condition}s. {why}")
        forms = {glob, dotted(glob)} if condition == "layer" else {glob}
        if not matches(forms, set(names)):
            raise CheckFailed(f"the model has no {condition} {glob!r}. {suggest(glob, names)}")


def _ops_and_nodes(profile: Profile) -> Iterator[Op | Node]:
    yield from profile.ops
    for op in profile.ops:
        yield from op.nodes
        yield from op.candidates


def _is_in_layers(globs: tuple[str, ...], item: Op | Node) -> bool:
    """Tell whether a glob fits an item's layer or a module above it, in either spelling."""
    return matches({*globs, *map(dotted, globs)}, spellings(item))


def _source_names(item: Op | Node) -> list[str]:
    """List every name that selects an item by source: each end of a path, with its line or not."""
    if item.source is None:
        return []
    names = []
    for source in (item.source, item.source.library, item.source.caller):
        if source is None:
            continue
        parts = source.file.replace("\\", "/").split("/")
        paths = ["/".join(parts[start:]) for start in range(len(parts))]
        names += paths
        names += [f"{path}:{source.line}" for path in paths]
    return names


def _working_nodes(partition: Op) -> list[Node]:
    return [node for node in partition.nodes if node.category != "bookkeeping"]
