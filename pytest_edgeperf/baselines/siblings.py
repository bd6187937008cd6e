"""What the baselines of a test's other parameters were recorded from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from pytest_edgeperf.baselines.baseline import Baseline, read_baseline
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.reference import options_of


@dataclass(frozen=True)
class Outline:
    """What a baseline is of, without its figures."""

    key: Key
    file: str | None
    #: False if `file` is only a name, which may be that of a file in any folder.
    folder_known: bool
    options: Mapping[str, object]
    #: Of its model, if it was run live.
    sha256: str | None
    #: A fingerprint of the test's parameters that pytest only numbered.
    parameters: str | None

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        reference = baseline.reference
        return cls(
            key=baseline.key,
            file=baseline.file,
            folder_known=baseline.folder_known,
            options=options_of(reference),
            sha256=reference.model.sha256 if reference else None,
            parameters=baseline.parameters,
        )

    def is_of_same_file(self, other: "Outline") -> bool:
        if self.folder_known and other.folder_known:
            return self.file == other.file
        return PurePosixPath(self.file or "").name == PurePosixPath(other.file or "").name


class Siblings:
    """Finds siblings among the files of baselines. However many tests ask, it reads each once."""

    def __init__(self) -> None:
        self._keys_by_folder: dict[Path, dict[Path, Key | None]] = {}
        self._outlines: dict[Path, Outline] = {}

    def of(self, key: Key, folder: Path) -> Iterator[Outline]:
        """Yield the outline of each baseline in `folder` that is of the test's other parameters."""
        if folder not in self._keys_by_folder:
            paths = sorted(folder.glob("*.json"))
            self._keys_by_folder[folder] = {path: Key.in_file(path) for path in paths}
        for path, other_key in self._keys_by_folder[folder].items():
            if other_key is None or not key.is_sibling_of(other_key):
                continue
            if path not in self._outlines:
                self._outlines[path] = Outline.of(read_baseline(path))
            yield self._outlines[path]
