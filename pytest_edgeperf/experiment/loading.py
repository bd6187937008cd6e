"""Traces captured elsewhere, each recognised by its content."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import TraceError, UsageError
from pytest_edgeperf.experiment.registry import PathLike, Registry
from pytest_edgeperf.profile.profile import Profile, join_rounds
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.runtimes.limits import MAX_TRACE_BYTES
from pytest_edgeperf.runtimes.trace import TraceFile

Traces = PathLike | Sequence[PathLike]
# What reading a field that is missing, or of another type, raises.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, csv.Error)


@dataclass(frozen=True)
class Loading:
    """The arguments of `load()` that explain a trace."""

    model: PathLike | None = None
    etrecord: PathLike | None = None
    method: str | None = None
    warmup: int = 0
    unit: str | None = None
    clock: str | None = None
    runner: PathLike | None = None

    def __post_init__(self) -> None:
        if type(self.warmup) is not int or self.warmup < 0:
            raise UsageError(f"warmup must be a whole number, at least 0, not {self.warmup!r}")
        if self.unit not in (None, "cycles"):
            raise UsageError(f'unit can only be "cycles", not {self.unit!r}')

    def read(self, registry: Registry, folder: Path, traces: Traces) -> Profile:
        """Several traces are the rounds of one profile. Relative paths start at `folder`."""
        paths = [
            folder / t for t in ([traces] if isinstance(traces, str | os.PathLike) else traces)
        ]
        if not paths:
            raise UsageError("the list of traces is empty")
        etrecord = self.etrecord
        if self.model and (beside := (folder / self.model).with_suffix(".etrecord")).is_file():
            etrecord = etrecord or (beside if Path(self.model).suffix == ".pte" else None)
        model, record = (
            Artifact.from_path(folder / n) if n else None for n in (self.model, etrecord)
        )
        runner = self.runner and os.fspath(
            folder / self.runner if (folder / self.runner).is_file() else self.runner
        )
        details = (model, record, self.method, self.warmup, self.unit, runner or None)
        rounds = [_read(registry, TraceFile(path, _head(path), *details)) for path in paths]
        for path, profile in zip(paths[1:], rounds[1:], strict=True):
            if not (_outline(profile) == _outline(rounds[0]) or profile.cut_short):
                raise TraceError(
                    f"{path.name} and {paths[0].name} do not hold the same ops, so they cannot be "
                    "rounds of one profile"
                )
        return at_clock(join_rounds(rounds), self.clock)


def at_clock(profile: Profile, clock: str | None) -> Profile:
    if clock is None:
        return profile
    hertz = Quantity.parse(clock, "Hz").value
    if profile.unit != "cycles" or not hertz:
        raise UsageError("clock is a rate above zero, and is for a profile in cycles")
    return profile.in_time(hertz)


def _head(path: Path) -> bytes:
    try:
        if path.is_dir():
            return b""
        if path.stat().st_size > MAX_TRACE_BYTES:
            raise TraceError(
                f"{path.name} is over {MAX_TRACE_BYTES >> 30} GiB: trace fewer inferences"
            )
        with path.open("rb") as file:
            return file.read(8192)
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}") from error


def _read(registry: Registry, trace: TraceFile) -> Profile:
    name = trace.path.name
    try:
        profile = registry.read_trace(trace)
        if profile is not None:
            _check(profile)
            return profile
    except RecursionError:
        raise TraceError(f"{name} is nested too deeply to be a trace") from None
    except _DAMAGE as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise TraceError(f"{name} is damaged or cut short: {why[:200]}") from error
    if trace.path.is_dir():
        raise TraceError(f"{name} is a folder, and neither an NX capture nor Vela's output")
    if len(trace.head) < 16:
        raise TraceError(f"{name} is truncated or empty")
    raise TraceError(f"{name} is not a trace in a known format. Text has to be UTF-8.")


def _check(profile: Profile) -> None:
    names = [name for op in profile.ops for name in (op.op, op.layer or "", op.delegate or "")]
    if len(profile.by_id) < len(profile.ops) or not all(isinstance(n, str) for n in names):
        raise ValueError("its ops do not have names of their own")
    timed = [op.samples for op in profile.ops if op.samples]
    traced = [*timed, *filter(None, [profile.traced_total])]
    if len({samples.round_sizes for samples in traced}) > 1:
        raise ValueError("its ops were not all timed in the same inferences")
    others = (profile.total, profile.load_time, profile.first_inference, profile.peak_memory)
    for samples in (*traced, *filter(None, others)):
        values = np.append(samples.present, list((samples.stated or {}).values()))
        if not (len(samples.present) and ((values >= 0) & (values < 1e18)).all()):
            raise ValueError("it has a time that is missing, negative or endless")
    if timed and not any(samples.present.any() for samples in timed):
        raise TraceError("every time in the trace is zero: the tool had no clock to read")


def _outline(profile: Profile) -> object:
    return profile.runtime, profile.unit, profile.averaged, set(profile.by_id)
