"""One inference for each set of inputs, for what the model returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .inference import Inference
from .workloads import packed, workload_for

if TYPE_CHECKING:
    from .protocol import Job, Replies


def main(job: Job, replies: Replies) -> None:
    """Replies for each set with its outputs, and before those its inputs if they are asked for."""
    model = workload_for(job)
    model.load(traced=False)
    for index, iterate in enumerate(model.calls(model.cycle)):
        outputs = model.outputs(iterate())
        inputs = model.sets[index] if job["with_inputs"] and isinstance(model, Inference) else []
        replies.send({"inputs": len(inputs)}, list(map(packed, [*inputs, *outputs])))
