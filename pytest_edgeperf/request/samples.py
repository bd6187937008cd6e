"""A scenario's samples as files, from which the agent puts each together as the test gave it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edgeperf.agent.samples import FOLDER_OF_FILE, LAYOUT
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request.inputs import as_array, as_npz, listed_samples, loaded

_DEEPEST = 20
_NUMPY_SUFFIXES = (".npy", ".npz")


def pack_samples(inputs: Any, samples: Any, folder: Path) -> tuple[Artifact, ...]:
    """Make one file of each sample. `inputs` is a single one."""
    files = []
    for index, sample in enumerate(listed_samples(inputs, samples)):
        if _is_other_file(sample, folder):
            path = folder / sample
            files.append(Artifact.from_path(path, f"{FOLDER_OF_FILE}{index}/{path.name}"))
            continue
        packer = _Packer(f"sample {index}", folder)
        layout = json.dumps(packer.layout_of(sample, depth=0)).encode()
        content = as_npz({**packer.arrays, LAYOUT: np.frombuffer(layout, np.uint8)})
        files.append(Artifact.from_bytes(f"edgeperf-inputs-{index}.npz", content))
    return tuple(files)


def _is_numpy_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and str(value).lower().endswith(_NUMPY_SUFFIXES)


def _is_other_file(sample: object, folder: Path) -> bool:
    if _is_numpy_file(sample):
        return False
    if isinstance(sample, str):
        return os.path.isfile(folder / sample)
    return isinstance(sample, os.PathLike)


class _Packer:
    """Takes one sample apart."""

    def __init__(self, title: str, folder: Path) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self._title = title
        self._folder = folder

    def layout_of(self, value: Any, depth: int) -> tuple[str, Any]:
        """Return a value's kind and its content, in which an array stands by its name."""
        if depth > _DEEPEST:
            raise UsageError(f"{self._title} is nested over {_DEEPEST} deep")
        if _is_numpy_file(value):
            value = loaded(value, self._folder)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str | int | float | None):
            return "value", value
        if isinstance(value, bytes):
            return "bytes", self._keep(np.frombuffer(value, np.uint8))
        if isinstance(value, os.PathLike):
            raise UsageError(
                f"{self._title} holds the path {value}. A file can be a whole sample, or else be "
                "passed in files="
            )
        if isinstance(value, Mapping):
            if not all(isinstance(key, str | int) for key in value):
                raise UsageError(f"the keys of {self._title} must be strings or whole numbers")
            return "dict", [(key, self.layout_of(item, depth + 1)) for key, item in value.items()]
        if isinstance(value, list | tuple):
            kind = "list" if isinstance(value, list) else "tuple"
            return kind, [self.layout_of(item, depth + 1) for item in value]
        return "array", self._keep(as_array(value, self._title))

    def _keep(self, array: NDArray[Any]) -> str:
        name = f"arr_{len(self.arrays)}"
        self.arrays[name] = array
        return name
