"""Rounds: each is a process that loads, warms up and times the model, then does so with tracing."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from . import forking
from .tasks import end, failure, peak_memory, read_health
from .workloads import Workload, workload_for

if TYPE_CHECKING:
    from .protocol import Job, Replies, Reply

_DONE = 99


def main(job: Job, replies: Replies) -> None:
    """Replies once for each round, or for one alone where processes cannot be forked."""
    pages = forking.own_pages() if job["rounds"] > 1 else None
    if pages is None:
        replies.send(*_round(job))
        return

    def forked(first: bool) -> int:
        try:
            imported = pages.take_up()
            facts, blobs = _round(dict(job, first=first))
        except Exception as error:
            replies.send(failure(error))
            return 0
        replies.send(dict(facts, peak_memory=[max(imported, *facts["peak_memory"])]), blobs)
        return _DONE

    for index in range(job["rounds"]):
        if index:
            read_health(job)
        status = forking.wait(forking.start(functools.partial(forked, job["first"] and not index)))
        if status != _DONE:
            end(status)


def _round(job: Job) -> Reply:
    model = workload_for(job)
    facts, blobs = perform(model, job)
    return dict(facts, software=model.software() if job["first"] else {}), blobs


def perform(model: Workload, job: Job) -> Reply:
    load_time = model.load(traced=False)
    first, outputs = model.first(keep_outputs=job["first"])
    warmup, each = model.warm_up(first)
    iterations = job["iterations"] or model.iterations(each)
    facts = {
        "load_time": [load_time],
        "first_inference": [first],
        "total": model.run(iterations),
        "phases": model.take_phases(),
        "peak_memory": [peak_memory()],
    }
    more, trace = traced(model, job, warmup, min(iterations, model.most_traced))
    return dict(facts, **more), [trace, *outputs]


def traced(model: Workload, job: Job, warmup: int, count: int) -> tuple[dict[str, Any], bytes]:
    model.load(traced=True)
    # By default, little is left to warm up in a process that has just run the model.
    model.run(1 + (min(warmup, model.cycle) if job["warmup"] is None else warmup))
    model.start_trace()
    facts = {"traced_total": model.run(count), "traced_phases": model.take_phases()}
    return dict(facts, inputs=model.inputs), model.take_trace()
