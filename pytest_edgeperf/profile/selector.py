"""Which ops a `select(...)` means, and what it asked for that has no time of its own."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

from pytest_edgeperf.errors import CheckFailed, suggest
from pytest_edgeperf.profile.category import CATEGORIES
from pytest_edgeperf.profile.layers import dotted, spellings
from pytest_edgeperf.profile.op import DELEGATE_CALL, DELEGATE_OP, KINDS, Node, Op
from pytest_edgeperf.profile.profile import Profile

Globs = str | Iterable[str] | None
_UNKNOWN = Node("", "whatever the partition holds", "other")


def as_globs(globs: Globs) -> tuple[str, ...]:
    if globs is None:
        return ()
    several = isinstance(globs, Iterable) and not isinstance(globs, str)
    patterns: tuple[Any, ...] = tuple(globs) if several else (globs,)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise CheckFailed(f"{globs!r} is not a name, a glob or a list of them")
    return patterns


def matches(globs: Iterable[str], names: Iterable[str | None]) -> bool:
    """Whether a glob fits a name, in any case. A name with brackets in it fits itself."""
    lowered = [name.lower() for name in names if name]
    return any(
        name == glob or fnmatch.fnmatchcase(name, glob)
        for glob in map(str.lower, globs)
        for name in lowered
    )


def _in_layers(globs: tuple[str, ...], item: Op | Node) -> bool:
    return matches({*globs, *map(dotted, globs)}, spellings(item))


def _source_names(item: Op | Node) -> list[str]:
    names, own = [], item.source
    for source in filter(None, (own, own.library, own.caller) if own else ()):
        parts = source.file.replace("\\", "/").split("/")
        tails = ["/".join(parts[start:]) for start in range(len(parts))]
        names += tails + [f"{tail}:{source.line}" for tail in tails]
    return names


def named_by(globs: tuple[str, ...], item: Op | Node) -> bool:
    """Whether a glob fits an item's op, category or layer."""
    aliased = item.nodes[:1] if isinstance(item, Op) and not item.is_partition else ()
    return matches(globs, [item.op, item.category]) or any(
        _in_layers(globs, own) for own in (item, *aliased)
    )


@dataclass(frozen=True)
class Match:
    #: Every op that fits, parents and children alike.
    ops: tuple[Op, ...]
    #: Nodes that fit but are timed only as part of a partition, with that partition.
    hidden: tuple[tuple[Node, Op], ...]
    #: Ops that may or may not fit, because their own layers are not known.
    doubtful: tuple[Op, ...]


@dataclass(frozen=True)
class Selector:
    kind: tuple[str, ...] = ()
    op: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    layer: tuple[str, ...] = ()
    delegate: tuple[str, ...] = ()
    source: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __str__(self) -> str:
        given = {field.name: ",".join(getattr(self, field.name)) for field in fields(self)}
        terms = [given.pop("kind"), *(f"{key}={value}" for key, value in given.items() if value)]
        return " ".join(filter(None, terms)) or "all ops"

    def apply(self, profile: Profile) -> Match:
        """Raises CheckFailed for a kind, category, layer or source that does not exist."""
        profile.check_has_ops()
        self._check_names(profile)
        chosen: list[Op] = []
        hidden: list[tuple[Node, Op]] = []
        for op in profile.ops:
            if self.delegate and not matches(self.delegate, [op.delegate]):
                continue
            if not op.is_partition:
                chosen += [op] if self._wants(op.kind) and self._fits(op) else []
            elif self._takes_whole(op, profile):
                chosen.append(op)
            elif self._wants(DELEGATE_OP):
                hidden += [(node, op) for node in self._untimed(op, profile)]
        if (self.layer or self.source) and self._wants(DELEGATE_OP):
            # Some tools list a delegate's events with no partition, and with no layer.
            nameless = [op for op in profile.children[None] if op.kind == DELEGATE_OP]
            hidden += [(_UNKNOWN, op) for op in nameless if op.hidden_because][:1]
        own = {dotted(op.layer).lower() for op in chosen if op.layer}
        if self.layer and own.issuperset(dotted(glob).lower() for glob in self.layer):
            # An op's own full name has nothing under it that a partition could hold.
            hidden = [pair for pair in hidden if pair[0] is not _UNKNOWN]
        taken = {op.id for op in chosen}
        doubtful = (
            op
            for op in (profile.ops if self.layer or self.source else ())
            if self._may_fit(op) and taken.isdisjoint(o.id for o in (op, *profile.ancestors(op)))
        )
        return Match(tuple(chosen), tuple(hidden), tuple(doubtful))

    def near_names(self, profile: Profile) -> str:
        """A hint for a selector that matched nothing."""
        if self.kind and not matches(self.kind, {op.kind for op in profile.ops}):
            return f"The model has only {', '.join(sorted({op.kind for op in profile.ops}))}."
        for key in ("op", "delegate", "category"):
            names = [name for op in profile.ops if (name := getattr(op, key))]
            if getattr(self, key) and not matches(getattr(self, key), names):
                return suggest(getattr(self, key)[0], names)
        return "Each condition fits some op, but no op fits them all."

    def _wants(self, kind: str) -> bool:
        return not self.kind or matches(self.kind, [kind])

    def _fits(self, item: Op | Node) -> bool:
        # An op that was fused into a neighbour counts with that neighbour.
        parts: list[Op | Node] = [item, *item.nodes] if isinstance(item, Op) else [item]
        candidates = item.candidates if isinstance(item, Op) else ()
        return self._fits_but_for_place(item, parts) and (
            self._in_place(parts)
            or (bool(candidates) and all(self._in_place([n]) for n in candidates))
        )

    def _fits_but_for_place(self, item: Op | Node, parts: Sequence[Op | Node]) -> bool:
        return (
            (not self.op or matches(self.op, (part.op for part in parts)))
            and (not self.category or matches(self.category, [item.category]))
            and not (self.exclude and named_by(self.exclude, item))
        )

    def _in_place(self, parts: Sequence[Op | Node]) -> bool:
        return (not self.layer or any(_in_layers(self.layer, part) for part in parts)) and (
            not self.source or any(matches(self.source, _source_names(part)) for part in parts)
        )

    def _may_fit(self, op: Op) -> bool:
        if op.is_partition or not self._wants(op.kind):
            return False
        if self.delegate and not matches(self.delegate, [op.delegate]):
            return False
        if not self._fits_but_for_place(op, [op]):
            return False
        if op.candidates:
            return any(self._in_place([node]) for node in op.candidates)
        # A runtime's own copies are no layer's work, and a partition lists what it hides.
        own = op.category in ("layout", "bookkeeping") or op.kind == DELEGATE_OP
        return not (own or op.nodes or op.layer)

    def _takes_whole(self, partition: Op, profile: Profile) -> bool:
        if not self._wants(DELEGATE_CALL) or named_by(self.exclude, partition):
            return False
        if self.kind:
            return self._fits(partition) or any(map(self._fits, partition.nodes))
        if not (self.op or self.category or self.layer or self.source):
            inside: list[Op | Node] = [*partition.nodes, *profile.children[partition.id]]
            return not any(named_by(self.exclude, item) for item in inside)
        if not (self.category or self.layer or self.source) and matches(self.op, [partition.op]):
            return True
        # The partition stands in for its layers when they all fit and some lack their own time.
        nodes = _working(partition.nodes)
        return (
            bool(nodes) and all(map(self._fits, nodes)) and any(self._untimed(partition, profile))
        )

    def _untimed(self, partition: Op, profile: Profile) -> Iterator[Node]:
        """The nodes of a partition that fit, but that no op inside it accounts for."""
        inner = profile.children[partition.id]
        if not partition.nodes:
            # Nothing says what is inside: only an op's own name can be trusted to be complete.
            if self.layer or self.source or not inner:
                yield _UNKNOWN
            return
        ops = *inner, *profile.leaves(inner)
        timed = {node.id for op in ops for node in (*op.nodes, *op.candidates)}
        for node in _working(partition.nodes):
            if node.id not in timed and self._fits(node):
                yield node

    def _check_names(self, profile: Profile) -> None:
        nodes = (node for op in profile.ops for node in (*op.nodes, *op.candidates))
        items: list[Op | Node] = [*profile.ops, *nodes]
        known = {
            "kind": list(KINDS),
            "category": list(CATEGORIES),
            "layer": [name for item in items for name in spellings(item)] if self.layer else [],
            "source": [n for item in items for n in _source_names(item)] if self.source else [],
        }
        for key, names in known.items():
            for glob in getattr(self, key):
                if not names:
                    why = " ".join(profile.remarks)
                    raise CheckFailed(f"{key}={glob!r}: this profile names no {key}s. {why}")
                if not matches({glob, dotted(glob) if key == "layer" else glob}, set(names)):
                    raise CheckFailed(f"the model has no {key} {glob!r}. {suggest(glob, names)}")


def _working(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.category != "bookkeeping"]
