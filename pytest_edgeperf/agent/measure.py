"""Rounds: each is a process that loads, warms up and times the model, then does so with tracing."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from . import forking
from .software import identify
from .tasks import driver_for, end, failure, peak_memory, read_health
from .workloads import SLOW, Inference, within

if TYPE_CHECKING:
    from .protocol import Driver, Job, Replies, Reply

_ITERATIONS = (5, 30, 500_000)
_SLOW_ITERATIONS = 2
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
    driver = driver_for(job)
    facts, blobs = perform(driver, job)
    return dict(facts, software=identify(driver, job) if job["first"] else {}), blobs


def perform(driver: Driver, job: Job) -> Reply:
    model = Inference(driver, job)
    load_time = model.load(traced=False)
    first, outputs = model.first(keep_outputs=job["first"])
    warmup, each = model.warm_up(first)
    iterations = job["iterations"] or model.whole_cycles(
        _SLOW_ITERATIONS if each > SLOW else within(_ITERATIONS, each)
    )
    total = model.run(iterations)
    peak = peak_memory()
    model.load(traced=True)
    # By default, little is left to warm up in a process that has just run the model.
    model.run(1 + (min(warmup, model.cycle) if job["warmup"] is None else warmup))
    model.session.start_trace()
    facts = {
        "load_time": [load_time],
        "first_inference": [first],
        "peak_memory": [peak],
        "total": total,
        "traced_total": model.run(iterations),
        "inputs": model.inputs,
    }
    return facts, [model.session.take_trace(), *outputs]
