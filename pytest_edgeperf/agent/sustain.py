"""One long process. However long it runs, it keeps a bounded number of its times."""

from __future__ import annotations

import gc
import random
import sys
import time
from typing import TYPE_CHECKING, Any

from .measure import traced
from .tasks import peak_memory, read_health
from .workloads import workload_for

if TYPE_CHECKING:
    from .protocol import Job, Replies

_WINDOWS, _SHORTEST_WINDOW = 100, 0.2
_KEPT, _KEPT_OF_WINDOW = 10_000, 301
_LAST_PART = 0.2


def main(job: Job, replies: Replies) -> None:
    model = workload_for(job)
    load_time = model.load(traced=False)
    first, outputs = model.first(keep_outputs=True)
    warmup = model.warm_up(first)[0]
    duration, start = job["duration"], time.monotonic()
    whole, last = Times(_KEPT), Times(_KEPT)
    phases: dict[str, Times] = {}
    window, windows, length = Times(_KEPT_OF_WINDOW), [], max(duration / _WINDOWS, _SHORTEST_WINDOW)
    closes = length
    for iterate in model.calls(sys.maxsize):
        begun = time.perf_counter_ns()
        iterate()
        took, now = (time.perf_counter_ns() - begun) / 1000, time.monotonic() - start
        for times in (whole, window, last)[: 3 if now > (1 - _LAST_PART) * duration else 2]:
            times.add(took)
        for name, own in model.phases.pop().items() if model.phases else ():
            phases[name] = phases.get(name) or Times(_KEPT)
            phases[name].add(own)
        if now >= min(closes, duration):
            median = sorted(window.kept)[len(window.kept) // 2]
            windows.append(
                {"seconds": now, "n": window.count, "median": median, "max": window.most}
            )
            read_health(job)
            if now >= duration:
                break
            gc.collect()
            window, closes = Times(_KEPT_OF_WINDOW), (now // length + 1) * length
    kept = {"total": whole, "sustained": last}
    facts = {
        "load_time": [load_time],
        "first_inference": [first],
        "peak_memory": [peak_memory()],
        **{name: times.kept for name, times in kept.items()},
        "of_all": {name: times.statistics() for name, times in kept.items()},
        "phases": {name: times.kept for name, times in phases.items()},
        "phases_of_all": {name: times.statistics() for name, times in phases.items()},
        "windows": windows,
    }
    count = job["iterations"] or min(model.most_traced, model.iterations(windows[-1]["median"]))
    more, trace = traced(model, job, warmup, count)
    replies.send(dict(facts, **more, software=model.software()), [trace, *outputs])


class Times:
    """All of them up to a number, and past that an even sample."""

    def __init__(self, room: int) -> None:
        self.kept: list[float] = []
        self.count, self.most = 0, 0.0
        self._room, self._sum, self._least = room, 0.0, float("inf")
        self._random = random.Random(0).random

    def add(self, us: float) -> None:
        self.count += 1
        self._sum += us
        self._least, self.most = min(self._least, us), max(self.most, us)
        if self.count <= self._room:
            self.kept.append(us)
        elif (place := int(self._random() * self.count)) < self._room:
            self.kept[place] = us

    def statistics(self) -> dict[str, Any]:
        return {
            "n": self.count,
            "mean": self._sum / self.count,
            "min": self._least,
            "max": self.most,
        }
