"""The arrays that a model is run on: the user's own, checked, or seeded ones."""

from __future__ import annotations

import io
import math
import os
from typing import IO, TYPE_CHECKING, Any, Mapping, Sequence, cast

import numpy as np

from .protocol import Refusal
from .roles import length_of, role_of

if TYPE_CHECKING:
    from .job import InputSpec
    from .protocol import Array

    #: By an input's name or position its shape, and by a dimension's name its size.
    Sizes = Mapping[str, int | list[int]]


#: The `dtype` of an input that takes text.
STRING = "string"
# Samples that are larger than this together are read as they are needed.
_MOST_BYTES_KEPT = 64_000_000


class _SamplesOnDisk(Sequence[Any]):
    def __init__(self, specs: Sequence[InputSpec], paths: Sequence[str | IO[bytes]]) -> None:
        self._specs = specs
        self._paths = paths

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: Any) -> Any:
        return _read_sample(self._specs, self._paths[index])


def input_sets(
    specs: Sequence[InputSpec], samples: Sequence[str | IO[bytes]], sizes: Sizes
) -> Sequence[list[Array]]:
    """Return the arrays of each .npz in `samples`, or else one set of seeded arrays."""
    for index, spec in enumerate(specs):
        dtype = spec["dtype"]
        if dtype is None:
            if not samples:
                raise Refusal(f"the model does not describe {_title(index, spec)}: pass inputs=")
        elif dtype == STRING:
            if not samples:
                raise Refusal(
                    f"{_title(index, spec)} takes text, which is never made up: pass inputs="
                )
        elif dtype not in np.sctypeDict or dtype == "object":
            raise Refusal(f"{_title(index, spec)} has a type that numpy lacks: {dtype}")
    paths = [sample for sample in samples if isinstance(sample, str)]
    if len(paths) > 1 and sum(map(os.path.getsize, paths)) > _MOST_BYTES_KEPT:
        return _SamplesOnDisk(specs, samples)
    if samples:
        return [_read_sample(specs, sample) for sample in samples]
    shapes = shapes_of(specs, sizes)
    return [[_generated(index, specs, shapes) for index in range(len(specs))]]


def describe(array: Array) -> str:
    """Give an array's type and shape, as in float32[1,3,224,224]."""
    return f"{_type_of(array)}[{','.join(map(str, array.shape))}]"


def _type_of(array: Array) -> str:
    # In a scenario, text may also come as Python's own strings.
    return STRING if array.dtype.kind in "UO" else str(array.dtype)


def as_npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def check_arrays(specs: Sequence[InputSpec], arrays: Sequence[Array]) -> None:
    """Refuse arrays that are not what the model takes."""
    if len(arrays) != len(specs):
        raise Refusal(
            f"the model takes {_titles(specs) or 'no input'}, but was given {len(arrays)}"
        )
    for index, (spec, array) in enumerate(zip(specs, arrays)):
        if spec["dtype"] is None:
            continue
        _check_shape(index, spec, list(array.shape))
        if STRING in (spec["dtype"], _type_of(array)):
            if spec["dtype"] != _type_of(array):
                raise Refusal(
                    f"{_title(index, spec)} must be {spec['dtype']}, not {_type_of(array)}"
                )
        elif array.dtype != spec["dtype"]:
            raise Refusal(
                f"{_title(index, spec)} must be {spec['dtype']}, not {array.dtype}: "
                f"convert it with .astype({spec['dtype']!r})"
            )


def shapes_of(specs: Sequence[InputSpec], sizes: Sizes) -> list[list[int]]:
    """Work out the shape of each generated input. Every one of `sizes` has to be of use."""
    used: set[object] = set()
    shapes: list[Any] = []
    for index, spec in enumerate(specs):
        given = sizes.get(spec["name"])
        is_given_by_name = isinstance(given, list) or (given and len(spec["shape"]) == 1)
        key = spec["name"] if is_given_by_name else str(index)
        if key in sizes:
            size = sizes[key]
            shapes.append(size if isinstance(size, list) else [size])
            used.add(key)
        else:
            shapes.append(_declared_shape(spec, sizes))
            used.update(spec["shape"])
    _refuse_open_shapes(specs, shapes)
    for index, spec in enumerate(specs):
        _check_shape(index, spec, shapes[index])
    unused = sorted(set(sizes) - used)
    if unused:
        raise Refusal(
            f"shapes has {unused[0]!r}, which is no input or dimension. "
            f"The model has {_titles(specs)}"
        )
    return shapes


def _declared_shape(spec: InputSpec, sizes: Sizes) -> list[object]:
    """Return the model's own shape for an input, with the sizes of its named dimensions."""
    shape: list[object] = []
    for dimension in spec["shape"]:
        if isinstance(dimension, str) and dimension in sizes:
            shape.append(sizes[dimension])
        else:
            shape.append(dimension)
    if spec.get("batch"):
        shape[0] = spec["batch"]
    return shape


def _refuse_open_shapes(specs: Sequence[InputSpec], shapes: Sequence[list[object]]) -> None:
    """Name all inputs that lack a size at once, with the shortest way to give those sizes."""
    problems = []
    wanted = {}
    for index, (spec, shape) in enumerate(zip(specs, shapes)):
        dimensions = [size for size in shape if not isinstance(size, int)]
        if not dimensions:
            continue
        problems.append(f"{_title(index, spec)} has a dynamic shape ({_allowed_shape(spec)})")
        if all(isinstance(name, str) and name.isidentifier() for name in dimensions):
            wanted.update({repr(name): "..." for name in dimensions})
        else:
            wanted[repr(spec["name"] or index)] = "[...]"
    if problems:
        entries = ", ".join(f"{key}: {blank}" for key, blank in wanted.items())
        raise Refusal(
            f"{', and '.join(problems)}, which is never guessed: pass shapes={{{entries}}}, or "
            "real inputs"
        )


def _check_shape(index: int, spec: InputSpec, shape: list[int]) -> None:
    fits = len(shape) == len(spec["shape"])
    for size, declared in zip(shape, spec["shape"]):
        if isinstance(declared, int) and size != declared:
            fits = False
    for size, largest in zip(shape, spec.get("bound", shape)):
        if size > largest:
            fits = False
    if not fits:
        raise Refusal(f"{_title(index, spec)} must have shape {_allowed_shape(spec)}, not {shape}")


def _allowed_shape(spec: InputSpec) -> str:
    return f"up to {spec['bound']}" if "bound" in spec else str(spec["shape"])


def _title(index: int, spec: InputSpec) -> str:
    return f"input {spec['name']!r}" if spec["name"] else f"input {index}"


def _titles(specs: Sequence[InputSpec]) -> str:
    return ", ".join(_title(index, spec) for index, spec in enumerate(specs))


def _read_sample(specs: Sequence[InputSpec], sample: str | IO[bytes]) -> list[Array]:
    """Read one .npz, whose arrays go by the inputs' names or, as arr_N, by their positions."""
    with np.load(sample, allow_pickle=False) as archive:
        given = dict(archive)
    keys = []
    for index, spec in enumerate(specs):
        keys.append(spec["name"] if spec["name"] in given else f"arr_{index}")
    if set(keys) != set(given):
        names = [key for key in given if not key.startswith("arr_")]
        wanted = _titles(specs) or "no input"
        raise Refusal(f"the model takes {wanted}, but was given {names or len(given)}")
    arrays = [given[key] for key in keys]
    check_arrays(specs, arrays)
    return arrays


def _generated(index: int, specs: Sequence[InputSpec], shapes: Sequence[list[int]]) -> Array:
    """Make an input. One that describes a sequence says that all of that is in use."""
    spec = specs[index]
    shape = shapes[index]
    dtype = np.dtype(cast("str", spec["dtype"]))
    if "scalar" in spec:
        return np.array(spec["scalar"], dtype)
    role = role_of(spec, specs)
    if role == "length":
        return np.full(shape, length_of(spec, specs, shapes), dtype)
    if role == "position" and shape and shape[-1] > 1:
        return np.broadcast_to(np.arange(shape[-1], dtype=dtype), shape).copy()
    if role:
        return np.ones(shape, dtype)
    return _seeded(shape, dtype)


def _seeded(shape: list[int], dtype: np.dtype[Any]) -> Array:
    """Make an array that is the same in every process and on every board."""
    # Each element is a hash of its position, of 16 bits. That is the same on every numpy, and
    # numpy.random is slow to import.
    state = np.arange(1, math.prod(shape) + 1, dtype=np.uint32) * np.uint32(2654435761)
    state ^= state >> 15
    noise = ((state * np.uint32(2246822519)) >> 16).reshape(shape)
    if dtype.kind == "f":
        return np.asarray(noise / 2**16, dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.asarray(noise).astype(dtype)
    # Wide integers are mostly indices, and 1 is valid for nearly all of them.
    return np.ones(shape, dtype)
