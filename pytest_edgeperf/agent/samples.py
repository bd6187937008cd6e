"""A scenario's samples, which its script gets in the form in which the test gave them."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any, Mapping

import numpy as np

from .inputs import describe
from .varying import varied

if TYPE_CHECKING:
    from .protocol import Array

#: A sample that is a file of the user's is in a folder with this at the start of its name.
FOLDER_OF_FILE = "edgeperf-sample-"
#: In any other, which is an .npz, this array holds JSON that says how to put the others together.
LAYOUT = "layout"


def read_sample(path: str, variation: int | None = None) -> Any:
    """Read a sample anew, as a script may change it. A file of the user's is given by its path."""
    if _is_users_file(path):
        return path
    layout, arrays = _unpacked(path)
    if variation is not None:
        arrays = dict(zip(arrays, varied(list(arrays.values()), variation)))
    return _assembled(layout, arrays)


def describe_sample(path: str) -> str:
    """Give the types and shapes of a sample's arrays."""
    if _is_users_file(path):
        return "a file"
    _, arrays = _unpacked(path)
    return " ".join(map(describe, arrays.values())) or "a plain value"


def _is_users_file(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)).startswith(FOLDER_OF_FILE)


def _unpacked(path: str) -> tuple[Any, dict[str, Array]]:
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop(LAYOUT).tobytes()), arrays


def _assembled(layout: Any, arrays: Mapping[str, Array]) -> Any:
    kind, content = layout
    if kind == "array":
        return arrays[content]
    if kind == "bytes":
        return arrays[content].tobytes()
    if kind == "dict":
        return {key: _assembled(item, arrays) for key, item in content}
    if kind == "list":
        return [_assembled(item, arrays) for item in content]
    if kind == "tuple":
        return tuple(_assembled(item, arrays) for item in content)
    return content
