"""A request's inputs, for a tool that reads them from files."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from pytest_edgeperf.agent.inputs import describe, input_sets
from pytest_edgeperf.agent.protocol import Refusal
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request.request import Request


class RawInputs:
    """The user's arrays, checked against the model, or the seeded ones that the agent would use."""

    def __init__(self, request: Request, specs: Sequence[Mapping[str, Any]], who: str) -> None:
        if request.samples[1:]:
            raise UsageError(f"{who} takes one set of inputs: pass inputs= and not samples=")
        job = {"samples": [file.open() for file in request.samples], "shapes": request.shapes}
        try:
            self.arrays: list[NDArray[Any]] = input_sets(list(specs), job)[0]
        except Refusal as error:
            raise UsageError(f"cannot profile {request.model.name}: {error}") from error
        self.described = (" ".join(map(describe, self.arrays)),)
        #: Whether the user chose them, so that the tool's own inputs will not do.
        self.chosen = bool(request.samples or request.shapes)

    def files(self, as_text: bool = False) -> list[Artifact]:
        return [
            Artifact.from_bytes(
                f"edgeperf-input-{index}",
                " ".join(map(str, array.ravel() + 0)).encode() if as_text else array.tobytes(),
            )
            for index, array in enumerate(self.arrays if self.chosen else ())
        ]

    def shapes(self) -> str:
        return ":".join(",".join(map(str, array.shape)) for array in self.arrays)
