"""The faults for which an extension's runtime or metric is refused when it registers."""

from collections.abc import Collection, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

from pytest_edgeperf.contract.trace import TraceFile
from pytest_edgeperf.errors import suggest
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS, Metric
from pytest_edgeperf.request.argument import KINDS_FOR_RUNTIMES, Argument
from pytest_edgeperf.request.request import ARGUMENTS, Request

# Names that profile(), load() or the command line use for something else.
_RESERVED_ARGUMENTS = {
    *("name", "clock", "board", "json", "help", "trace", "unit", "tolerance", "op_tolerance"),
    *ARGUMENTS,
    *Request.__annotations__,
    *vars(Request),
    *TraceFile.__annotations__,
}
_RESERVED_METRICS = {"total", "latency", *BUILT_IN_METRICS}


def runtime_fault(runtime: Any, added_so_far: Mapping[str, Argument]) -> str | None:
    """Say what is wrong with a runtime, given the arguments that others have added."""
    if isinstance(runtime, type):
        return "edgeperf_runtimes must list an instance of it, and not the class"
    for part in ("name", "suffixes", "arguments", "plan"):
        if not hasattr(runtime, part):
            return f"it has no {part}"
    if not (isinstance(runtime.name, str) and runtime.name and callable(runtime.plan)):
        return "its name must be a string, and its plan a method"
    if not (_is_list(runtime.suffixes) and all(map(_is_suffix, runtime.suffixes))):
        return f'its suffixes must be like (".npz",), in lower case, not {runtime.suffixes!r}'
    if not _is_list(runtime.arguments):
        return "its arguments must be a set of names and Arguments"
    for argument in runtime.arguments:
        if fault := _argument_fault(argument, added_so_far):
            return fault
    return None


def metric_fault(metric: Metric, added_so_far: Mapping[str, Metric]) -> str | None:
    """Say what is wrong with a metric, given those that others have added."""
    twin = added_so_far.get(metric.name, metric)
    if metric.name in _RESERVED_METRICS or astuple(twin) != astuple(metric):
        return "its name has a meaning already"
    if metric.collector is not None and not Path(metric.collector).is_file():
        return f"its collector, {metric.collector}, is no file"
    return None


def _argument_fault(argument: object, added_so_far: Mapping[str, Argument]) -> str | None:
    if not isinstance(argument, Argument):
        if isinstance(argument, str) and argument in ARGUMENTS:
            return None
        return (
            f"it honours {argument!r}, which is no argument of profile(). "
            f"{suggest(str(argument), ARGUMENTS)} Declare a new one as an Argument."
        )
    name = argument.name
    if argument.kind not in KINDS_FOR_RUNTIMES or not str(name).isidentifier():
        kinds = KINDS_FOR_RUNTIMES
        return f"its argument {name!r} needs a Python name, and one of the kinds {kinds}"
    if name in _RESERVED_ARGUMENTS or added_so_far.get(name, argument) != argument:
        return f"its argument {name!r} has a meaning already"
    return None


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _is_suffix(value: object) -> bool:
    return isinstance(value, str) and value.startswith(".") and value == value.lower()
