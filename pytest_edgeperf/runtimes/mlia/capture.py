"""Has MLIA analyse a capture of a neural accelerator.

A capture is a folder with a pipeline for each segment of the model. A pipeline has a dispatch for
each inference.
"""

import json
import tempfile
from pathlib import Path

from pytest_edgeperf.extend import (
    Profile,
    TraceError,
    TraceFile,
    after_warmup,
    find_tool,
    join_rounds,
    run_tool,
)
from pytest_edgeperf.formats.limits import held_in_memory
from pytest_edgeperf.runtimes.mlia.reader import read_output

_TIMEOUT_SECONDS = 600
_INSTALL_ADVICE = (
    "Install mlia and mlia-neural-technology, and pass runner= if they are not on the path."
)


def is_capture(path: Path) -> bool:
    """Return whether `path` is the folder of a capture, or of one dispatch in it."""
    return (path / "capture.json").is_file() or (path / "dispatch.json").is_file()


def analyse_capture(trace: TraceFile) -> Profile:
    """Run MLIA on each inference after the warm-up, and return those as a profile's rounds."""
    dispatches = _dispatches(trace.path.resolve())
    mlia = find_tool(trace.runner or "mlia", _INSTALL_ADVICE)
    rounds = []
    with tempfile.TemporaryDirectory(prefix="edgeperf-") as scratch:
        folder = Path(scratch)
        command = [mlia, "check"]
        if trace.model:
            trace.model.save_in(folder)
            command.append(str(folder / trace.model.name))
        command += ["-t", "neural-technology", "--performance", "--json"]

        kept = after_warmup(len(dispatches), trace.warmup, trace.path.name)
        for dispatch in dispatches[kept]:
            argv = [*command, "--profiling-data", str(dispatch)]
            argv += ["--noninteractive", "--output-dir", scratch]
            output = run_tool("mlia", argv, folder, _TIMEOUT_SECONDS, env={})
            rounds.append(read_output(output, f"MLIA's output for {dispatch.name}"))
    return join_rounds(rounds)


def _dispatches(root: Path) -> list[Path]:
    """Return the folder of one dispatch for each inference.

    They are those of the first segment. Given one of them, MLIA finds those of the other segments.
    """
    if (root / "dispatch.json").is_file():
        return [root]
    capture = json.loads(held_in_memory(root / "capture.json").read_bytes())
    if capture["status"] != "complete":
        raise TraceError(f"the capture {root.name} is {capture['status']}: {capture.get('error')}")
    files = sorted(root.glob("pipeline_*/session_*/dispatch_*/dispatch.json"))
    if not files:
        raise TraceError(f"the capture {root.name} holds no dispatch")
    dispatches = [file.parent for file in files]
    first_pipeline = _pipeline_of(dispatches[0])
    return [dispatch for dispatch in dispatches if _pipeline_of(dispatch) == first_pipeline]


def _pipeline_of(dispatch: Path) -> Path:
    session = dispatch.parent
    return session.parent
