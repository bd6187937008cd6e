"""The checks on a model's outputs."""

import contextlib
import warnings
from collections.abc import Callable, Sequence

from pytest_edgeperf.compare.outputs import (
    Closeness,
    OutputError,
    newly_not_finite,
    not_finite,
    output_errors,
)
from pytest_edgeperf.errors import CheckFailed, EdgeperfWarning, RunnerError, TraceError, UsageError
from pytest_edgeperf.executors.agent import AgentExecutor
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.regression.same_inputs import on_same_inputs, titled, with_outputs
from pytest_edgeperf.schedule.pairing import CannotPair

#: What runs the other model, and the inputs that it had, as text.
Other = tuple[Executor | None, Sequence[str] | None]
_SHOWN = 5


def measure_errors(other: Other, own: Executor | None, limits: Closeness) -> list[OutputError]:
    before, after = with_outputs(other[0]), with_outputs(own)
    return output_errors(*on_same_inputs(before, after, other[1] or [""]), limits)


def check_errors(errors: Sequence[OutputError], board: str, ending: Sequence[str]) -> None:
    if failed := [printable(str(error)) for error in errors if not error.passed]:
        more = [f"And {len(failed) - _SHOWN} more outputs differ."] * (len(failed) > _SHOWN)
        lines = filter(None, [*failed[1:_SHOWN], *more, *map(printable, ending)])
        raise CheckFailed("\n  ".join([f"outputs differ on {board}: {failed[0]}", *lines]))


def warn_of_nan(profile: Profile, own: Executor | None, other: Callable[[], Other]) -> None:
    """The other model is only run if this one's outputs hold NaN or infinity."""
    if not isinstance(own, AgentExecutor):
        return
    if not (broken := not_finite(titled(own, [profile.outputs or ()]))):
        return
    theirs = ""
    with contextlib.suppress(CannotPair, CheckFailed, RunnerError, TraceError, UsageError):
        executor, inputs = other()
        broken = newly_not_finite(*on_same_inputs(with_outputs(executor), own, inputs or [""]))
        theirs = ", where the reference's does not"
    if broken:
        text = f"{own.title}: {broken[0]} holds NaN or infinity{theirs}"
        advice = "To fail on that, add profile.assert_outputs_close()."
        warnings.warn(f"{printable(text)}. {advice}", EdgeperfWarning, stacklevel=4)
