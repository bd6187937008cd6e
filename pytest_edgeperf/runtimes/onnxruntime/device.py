"""The times of nodes on a GPU. A node's own event times only the queueing of its work."""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_edgeperf.runtimes.onnxruntime.events import KERNEL_TIME, Event

#: The providers that queue each node's work on a GPU, and do not wait for it.
QUEUEING_PROVIDERS = (
    "CUDAExecutionProvider",
    "WebGpuExecutionProvider",
    "ROCMExecutionProvider",
    "JsExecutionProvider",
)


@dataclass
class Work:
    """What the GPU did for one node in one inference."""

    microseconds: float = 0
    #: The names of its kernels, once each, in the order of their first call.
    kernels: list[str] = field(default_factory=list)

    def add(self, kernel: str, microseconds: float) -> None:
        self.microseconds += microseconds
        if kernel not in self.kernels:
            self.kernels.append(kernel)


#: The work of one inference, by the name of each node's event.
RunWork = dict[str, Work]


def device_work(events: Sequence[Event], runs: Sequence[Event]) -> list[RunWork] | None:
    """Return the GPU's work in each run, or None unless the profile tells it for all of them."""
    work: list[defaultdict[str, Work]] = [defaultdict(Work) for _ in runs]
    _add_cuda_kernels(work, events, runs)
    _add_webgpu_shaders(work, events)
    if not all(work):
        return None
    return [dict(run_work) for run_work in work]


def _add_cuda_kernels(
    work: Sequence[defaultdict[str, Work]], events: Sequence[Event], runs: Sequence[Event]
) -> None:
    """Give each kernel to its node, whose event it follows. Newer releases also name that node."""
    run_starts = [run["ts"] for run in runs]
    last_node = None
    for event in events:
        category = event.get("cat")
        if category == "Node" and event["name"].endswith(KERNEL_TIME):
            last_node = event
        elif category == "Kernel" and last_node:
            owner = event.get("args", {}).get("parent_name", last_node["name"])
            start = last_node["ts"] if owner == last_node["name"] else event["ts"]
            run_index = bisect.bisect(run_starts, start) - 1
            if run_index >= 0:
                without_template_arguments = event["name"].partition("<")[0]
                work[run_index][owner].add(without_template_arguments, event["dur"])


def _add_webgpu_shaders(work: Sequence[defaultdict[str, Work]], events: Sequence[Event]) -> None:
    """Give each shader to the node that its event names, as in "node&op&shader".

    Shaders are timed on another clock, so only their order tells their run. That takes the same
    shaders in every run: otherwise, none is added.
    """
    shaders = [event for event in events if event.get("cat") == "Api" and "&" in event["name"]]
    names = [shader["name"] for shader in shaders]
    shaders_per_run = len(shaders) // len(work)
    if names != names[:shaders_per_run] * len(work):
        return
    for index, shader in enumerate(shaders):
        node, *_, program = shader["name"].rsplit("&", 2)
        work[index // shaders_per_run][node + KERNEL_TIME].add(program, shader["dur"])
