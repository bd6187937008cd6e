"""A request's inputs, for a tool that reads them from files."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from pytest_edgeperf.agent import InputSpec
from pytest_edgeperf.agent.inputs import describe, input_sets
from pytest_edgeperf.agent.protocol import Refusal
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request.request import Request


class RawInputs:
    """The user's arrays, checked against the model, or the seeded ones that the agent would use.

    Args:
        request: Has the user's inputs or shapes, if there are any.
        specs: The inputs that the model takes.
        who: The tool, as a message calls it.
    """

    def __init__(self, request: Request, specs: Sequence[InputSpec], who: str) -> None:
        if len(request.samples) > 1:
            raise UsageError(f"{who} takes one set of inputs: pass inputs= and not samples=")
        samples = [file.open() for file in request.samples]
        try:
            self.arrays: list[NDArray[Any]] = input_sets(specs, samples, request.shapes)[0]
        except Refusal as error:
            raise UsageError(f"cannot profile {request.model.name}: {error}") from error
        #: As a profile's `inputs`.
        self.described = (" ".join(map(describe, self.arrays)),)
        #: Whether the user chose them, so that the tool's own inputs will not do.
        self.chosen = bool(request.samples or request.shapes)

    def files(self, as_text: bool = False) -> list[Artifact]:
        """Make a file of each input, or none at all if the tool's own inputs will do.

        Args:
            as_text: Whether to write numbers with spaces between them, and not raw bytes.
        """
        if not self.chosen:
            return []
        files = []
        for index, array in enumerate(self.arrays):
            # Adding 0 turns booleans into numbers.
            content = " ".join(map(str, array.ravel() + 0)).encode() if as_text else array.tobytes()
            files.append(Artifact.from_bytes(f"edgeperf-input-{index}", content))
        return files

    def shapes(self) -> str:
        """Give the inputs' shapes as in 1,3,96,96:1,4."""
        return ":".join(",".join(map(str, array.shape)) for array in self.arrays)
