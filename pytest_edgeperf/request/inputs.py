"""A model's inputs as the user gives them, turned into files and JSON that the agent takes."""

import io
import operator
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError


def pack_inputs(inputs: Any, samples: Any, folder: Path) -> tuple[Artifact, ...]:
    """One .npz for each set of inputs; equal arrays always give equal bytes."""
    if inputs is not None and samples is not None:
        raise UsageError("pass inputs= for one inference or samples= for several, not both")
    if samples is not None and not (isinstance(samples, list | tuple) and samples):
        raise UsageError("samples= must be a list with one set of inputs for each inference")
    sets = samples or ([] if inputs is None else [inputs])
    return tuple(
        Artifact.from_bytes(f"edgeperf-inputs-{index}.npz", _npz(_arrays(arguments, folder)))
        for index, arguments in enumerate(sets)
    )


def read_shapes(shapes: Any) -> dict[str, int | list[int]]:
    """From a dict by name or position, a list of shapes, or the shape of the only input."""
    if not isinstance(shapes, Mapping):
        shapes = dict(enumerate([shapes] if all(map(np.isscalar, shapes)) else shapes))
    read = {
        str(key): operator.index(size) if np.ndim(size) == 0 else list(map(operator.index, size))
        for key, size in shapes.items()
    }
    for key, size in read.items():
        if np.any(np.less(size, 1)):
            raise UsageError(f"shapes has {size} for {key}, and sizes must be positive")
    return read


def _arrays(arguments: Any, folder: Path) -> dict[str, NDArray[Any]]:
    if isinstance(arguments, str | os.PathLike):
        arguments = _load(arguments, folder)
    if not isinstance(arguments, Mapping):
        listed = arguments if isinstance(arguments, list | tuple) else [arguments]
        arguments = dict(enumerate(listed))
    arrays = {}
    for key, value in arguments.items():
        try:
            array = np.asarray(
                _load(value, folder) if isinstance(value, str | os.PathLike) else value
            )
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"input {key!r} is not an array: {error}") from error
        if array.dtype.kind not in "biufc":
            raise UsageError(f"input {key!r} is not an array of numbers")
        arrays[f"arr_{key}" if isinstance(key, int) else key] = array
    return arrays


def _load(name: str | os.PathLike[str], folder: Path) -> Any:
    path = folder / name
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is not a whole .npy or .npz file of numbers") from error


def _npz(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.create_system = 3
            with archive.open(entry, "w", force_zip64=True) as file:
                np.save(file, array.copy(order="C"), allow_pickle=False)
    return buffer.getvalue()
