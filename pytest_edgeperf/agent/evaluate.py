"""One inference for each set of inputs, for what the model returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .tasks import driver_for
from .workloads import Inference, packed

if TYPE_CHECKING:
    from .protocol import Job, Replies


def main(job: Job, replies: Replies) -> None:
    """Replies for each set with its outputs, and before those its inputs if they are asked for."""
    model = Inference(driver_for(job), job)
    model.load(traced=False)
    for arrays in model.sets:
        outputs = model.session.outputs(model.session.bind(arrays)())
        inputs = arrays if job["with_inputs"] else []
        replies.send({"inputs": len(inputs)}, list(map(packed, [*inputs, *outputs])))
