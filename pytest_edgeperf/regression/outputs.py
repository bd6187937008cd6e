"""The checks on a model's outputs."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pytest_edgeperf.compare.comparison import REGRESSED, Comparison
from pytest_edgeperf.compare.outputs import (
    Closeness,
    OutputError,
    Outputs,
    newly_not_finite,
    not_finite,
    output_errors,
)
from pytest_edgeperf.errors import CheckFailed, EdgeperfWarning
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


def with_broken_outputs(
    comparison: Comparison, candidate: Candidate, get_other: Callable[[], OtherModel]
) -> Comparison:
    """Fail a comparison for NaN or infinity where the other model's outputs are finite.

    The other model is only fetched and run if the candidate has any.
    """
    if not _may_be_broken(candidate):
        return comparison
    try:
        broken = newly_not_finite(*outputs_beside(candidate, get_other()))
    except CheckFailed:
        # The other side is a trace, or takes other inputs.
        warn_of_nan(candidate)
        return comparison
    if not broken:
        return comparison
    decided_by = comparison.decided_by if comparison.verdict == REGRESSED else None
    return replace(
        comparison, verdict=REGRESSED, decided_by=decided_by, broken_outputs=tuple(broken)
    )


def warn_of_nan(candidate: Candidate) -> None:
    """Warn of NaN or infinity where no other model can tell whether that is as intended."""
    if candidate.executor and _may_be_broken(candidate):
        text = f"{candidate.executor.title}: an output holds NaN or infinity"
        warnings.warn(printable(text), EdgeperfWarning, stacklevel=2)


def _may_be_broken(candidate: Candidate) -> bool:
    executor = candidate.executor
    if executor is None or executor.outputs is None:
        return False
    profile = candidate.profile
    first_outputs = outputs_by_title(executor, [profile.outputs or ()])
    return profile.later_outputs_are_broken or bool(not_finite(first_outputs))
