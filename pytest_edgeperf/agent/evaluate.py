"""One iteration for each set of inputs, for what the model returns."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

from .inputs import as_npy
from .workloads import workload_for

if TYPE_CHECKING:
    from .channel import Channel
    from .messages import EvaluateTask, Evaluation


def main(task: EvaluateTask, replies: Channel) -> None:
    """Reply for each set with its outputs, and before those its inputs if they are asked for."""
    workload = workload_for(task["workload"])
    workload.load(traced=False)
    # Nothing is timed here, and a thousand samples may leave much garbage.
    gc.enable()
    for index, iterate in enumerate(workload.calls(workload.cycle)):
        outputs = workload.outputs(iterate())
        inputs = workload.input_arrays(index) if task["with_inputs"] else []
        facts: Evaluation = {"input_count": len(inputs)}
        replies.send(facts, [as_npy(array) for array in (*inputs, *outputs)])
