"""The collectors of the metrics that extensions add."""

from __future__ import annotations

import contextlib
import importlib
import math
from typing import TYPE_CHECKING, Iterator

from .drivers import for_this_process
from .failures import in_words
from .protocol import Refusal

if TYPE_CHECKING:
    from .messages import ModelJob, WorkloadJob
    from .protocol import Collector


class Collectors:
    """Starts and stops all of one process's collectors around each run of timed iterations."""

    def __init__(self, job: WorkloadJob) -> None:
        #: By the name of a metric, its value in each run.
        self.values: dict[str, list[float]] = {}
        #: By the name of a metric, why this board does not have it.
        self.unmeasured: dict[str, str] = {}
        self._collectors: dict[str, Collector] = {}
        for name, module_name in job["collectors"].items():
            with _blaming(name):
                try:
                    module = importlib.import_module(f"{__package__}.{module_name}")
                    self._collectors[name] = module.Collector(for_this_process(_job_of(job)))
                except Refusal as refusal:
                    self.unmeasured[name] = str(refusal)

    def start(self) -> None:
        for name, collector in self._collectors.items():
            with _blaming(name):
                collector.start()

    def stop(self, iterations: int) -> None:
        for name, collector in self._collectors.items():
            with _blaming(name):
                value = float(collector.stop(iterations))
                if not 0 <= value < math.inf:
                    raise ValueError(f"stop() must return a number that is at least 0, not {value}")
            self.values.setdefault(name, []).append(value)


def _job_of(workload: WorkloadJob) -> ModelJob:
    """Return the first model's job. A script that has no models stands in for one."""
    if workload["models"]:
        return workload["models"][0]
    return {
        "name": None,
        "driver": "",
        "model": workload["script"] or "",
        "folder": workload["folder"],
        "files": [],
        "samples": [],
        "shapes": {},
        "method": None,
        "threads": 1,
        "delegate": None,
        "delegate_options": {},
        "custom_ops": [],
        "options": {},
        "own": {},
        "generation": None,
        "scratch": workload["scratch"],
    }


@contextlib.contextmanager
def _blaming(metric: str) -> Iterator[None]:
    """Keep a collector's error from being taken for the runtime's or the model's."""
    try:
        yield
    except Exception as error:
        raise Refusal(f"the collector of {metric} failed: {in_words(error)}") from error
