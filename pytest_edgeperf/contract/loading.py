"""Traces captured elsewhere, each recognised by its content."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pytest_edgeperf.artifact import Artifact, refuse_lfs_pointer
from pytest_edgeperf.contract.registry import PathLike, Registry, honoured
from pytest_edgeperf.contract.trace import TraceFile
from pytest_edgeperf.errors import TraceError, UsageError, suggest
from pytest_edgeperf.formats.limits import MAX_TRACE_BYTES
from pytest_edgeperf.profile.joining import join_rounds
from pytest_edgeperf.profile.metric import MODEL_SIZE
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.request.building import check_path, read_own

Traces = PathLike | Sequence[PathLike]
# What reading a field that is missing, or of another type, raises.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, csv.Error)


def load_traces(
    registry: Registry, folder: Path, traces: Traces, given: Mapping[str, Any]
) -> Profile:
    """Several traces are the rounds of one profile. `given` holds the arguments of `load()`."""
    listed = (
        list(traces)
        if isinstance(traces, Iterable) and not isinstance(traces, str | bytes)
        else [traces]
    )
    for path in listed:
        check_path("a trace", path)
    for key in "model", "runner":
        check_path(key, given.get(key) or "")
    paths = [folder / path for path in listed]
    if not paths:
        raise UsageError("the list of traces is empty")
    details = _details(registry, folder, given)
    rounds = [_read(registry, TraceFile(path, _head(path), **details)) for path in paths]
    for path, profile in zip(paths[1:], rounds[1:], strict=True):
        if not (_outline(profile) == _outline(rounds[0]) or profile.cut_short):
            raise TraceError(
                f"{path.name} and {paths[0].name} do not hold the same ops, so they cannot be "
                "rounds of one profile"
            )
    size = Samples.of([details["model"].size]) if details["model"] else None
    return join_rounds(rounds).with_metrics({MODEL_SIZE: size}).at_clock(given.get("clock"))


def trace_arguments(registry: Registry) -> list[str]:
    """The names of the arguments that explain a trace."""
    own = [name for name, argument in registry.own_arguments.items() if argument.for_traces]
    return ["model", "method", "warmup", "unit", "clock", "runner", *own]


def _details(registry: Registry, folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    known = trace_arguments(registry)
    for key in given.keys() - set(known):
        raise UsageError(f"{key!r} is no argument of load(). {suggest(key, known)}")
    warmup, unit, runner = given.get("warmup", 0), given.get("unit"), given.get("runner")
    if type(warmup) is not int or warmup < 0:
        raise UsageError(f"warmup must be a whole number, at least 0, not {warmup!r}")
    if unit not in (None, "cycles"):
        raise UsageError(f'unit can only be "cycles", not {unit!r}')
    model = folder / given["model"] if given.get("model") else None
    fitting = [r for r in registry.runtimes.values() if model and model.suffix in r.suffixes]
    expected = {name for runtime in fitting for name in honoured(runtime)}
    return {
        "model": Artifact.from_path(model) if model else None,
        "method": given.get("method"),
        "warmup": warmup,
        "unit": unit,
        "runner": runner and os.fspath(folder / runner if (folder / runner).is_file() else runner),
        "own": {
            argument: read_own(argument, given, folder, model if name in expected else None)
            for name, argument in registry.own_arguments.items()
            if argument.for_traces
        },
    }


def _head(path: Path) -> bytes:
    try:
        if path.is_dir():
            return b""
        if path.stat().st_size > MAX_TRACE_BYTES:
            raise TraceError(
                f"{path.name} is over {MAX_TRACE_BYTES >> 30} GiB: trace fewer inferences"
            )
        with path.open("rb") as file:
            refuse_lfs_pointer(path, head := file.read(8192))
            return head
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}") from error


def _read(registry: Registry, trace: TraceFile) -> Profile:
    name = trace.path.name
    try:
        profile = registry.read_trace(trace)
        if profile is not None:
            check_profile(profile)
            return profile
    except RecursionError:
        raise TraceError(f"{name} is nested too deeply to be a trace") from None
    except _DAMAGE as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise TraceError(f"{name} is damaged or cut short: {why[:200]}") from error
    if trace.path.is_dir():
        raise TraceError(f"{name} is a folder, and holds no trace in a known format")
    if len(trace.head) < 16:
        raise TraceError(f"{name} is truncated or empty")
    raise TraceError(f"{name} is not a trace in a known format. Text has to be UTF-8.")


def check_profile(profile: Profile) -> None:
    """Raises ValueError for what no reader may return."""
    names = [name for op in profile.ops for name in (op.op, op.layer or "", op.delegate or "")]
    if len(profile.by_id) < len(profile.ops) or not all(isinstance(n, str) for n in names):
        raise ValueError("its ops do not have names of their own")
    timed = [op.samples for op in profile.ops if op.samples]
    traced = [*timed, *filter(None, [profile.traced_total])]
    if len({samples.round_sizes for samples in traced}) > 1:
        raise ValueError("its ops were not all timed in the same inferences")
    others = (profile.total, *profile.metrics.values(), *profile.phases.values())
    for samples in (*traced, *filter(None, others)):
        values = np.append(samples.present, list((samples.stated or {}).values()))
        if not (len(samples.present) and ((values >= 0) & (values < 1e18)).all()):
            raise ValueError("it has a time that is missing, negative or endless")
    if timed and not any(samples.present.any() for samples in timed):
        raise TraceError("every time in the trace is zero: the tool had no clock to read")


def _outline(profile: Profile) -> object:
    return profile.runtime, profile.unit, profile.averaged, set(profile.by_id)
