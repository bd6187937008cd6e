"""Arm's MLIA: its JSON, and the captures of neural accelerators (NX) that it analyses."""

import json
import re
import tempfile
from pathlib import Path

from pytest_edgeperf.extend import (
    Profile,
    TraceError,
    TraceFile,
    after_warmup,
    find_tool,
    hookimpl,
    join_rounds,
    run_tool,
)
from pytest_edgeperf.formats.limits import held_in_memory
from pytest_edgeperf.formats.text import failed_run
from pytest_edgeperf.runtimes.mlia.reader import read_output

_TIMEOUT = 600
_ADVICE = "Install mlia and mlia-neural-technology, and pass runner= if they are not on the path."


@hookimpl
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    name = trace.path.name
    if (trace.path / "capture.json").is_file() or (trace.path / "dispatch.json").is_file():
        trace.takes("an NX capture", "model", "warmup", "runner")
        return _analyse(trace)
    if re.search(r'"name":\s*"mlia"|"cli_arguments":\s*\[\s*"(.*/)?mlia"', trace.text):
        trace.takes("MLIA's output")
        return read_output(trace.text, name)
    if "mlia" in trace.text and (at := trace.text.rfind("ConfigurationError: ")) >= 0:
        raise failed_run(name, trace.text[at:].splitlines())
    return None


def _dispatches(root: Path) -> list[Path]:
    """Each is one inference. Given one of the first segment, MLIA finds those of the others."""
    if (root / "dispatch.json").is_file():
        return [root]
    capture = json.loads(held_in_memory(root / "capture.json").read_bytes())
    if capture["status"] != "complete":
        raise TraceError(f"the capture {root.name} is {capture['status']}: {capture.get('error')}")
    found = sorted(root.glob("pipeline_*/session_*/dispatch_*/dispatch.json"))
    if not found:
        raise TraceError(f"the capture {root.name} holds no dispatch")
    return [file.parent for file in found if file.parents[2] == found[0].parents[2]]


def _analyse(trace: TraceFile) -> Profile:
    dispatches = _dispatches(trace.path.resolve())
    mlia, rounds = find_tool(trace.runner or "mlia", _ADVICE), []
    with tempfile.TemporaryDirectory(prefix="edgeperf-") as scratch:
        if trace.model:
            trace.model.save_in(Path(scratch))
        model = [str(Path(scratch, trace.model.name))] if trace.model else []
        for dispatch in dispatches[after_warmup(len(dispatches), trace.warmup, trace.path.name)]:
            argv = [mlia, "check", *model, "-t", "neural-technology", "--performance", "--json"]
            argv += ["--profiling-data", str(dispatch), "--noninteractive", "--output-dir", scratch]
            text = run_tool("mlia", argv, Path(scratch), _TIMEOUT, {})
            rounds.append(read_output(text, f"MLIA's output for {dispatch.name}"))
    return join_rounds(rounds)
