"""The times of nodes on a GPU. A node's own event times only the queueing of its work."""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Event = dict[str, Any]
QUEUEING = tuple(f"{name}ExecutionProvider" for name in ("CUDA", "WebGpu", "ROCM", "Js"))
KERNEL_TIME = "_kernel_time"


@dataclass(frozen=True)
class Work:
    microseconds: float
    kernels: tuple[str, ...]


def device_work(events: Sequence[Event], runs: Sequence[Event]) -> list[dict[str, Work]] | None:
    """For each run, by the name of a node's event. None if the profile does not tell."""
    found: list[dict[str, list[tuple[str, float]]]] = [defaultdict(list) for _ in runs]
    starts, node = [run["ts"] for run in runs], None
    for event in events:
        if event.get("cat") == "Node" and event["name"].endswith(KERNEL_TIME):
            node = event
        elif event.get("cat") == "Kernel" and node:
            # CUDA's come straight after their node, and newer releases also name it.
            owner = event.get("args", {}).get("parent_name", node["name"])
            if run := bisect.bisect(starts, node["ts"] if owner == node["name"] else event["ts"]):
                found[run - 1][owner].append((event["name"].partition("<")[0], event["dur"]))
    # WebGPU's are on another clock, so only their order tells their run.
    shaders = [event for event in events if event.get("cat") == "Api" and "&" in event["name"]]
    each, names = len(shaders) // len(runs), [event["name"] for event in shaders]
    if names == names[:each] * len(runs):
        for index, event in enumerate(shaders):
            parts = event["name"].rsplit("&", 2)
            found[index // each][parts[0] + KERNEL_TIME].append((parts[-1], event["dur"]))
    if not all(found):
        return None
    return [
        {
            name: Work(sum(us for _, us in own), tuple(dict.fromkeys(kernel for kernel, _ in own)))
            for name, own in run.items()
        }
        for run in found
    ]
