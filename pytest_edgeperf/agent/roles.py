"""The inputs that only describe a sequence: its lengths, its mask and its positions."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal, Sequence

if TYPE_CHECKING:
    from .job import InputSpec

# As in input_lengths, x_lens and seq_len.
_LENGTH_WORDS = {"length", "lengths", "len", "lens", "seqlen", "seqlens"}
_POSITION_WORDS = {"position", "positions", "pos"}
_MASK_WORDS = {"mask", "masks"}
_WIDE_INTEGERS = ("int32", "int64", "uint32", "uint64")


def role_of(
    spec: InputSpec, specs: Sequence[InputSpec]
) -> Literal["length", "position", "mask"] | None:
    """Tell by its name and its type what an input says of another, if anything."""
    words = set(_words_of(spec))
    if words & _MASK_WORDS:
        return "mask"
    if spec["dtype"] not in _WIDE_INTEGERS:
        return None
    if words & _POSITION_WORDS:
        return "position"
    has_sequence = any(len(other["shape"]) > 1 for other in specs if other is not spec)
    # A max_length is a setting, and the length of no input.
    if words & _LENGTH_WORDS and words.isdisjoint({"max", "min"}) and has_sequence:
        return "length"
    return None


def length_of(spec: InputSpec, specs: Sequence[InputSpec], shapes: Sequence[list[int]]) -> int:
    """Return the size of the sequence whose length an input is.

    That is the input with the most similar name. Its longest dynamic dimension counts, or else its
    longest, but never the batch.
    """
    own_words = set(_words_of(spec))
    places = [place for place, other in enumerate(specs) if other is not spec and shapes[place][1:]]
    place = max(places, key=lambda place: len(own_words.intersection(_words_of(specs[place]))))
    sizes = shapes[place][1:]
    declared = specs[place]["shape"][1:]
    dynamic_sizes = [size for size, fixed in zip(sizes, declared) if not isinstance(fixed, int)]
    return max(dynamic_sizes or sizes)


def _words_of(spec: InputSpec) -> list[str]:
    """Split input_lengths:0 or inputLengths into its words."""
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", spec["name"])]
