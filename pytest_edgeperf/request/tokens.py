"""The prompt of a generation and the number of tokens that follow it."""

import operator
from dataclasses import dataclass
from typing import Any

from pytest_edgeperf.errors import UsageError

_MOST_TOKENS = 2**20


@dataclass(frozen=True)
class Tokens:
    """The arguments of `generate()`."""

    prompt_tokens: int
    new_tokens: int
    #: The prompt's ids. Empty for a seeded one.
    prompt: tuple[int, ...] = ()


def read_tokens(prompt: Any, prompt_tokens: Any, new_tokens: Any) -> Tokens:
    """Check the arguments of `generate()`."""
    ids: tuple[int, ...] = ()
    if prompt is not None:
        if prompt_tokens is not None:
            raise UsageError("pass prompt= or prompt_tokens=, not both")
        try:
            ids = tuple(map(operator.index, prompt))
        except TypeError:
            raise UsageError("prompt= is a list of token ids: tokenise the text first") from None
        prompt_tokens = len(ids)
    _check_count("prompt_tokens", prompt_tokens)
    _check_count("new_tokens", new_tokens)
    return Tokens(prompt_tokens, new_tokens, ids)


def _check_count(name: str, count: object) -> None:
    if type(count) is not int or not 1 <= count <= _MOST_TOKENS:
        raise UsageError(f"{name} must be a whole number from 1 to {_MOST_TOKENS}, not {count!r}")
