"""Greedy generation of a fixed number of tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .phased import Phased

if TYPE_CHECKING:
    from .protocol import Array, Decoder, Job


class Generation(Phased):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._prompt, self._count = job["generation"]["prompt"], job["generation"]["new_tokens"]
        self.inputs = [f"{len(self._prompt)} prompt tokens and {self._count} new ones"]

    def outputs(self, result: Any) -> list[Array]:
        return [np.array(result, np.int64)]

    def _load(self, traced: bool) -> None:
        self._sessions[""] = self._drivers[""].load_decoder(traced, self._called_by_decoder)

    def _called_by_decoder(self, method: str | None) -> None:
        self._called("", method)

    def _iterate(self) -> list[int]:
        decoder: Decoder = self._sessions[""]
        self._enter("prefill")
        tokens = [int(decoder.prefill(self._prompt).argmax())]
        self._leave()
        if self._count > 1:
            self._enter("decode")
            for position in range(len(self._prompt), len(self._prompt) + self._count - 1):
                tokens.append(int(decoder.decode(tokens[-1], position).argmax()))
            self._leave()
        return tokens
