"""Run a language model's signatures on one set of caches, which are never copied."""

from __future__ import annotations

from ctypes import c_void_p
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from .lite_messages import DecoderOptions, DecoderSignature
from .lite_session import Session
from .probe import Probe

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

#: What TFLite asks of a buffer's address, and how far XNNPACK may read past its end.
_ALIGNMENT = 64
#: A mask of floats hides a position with this part of its type's lowest value.
_HIDDEN_FRACTION = 0.7


class Decoder:
    """A loaded language model, with its caches."""

    def __init__(
        self, session: Session, probe: Probe, options: DecoderOptions, called: Callable[[str], None]
    ) -> None:
        self._session = session
        self._context = options["context"]
        self._called = called

        signatures = options["signatures"]
        self._runners: dict[str, _SignatureRunner] = {}
        for name, signature in signatures.items():
            self._runners[name] = _SignatureRunner(session.method(name), probe, signature)
        #: Shortest first.
        self._prefill_names = [name for name in signatures if name != "decode"]
        self._prefill_names.sort(key=lambda name: signatures[name]["length"])

        # A model that cannot update its caches in place has two sets, which swap after each run.
        cache_sizes = self._runners["decode"].cache_sizes
        self._in_place = all(signature["in_place"] for signature in signatures.values())
        self._caches = _allocate_caches(cache_sizes)
        self._next_caches = self._caches if self._in_place else _allocate_caches(cache_sizes)
        for runner in self._runners.values():
            runner.point_at(self._caches, self._next_caches)

    def prefill(self, prompt: list[int]) -> Array:
        """Start a new sequence, and return the logits of the token after the prompt.

        Only `decode` is sure to give logits, so the last token goes through that.
        """
        last_position = len(prompt) - 1
        start = 0
        while start < last_position:
            name = self._choose_prefill(last_position - start)
            length = self._runners[name].length
            # Its padding must not run off the end of the cache.
            start = max(min(start, self._context - length), 0)
            end = min(start + length, last_position)
            self._run(name, prompt[start:end], start)
            start += length
        return self.decode(prompt[-1], last_position)

    def decode(self, token: int, position: int) -> Array:
        """Run one token, and return the logits of the next."""
        self._run("decode", [token], position)
        return self._runners["decode"].logits()

    def start_trace(self) -> None:
        self._session.start_trace()

    def take_trace(self) -> bytes:
        return self._session.take_trace()

    def _choose_prefill(self, token_count: int) -> str:
        """Return the shortest prefill signature that takes so many tokens, or else the longest."""
        for name in self._prefill_names:
            if self._runners[name].length >= token_count:
                return name
        return self._prefill_names[-1]

    def _run(self, name: str, tokens: list[int], start: int) -> None:
        runner = self._runners[name]
        if not self._in_place:
            runner.point_at(self._caches, self._next_caches)
            self._caches, self._next_caches = self._next_caches, self._caches
        self._called(name)
        runner.run(tokens, start)


class _SignatureRunner:
    """One signature, whose cache tensors can be pointed at any buffers."""

    def __init__(self, session: Session, probe: Probe, signature: DecoderSignature) -> None:
        self.length = signature["length"]
        self._session = session
        self._signature = signature
        self._invoke = session.invoker()
        #: Each cache's size in bytes.
        self.cache_sizes: dict[str, int] = {}
        self._input_pointers: dict[str, c_void_p] = {}
        self._output_pointers: dict[str, c_void_p] = {}
        for name, tensors in signature["caches"].items():
            self.cache_sizes[name] = session.view(tensors["input"]).nbytes
            self._input_pointers[name] = self._take_over(probe, tensors["input"])
            self._output_pointers[name] = self._take_over(probe, tensors["output"])

    def point_at(self, read: dict[str, Array], written: dict[str, Array]) -> None:
        """Have the following runs read each cache from `read`, and write it to `written`."""
        for name, input_pointer in self._input_pointers.items():
            input_pointer.value = read[name].ctypes.data
            self._output_pointers[name].value = written[name].ctypes.data

    def run(self, tokens: list[int], start: int) -> None:
        """Run `tokens`, padded to the signature's length, from the position `start`."""
        view = self._session.view
        positions = np.arange(start, start + self.length)
        padding = [0] * (self.length - len(tokens))
        view(self._signature["tokens"])[...] = tokens + padding
        view(self._signature["positions"])[...] = positions
        mask_index = self._signature["mask"]
        if mask_index is not None:
            _fill_causal_mask(view(mask_index), positions)
        self._invoke()

    def logits(self) -> Array:
        """Return the logits of the last run, without a copy."""
        index = self._signature["logits"]
        assert index is not None
        return self._session.view(index)

    def _take_over(self, probe: Probe, index: int) -> c_void_p:
        return probe.make_custom_allocation(index, self._session.view(index).ctypes.data)


def _fill_causal_mask(mask: Array, positions: Array) -> None:
    """Let the token at each position see itself and those before it."""
    visible = np.arange(mask.shape[-1]) <= positions[:, None]
    if mask.dtype == bool:
        mask[...] = visible
    else:
        mask[...] = np.where(visible, 0, _HIDDEN_FRACTION * np.finfo(mask.dtype).min)


def _allocate_caches(sizes: dict[str, int]) -> dict[str, Array]:
    """Return an aligned buffer of zeros for each cache, with spare room after it."""
    caches = {}
    for name, size in sizes.items():
        memory = np.zeros(size + 2 * _ALIGNMENT, np.uint8)
        aligned_start = -memory.ctypes.data % _ALIGNMENT
        caches[name] = memory[aligned_start:]
    return caches
