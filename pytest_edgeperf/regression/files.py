"""The files that one test's profiles read and write in the repository."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.regression.candidate import Candidate


class StagedFile(NamedTuple):
    key: Key
    #: That of the baselines, or that of the accepted changes.
    folder: Path
    text: str


@dataclass
class BaselineFiles:
    #: By a baseline's path, the profile that it belongs to.
    owners: dict[Path, Candidate] = field(default_factory=dict)
    #: By its path, what is to be written if the test passes.
    staged: dict[Path, StagedFile] = field(default_factory=dict)
