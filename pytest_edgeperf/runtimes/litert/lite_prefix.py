"""Cut a model after one of its nodes, for dissection. Both the host and the board do this."""

from __future__ import annotations

import struct
from typing import TypedDict

_ALIGNMENT = 4


class Cutting(TypedDict):
    """Where to change the file, as `formats.tflite.Cutting` describes it."""

    lifetimes: list[tuple[int, int, int]]
    outputs_position: int | None
    node_count_position: int
    patches: list[tuple[int, int]]


def cut(model: bytearray, cutting: Cutting, count: int) -> None:
    """Turn a model into its first `count` nodes, with what the rest would read as its outputs."""
    outputs = []
    for tensor, writer, last_reader in cutting["lifetimes"]:
        if writer < count <= last_reader:
            outputs.append(tensor)

    # The new list of outputs may be longer than the old one, so it goes at the end of the file.
    outputs_position = cutting["outputs_position"]
    if outputs_position is None:
        raise ValueError("the model has no outputs")
    model.extend(bytes(-len(model) % _ALIGNMENT))
    struct.pack_into("<I", model, outputs_position, len(model) - outputs_position)
    model.extend(struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))

    struct.pack_into("<I", model, cutting["node_count_position"], count)
    for position, value in cutting["patches"]:
        struct.pack_into("<I", model, position, value)
