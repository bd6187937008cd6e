"""A language model's signatures, run on one set of caches that are never copied."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .driver import Session
    from .probe import Probe

    Array = NDArray[Any]

# What TFLite asks of a buffer, and what XNNPACK may read past its end.
_ALIGNMENT = 64


class Decoder:
    def __init__(
        self, session: Session, probe: Probe, options: dict[str, Any], called: Callable[[str], None]
    ) -> None:
        self.start_trace, self.take_trace = session.start_trace, session.take_trace
        self._context, self._called = options["context"], called
        signatures = options["signatures"]
        self._steps = {
            name: _Step(session.method(name), probe, own) for name, own in signatures.items()
        }
        self._prefills = sorted(set(signatures) - {"decode"}, key=lambda n: signatures[n]["length"])
        sizes = self._steps["decode"].cache_sizes
        self._caches = {name: _aligned(size) for name, size in sizes.items()}
        in_place = all(own["in_place"] for own in signatures.values())
        self._next = self._caches if in_place else {n: _aligned(size) for n, size in sizes.items()}
        for step in self._steps.values():
            step.point_at(self._caches, self._next)

    def prefill(self, prompt: list[int]) -> Array:
        """Only `decode` is sure to give logits, so the last token goes through that."""
        start, end = 0, len(prompt) - 1
        while start < end:
            fitting = (name for name in self._prefills if self._steps[name].length >= end - start)
            name = next(fitting, self._prefills[-1])
            length = self._steps[name].length
            # Its padding must not run off the end of the cache.
            start = max(min(start, self._context - length), 0)
            self._run(name, prompt[start : min(start + length, end)], start)
            start += length
        return self.decode(prompt[-1], end)

    def decode(self, token: int, position: int) -> Array:
        self._run("decode", [token], position)
        return self._steps["decode"].logits()

    def _run(self, name: str, tokens: list[int], start: int) -> None:
        step = self._steps[name]
        if self._next is not self._caches:
            step.point_at(self._caches, self._next)
            self._caches, self._next = self._next, self._caches
        self._called(name)
        step.run(tokens, start)


class _Step:
    """One signature."""

    def __init__(self, session: Session, probe: Probe, facts: dict[str, Any]) -> None:
        self.length: int = facts["length"]
        self._session, self._logits, self._invoke = session, facts["logits"], session.invoker()
        self._inputs = {role: own["index"] for role, own in facts["inputs"].items()}
        views = {name: session.view(ends[0]) for name, ends in facts["caches"].items()}
        self.cache_sizes = {name: view.nbytes for name, view in views.items()}
        self._ends = {
            name: [probe.take_over(index, session.view(index).ctypes.data) for index in ends]
            for name, ends in facts["caches"].items()
        }

    def point_at(self, read: dict[str, Array], written: dict[str, Array]) -> None:
        for name, (source, target) in self._ends.items():
            source.value, target.value = read[name].ctypes.data, written[name].ctypes.data

    def run(self, tokens: list[int], start: int) -> None:
        view, positions = self._session.view, np.arange(start, start + self.length)
        view(self._inputs["tokens"])[...] = tokens + [0] * (self.length - len(tokens))
        view(self._inputs["positions"])[...] = positions
        if "mask" in self._inputs:
            mask = view(self._inputs["mask"])
            seen = np.arange(mask.shape[-1]) <= positions[:, None]
            mask[...] = (
                seen if mask.dtype == bool else np.where(seen, 0, 0.7 * np.finfo(mask.dtype).min)
            )
        self._invoke()

    def logits(self) -> Array:
        return self._session.view(self._logits)


def _aligned(size: int) -> Array:
    room = np.zeros(size + 2 * _ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % _ALIGNMENT :]
