"""The checks on a model's outputs."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from pytest_edgeperf.compare.outputs import (
    Closeness,
    OutputError,
    Outputs,
    newly_not_finite,
    not_finite,
    output_errors,
)
from pytest_edgeperf.errors import (
    CannotPair,
    CheckFailed,
    EdgeperfWarning,
    RunnerError,
    TraceError,
    UsageError,
)
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.same_inputs import NO_OUTPUTS, on_same_inputs, outputs_by_title

_MOST_SHOWN = 5


@dataclass(frozen=True)
class OtherModel:
    """The model that a profile's outputs are held against."""

    executor: Executor | None
    #: The inputs that it had, as text.
    inputs: Sequence[str] | None

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        return cls(candidate.executor, candidate.profile.inputs)


def outputs_beside(candidate: Candidate, other: OtherModel) -> tuple[Outputs, Outputs]:
    """Run both on the candidate's inputs, and return the other's outputs and then its own."""
    if candidate.executor is None or other.executor is None:
        raise CheckFailed(NO_OUTPUTS)
    got, expected = on_same_inputs(candidate.executor, other.executor, other.inputs)
    return expected, got


def measure_errors(candidate: Candidate, other: OtherModel, limits: Closeness) -> list[OutputError]:
    """Work out how far each of the candidate's outputs is from the other model's."""
    expected, got = outputs_beside(candidate, other)
    return output_errors(expected, got, limits)


def check_errors(errors: Sequence[OutputError], board: str, ending: Sequence[str]) -> None:
    """Fail if any output is not close enough, with these sentences at the end of the message."""
    failures = [printable(str(error)) for error in errors if not error.passed]
    if not failures:
        return
    lines = [f"outputs differ on {board}: {failures[0]}", *failures[1:_MOST_SHOWN]]
    if len(failures) > _MOST_SHOWN:
        lines.append(f"And {len(failures) - _MOST_SHOWN} more outputs differ.")
    lines += [printable(sentence) for sentence in ending if sentence]
    raise CheckFailed("\n  ".join(lines))


def warn_of_nan(candidate: Candidate, get_other: Callable[[], OtherModel]) -> None:
    """Warn of outputs that hold NaN or infinity, unless the other model's do too.

    The other model is only fetched and run if there are any. If it cannot run, this warns too.
    """
    executor = candidate.executor
    if executor is None or executor.outputs is None:
        return
    first_outputs = candidate.profile.outputs or ()
    broken = not_finite(outputs_by_title(executor, [first_outputs]))
    if not broken:
        return
    try:
        expected, got = outputs_beside(candidate, get_other())
        broken = newly_not_finite(expected, got)
        contrast = ", where the reference's does not"
    except (CannotPair, CheckFailed, RunnerError, TraceError, UsageError):
        contrast = ""
    if broken:
        text = f"{executor.title}: {broken[0]} holds NaN or infinity{contrast}"
        advice = "To fail on that, add profile.assert_outputs_close()."
        # The level is that of the test, which called compare().
        warnings.warn(f"{printable(text)}. {advice}", EdgeperfWarning, stacklevel=5)
