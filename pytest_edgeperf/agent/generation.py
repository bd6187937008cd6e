"""The workload in which a language model takes a prompt and generates tokens greedily."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, Callable, cast

import numpy as np

from .phased import Phased
from .varying import write_number

if TYPE_CHECKING:
    from .messages import WorkloadJob
    from .protocol import Array, Decoder, GeneratingDriver


class Generation(Phased):
    _decoder: Decoder

    def __init__(self, job: WorkloadJob) -> None:
        super().__init__(job)
        generation = job["models"][0]["generation"]
        assert generation
        self._prompt = generation["prompt"]
        self._new_tokens = generation["new_tokens"]
        self.inputs = [f"{len(self._prompt)} prompt tokens and {self._new_tokens} new ones"]

    def outputs(self, result: Any) -> list[Array]:
        are_tokens = all(map(math.isfinite, result))
        return [np.array(result, np.int64 if are_tokens else np.float64)]

    def _load(self, traced: bool) -> None:
        driver = cast("GeneratingDriver", self._drivers[0])
        self._decoder = driver.load_decoder(traced, functools.partial(self._note_call, 0))

    def _unload(self) -> None:
        del self._decoder

    def _loaded_models(self) -> list[Decoder]:
        return [self._decoder]

    def _iteration_for(self, sample: int) -> Callable[[], object]:
        prompt = self._prompt
        if self.variations:
            tokens = np.array(prompt)
            write_number(tokens, next(self.variations))
            prompt = tokens.tolist()
        return functools.partial(self._generate, prompt)

    def _generate(self, prompt: list[int]) -> list[float]:
        self._enter_phase("prefill")
        token, output = _choose(self._decoder.prefill(prompt))
        outputs = [output]
        self._leave_phase()
        if self._new_tokens > 1:
            self._enter_phase("decode")
            first_position = len(prompt)
            for position in range(first_position, first_position + self._new_tokens - 1):
                token, output = _choose(self._decoder.decode(token, position))
                outputs.append(output)
            self._leave_phase()
        return outputs


def _choose(logits: Array) -> tuple[int, float]:
    """Return the likeliest token, and what stands for it in the output: itself, or else NaN."""
    # Where there is a NaN, argmax gives its place.
    token = int(logits.argmax())
    return token, token if math.isfinite(logits.flat[token]) else math.nan
