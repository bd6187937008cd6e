"""A model's inputs as the user gives them, turned into files and JSON that the agent takes."""

import io
import operator
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError

#: The value of `inputs` that accepts made-up ones for a model whose work depends on them.
GENERATED = "generated"
# numpy's letters for booleans, integers, floats, complex numbers and text.
_KINDS_OF_ELEMENT = "biufcU"
_ZIP_MADE_ON_UNIX = 3


def pack_inputs(inputs: Any, samples: Any, folder: Path) -> tuple[Artifact, ...]:
    """Make one .npz of each set of inputs. Equal arrays always give equal bytes."""
    files = []
    for index, sample in enumerate(listed_samples(inputs, samples)):
        content = as_npz(_arrays_of(sample, folder))
        files.append(Artifact.from_bytes(f"edgeperf-inputs-{index}.npz", content))
    return tuple(files)


def listed_samples(inputs: Any, samples: Any) -> Sequence[Any]:
    """Return the sets of inputs that the arguments `inputs` and `samples` give."""
    if samples is None:
        return [] if inputs is None else [inputs]
    if inputs is not None:
        raise UsageError("pass inputs= for one inference or samples= for several, not both")
    if not (isinstance(samples, list | tuple) and samples):
        raise UsageError("samples= must be a list with one set of inputs for each inference")
    return samples


def as_array(value: Any, title: str) -> NDArray[Any]:
    """Return an array of numbers or of text, or raise a UsageError about `title`."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"{title} is not an array: {error}") from error
    if array.dtype == object and all(isinstance(item, str) for item in array.flat):
        return array.astype(str)
    if array.dtype.kind not in _KINDS_OF_ELEMENT:
        raise UsageError(f"{title} is not an array of numbers or of text")
    return array


def arrays_in(sample: Artifact) -> dict[str, NDArray[Any]]:
    """Read back what `pack_inputs` made of one set of inputs."""
    with sample.open() as file, np.load(file, allow_pickle=False) as archive:
        return dict(archive)


def read_shapes(shapes: Any) -> dict[str, int | list[int]]:
    """Read a dict by name or position, a list of shapes, or the shape of the only input."""
    if not isinstance(shapes, Mapping):
        is_one_shape = all(map(np.isscalar, shapes))
        shapes = {0: shapes} if is_one_shape else dict(enumerate(shapes))
    checked: dict[str, int | list[int]] = {}
    for key, given in shapes.items():
        size = operator.index(given) if np.ndim(given) == 0 else list(map(operator.index, given))
        if np.any(np.less(size, 1)):
            raise UsageError(f"shapes has {size} for {key}, and sizes must be positive")
        checked[str(key)] = size
    return checked


def _arrays_of(sample: Any, folder: Path) -> dict[str, NDArray[Any]]:
    """Name the arrays of one inference as an .npz does: by their names, or as arr_N."""
    sample = loaded(sample, folder)
    if isinstance(sample, list | tuple):
        sample = dict(enumerate(sample))
    elif not isinstance(sample, Mapping):
        sample = {0: sample}
    arrays = {}
    for key, value in sample.items():
        name = f"arr_{key}" if isinstance(key, int) else key
        arrays[name] = as_array(loaded(value, folder), f"input {key!r}")
    return arrays


def loaded(value: Any, folder: Path) -> Any:
    """Read a value that is the path of an .npy or .npz file, and return any other as it is."""
    if not isinstance(value, str | os.PathLike):
        return value
    path = folder / value
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            return content if isinstance(content, np.ndarray) else dict(content)
    except OSError as error:
        hint = "" if path.suffix else ". A string is a path: pass text as np.array([text])"
        raise UsageError(f"cannot read {path}: {error.strerror or error}{hint}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is not a whole .npy or .npz file of numbers") from error


def as_npz(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Write an .npz that holds neither the date nor the host's system, unlike numpy's own."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.create_system = _ZIP_MADE_ON_UNIX
            with archive.open(entry, "w", force_zip64=True) as file:
                np.save(file, array.copy(order="C"), allow_pickle=False)
    return buffer.getvalue()
