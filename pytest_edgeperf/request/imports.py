"""The code that a scenario's script takes from the board's Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_edgeperf.artifact import Artifact


@dataclass(frozen=True)
class Imports:
    #: By name, the version of each distribution that is as an index published it.
    distributions: Mapping[str, str] = field(default_factory=dict)
    #: All other modules and the data of their packages, named as under a folder of sys.path.
    files: tuple[Artifact, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.distributions or self.files)
