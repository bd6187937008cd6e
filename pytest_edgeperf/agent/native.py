"""A native call profile of the inference alone, sampled by gperftools."""

from __future__ import annotations

import ctypes
import os
import time
from typing import TYPE_CHECKING

from .protocol import Refusal
from .stacks import count_stacks
from .workloads import workload_for

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import CallStacks, WorkloadTask

_CPU_SECONDS = 2.0
_LIBRARY = "libprofiler.so.0"
_WARMUP = 2
# The clock is read once in this many cycles of inputs.
_CYCLES_AT_ONCE = 4


def main(task: WorkloadTask, replies: Channel) -> None:
    job = task["workload"]
    workload = workload_for(job)
    os.environ.setdefault("CPUPROFILE_FREQUENCY", "1000")
    profiler = _load_profiler(job["models"][0]["files"])
    workload.load(traced=False)
    workload.run(1 + (job["warmup"] or _WARMUP))

    path = job["scratch"] + ".prof"
    if not profiler.ProfilerStart(os.fsencode(path)):
        raise Refusal("gperftools would not start")
    deadline = time.process_time() + _CPU_SECONDS
    while time.process_time() < deadline:
        workload.run(_CYCLES_AT_ONCE * workload.cycle)
    profiler.ProfilerStop()

    with open(path, "rb") as file:
        facts: CallStacks = {"stacks": count_stacks(file.read())}
    os.remove(path)
    if not facts["stacks"]:
        raise Refusal("gperftools took no samples")
    replies.send(facts)


def _load_profiler(deployed_files: list[str]) -> ctypes.CDLL:
    """Load the gperftools that came with the model's files, or else the board's own."""
    deployed = [path for path in deployed_files if os.path.basename(path).startswith("libprofiler")]
    try:
        return ctypes.CDLL(deployed[0] if deployed else _LIBRARY)
    except OSError as error:
        raise Refusal(
            f"native=True needs gperftools on the board ({error}): install it there "
            f"(libgoogle-perftools4 in Debian), or pass {_LIBRARY} in files="
        ) from error
