"""Reading a trace outside pytest."""

from pathlib import Path
from typing import Any

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.contract.loading import Traces, load_traces
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.defaults import LOCAL
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.request.kinds import PathLike


def read_trace(
    trace: Traces,
    *,
    name: str | None = None,
    model: PathLike | None = None,
    method: str | None = None,
    warmup: int = 0,
    unit: str | None = None,
    clock: str | None = None,
    runner: PathLike | None = None,
    **added: Any,
) -> Measurement:
    """Read a trace that was captured elsewhere. In a test, call `edgeperf.load()` instead.

    Args:
        trace: A file or a folder, or a list of them as the rounds of one profile.
        name: A name for the profile.
        model: The model that was traced, which gives the ops their layers.
        method: The method or signature to read, where a trace has several.
        warmup: How many inferences to leave out first.
        unit: "cycles", if the trace's ticks are cycles.
        clock: A rate such as "400 MHz", which turns cycles or ticks into time.
        runner: A tool on the host that can analyse the trace.
        **added: The arguments that a runtime adds for its traces.
    """
    given = {
        "model": model,
        "method": method,
        "warmup": warmup,
        "unit": unit,
        "clock": clock,
        "runner": runner,
        **added,
    }
    profile = load_traces(Registry(), Path(), trace, given)
    return Measurement(Checks(Candidate(profile), LOCAL, name=name))
