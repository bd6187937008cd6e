"""The arrays that a model is run on: the user's own, checked, or seeded ones."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np

from .protocol import Refusal

if TYPE_CHECKING:
    from .protocol import Array

    Spec = Mapping[str, Any]


def input_sets(specs: Sequence[Spec], job: dict[str, Any]) -> list[list[Array]]:
    """One list of arrays for each inference of a cycle."""
    for index, spec in enumerate(specs):
        if spec["dtype"] is None:
            if not job["samples"]:
                raise Refusal(f"the model does not describe {_title(index, spec)}: pass inputs=")
        elif spec["dtype"] not in np.sctypeDict or spec["dtype"] == "object":
            raise Refusal(f"{_title(index, spec)} has a type that numpy lacks: {spec['dtype']}")
    if job["samples"]:
        return [_given(specs, path) for path in job["samples"]]
    shapes = shapes_of(specs, job["shapes"])
    return [[_seeded(spec, shape) for spec, shape in zip(specs, shapes)]]


def describe(array: Array) -> str:
    return f"{array.dtype}[{','.join(map(str, array.shape))}]"


def _title(index: int, spec: Spec) -> str:
    return f"input {spec['name']!r}" if spec["name"] else f"input {index}"


def _given(specs: Sequence[Spec], path: str) -> list[Array]:
    with np.load(path, allow_pickle=False) as archive:
        given = dict(archive)
    keys = [s["name"] if s["name"] in given else f"arr_{i}" for i, s in enumerate(specs)]
    if set(keys) != set(given):
        wanted = ", ".join(_title(index, spec) for index, spec in enumerate(specs)) or "no input"
        named = [key for key in given if not key.startswith("arr_")]
        raise Refusal(f"the model takes {wanted}, but was given {named or len(given)}")
    return check_arrays(specs, [given[key] for key in keys])


def check_arrays(specs: Sequence[Spec], arrays: list[Array]) -> list[Array]:
    if len(arrays) != len(specs):
        wanted = ", ".join(_title(index, spec) for index, spec in enumerate(specs)) or "no input"
        raise Refusal(f"the model takes {wanted}, but was given {len(arrays)}")
    for index, (spec, array) in enumerate(zip(specs, arrays)):
        if spec["dtype"] is None:
            continue
        _check_shape(index, spec, list(array.shape))
        if array.dtype != spec["dtype"]:
            raise Refusal(
                f"{_title(index, spec)} must be {spec['dtype']}, not {array.dtype}: "
                f"convert it with .astype({spec['dtype']!r})"
            )
    return arrays


def shapes_of(specs: Sequence[Spec], sizes: dict[str, Any]) -> list[list[int]]:
    used: set[Any] = set()
    shapes = []
    for index, spec in enumerate(specs):
        key = spec["name"] if isinstance(sizes.get(spec["name"]), list) else str(index)
        declared = [sizes.get(size, size) for size in spec["shape"]]
        shape = sizes.get(key, [spec["batch"], *declared[1:]] if spec.get("batch") else declared)
        used.update([key] if key in sizes else spec["shape"])
        if not isinstance(shape, list) or not all(isinstance(size, int) for size in shape):
            known = f"up to {spec['bound']}" if "bound" in spec else str(spec["shape"])
            raise Refusal(
                f"{_title(index, spec)} has a dynamic shape ({known}), which is never guessed: "
                f"pass shapes={{{spec['name'] or index!r}: [...]}}, or real inputs"
            )
        _check_shape(index, spec, shape)
        shapes.append(shape)
    for key in sorted(set(sizes) - used):
        names = ", ".join(_title(index, spec) for index, spec in enumerate(specs))
        raise Refusal(f"shapes has {key!r}, which is no input or dimension. The model has {names}")
    return shapes


def _check_shape(index: int, spec: Spec, shape: list[int]) -> None:
    wanted, bound = spec["shape"], spec.get("bound", shape)
    if (
        len(shape) != len(wanted)
        or any(isinstance(fixed, int) and size != fixed for size, fixed in zip(shape, wanted))
        or any(size > most for size, most in zip(shape, bound))
    ):
        known = f"up to {bound}" if "bound" in spec else wanted
        raise Refusal(f"{_title(index, spec)} must have shape {known}, not {shape}")


def _seeded(spec: Spec, shape: list[int]) -> Array:
    dtype = np.dtype(spec["dtype"])
    if "scalar" in spec:
        return np.array(spec["scalar"], dtype)
    # A hash of the position: the same on every numpy, and numpy.random is slow to import.
    state = np.arange(1, math.prod(shape) + 1, dtype=np.uint32) * np.uint32(2654435761)
    state ^= state >> 15
    noise = ((state * np.uint32(2246822519)) >> 16).reshape(shape)
    if dtype.kind == "f":
        return np.asarray(noise / 65536, dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.asarray(noise).astype(dtype)
    # Wide integers are indices, lengths or masks, and 1 is valid for nearly all of them.
    return np.ones(shape, dtype)
