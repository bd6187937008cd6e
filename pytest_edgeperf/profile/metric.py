"""What a metric is, and the ones that are built in."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from pytest_edgeperf.errors import CheckFailed, UsageError
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Floats

Direction = Literal["lower", "higher"]
Summary = Literal["median", "mean", "max"]
#: When a metric is measured. A comparison that judges it arranges for that to happen.
Moment = Literal["inferences", "process start", "cold start", "sustained run", "timeline", "test"]

_TITLES = {"sustained": "sustained total", "cpu_time": "CPU time"}


@dataclass(frozen=True)
class Metric:
    """A figure of the whole model, which takes budgets and is compared, stored and reported.

    Two metrics are equal if their names are.

    Args:
        name: A Python name, by which tests, baselines and reports know it.
        unit: That of its values, such as "mJ". None is the unit of the profile's own times.
        better: Whether "lower" or "higher" values are better.
        resolution: The smallest difference that means anything. A smaller one fails no test.
        tolerance: A change, such as "10%", that fails every comparison which does not name it.
        floor: The least difference, in its unit, that fails by that default tolerance.
        collector: A Python file that defines `Collector`, which measures it on the board.
        summary: Whether a round's values count by their "median", their "mean" or their "max".
        exact: Whether the same model always gives the same value.
        steady: Whether it hardly depends on how busy or hot the board is.
        measured_in: What has to run for it to be measured.
        phase: The phase from whose time it follows.
        by_difference: Whether it may be zero or less, so that it is compared without ratios.
        pooled: Whether it is one figure for the inferences of all rounds together.
        needs: The argument without which it is not measured, as a test would write it.
    """

    name: str
    unit: str | None = field(compare=False)
    better: Direction = field(default="lower", compare=False, kw_only=True)
    resolution: float = field(default=0.0, compare=False, kw_only=True)
    tolerance: str | None = field(default=None, compare=False, kw_only=True)
    floor: float = field(default=0.0, compare=False, kw_only=True)
    collector: Path | None = field(default=None, compare=False, kw_only=True)
    summary: Summary = field(default="median", compare=False, kw_only=True)
    exact: bool = field(default=False, compare=False, kw_only=True)
    steady: bool = field(default=False, compare=False, kw_only=True)
    measured_in: Moment = field(default="inferences", compare=False, kw_only=True)
    phase: str | None = field(default=None, compare=False, kw_only=True)
    by_difference: bool = field(default=False, compare=False, kw_only=True)
    pooled: bool = field(default=False, compare=False, kw_only=True)
    needs: str | None = field(default=None, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise UsageError(f"the metric {self.name!r} is refused: {fault}")

    @property
    def title(self) -> str:
        return metric_title(self.name)

    @property
    def is_score(self) -> bool:
        """Whether a test worked it out, and recorded it."""
        return self.measured_in == "test"

    @property
    def default_limit(self) -> float | None:
        """The default tolerance as a fraction."""
        if self.tolerance is None:
            return None
        return Quantity.parse(self.tolerance, "%").value / 100

    def sum_up(self, values: Floats) -> float:
        """Reduce the values of one round to the one figure that comparisons use."""
        if self.summary == "max":
            return float(np.max(values))
        if self.summary == "mean":
            return float(np.mean(values))
        return float(np.median(values))

    def _fault(self) -> str | None:
        if not (isinstance(self.name, str) and self.name.isidentifier() and self.name.isascii()):
            return 'its name must be a Python name, such as "energy"'
        if self.unit is not None and not _is_unit(self.unit):
            return f'its unit must be a word, such as "mJ", not {self.unit!r}'
        if self.better not in get_args(Direction):
            return f'better must be "lower" or "higher", not {self.better!r}'
        if self.summary not in get_args(Summary):
            return f'summary must be "median", "mean" or "max", not {self.summary!r}'
        for title, amount in (("resolution", self.resolution), ("floor", self.floor)):
            if not (isinstance(amount, int | float) and 0 <= amount < math.inf):
                return f"its {title} must be a number in its own unit, not {amount!r}"
        try:
            limit = self.default_limit
        except CheckFailed as error:
            return f"its tolerance {error}"
        if limit == 0 and not self.exact:
            return "a tolerance of 0% can never be ruled out, unless the metric is exact"
        return None


def _is_unit(unit: object) -> bool:
    """Tell whether a limit could be written in it."""
    if not (isinstance(unit, str) and unit.isprintable()):
        return False
    try:
        return Quantity.parse(f"1 {unit}", unit).value == 1
    except CheckFailed:
        return False


def metric_title(name: str) -> str:
    """Return a metric's name as it reads in a sentence."""
    return _TITLES.get(name, name.replace("_", " "))


def metric_heading(name: str) -> str:
    """Return a metric's name as it reads at the start of a sentence or in a heading."""
    title = metric_title(name)
    return title[:1].upper() + title[1:]


def significant(value: float) -> float:
    """Drop the noise of floating point, at any scale. Twelve digits hold a size to the byte."""
    return float(f"{value:.12g}")


_TIME_RESOLUTION = 0.01

TOTAL = Metric("total", None)
LOAD_TIME = Metric(
    "load_time",
    None,
    resolution=_TIME_RESOLUTION,
    tolerance="50%",
    floor=25_000,
    measured_in="process start",
)
FIRST_INFERENCE = Metric(
    "first_inference", None, resolution=_TIME_RESOLUTION, measured_in="process start"
)
PEAK_MEMORY = Metric(
    "peak_memory", "bytes", tolerance="50%", floor=20e6, steady=True, measured_in="process start"
)
MODEL_SIZE = Metric("model_size", "bytes", exact=True)
TIME_TO_FIRST_TOKEN = Metric("time_to_first_token", None, phase="prefill")
PREFILL_RATE = Metric("prefill_rate", "tokens/s", better="higher", phase="prefill")
DECODE_RATE = Metric("decode_rate", "tokens/s", better="higher", phase="decode")
#: The total in the last fifth of a sustained run.
SUSTAINED = Metric("sustained", None, resolution=_TIME_RESOLUTION, measured_in="sustained run")
CPU_TIME = Metric("cpu_time", None, resolution=_TIME_RESOLUTION)
#: In a tight loop, more threads rightly trade CPU time for latency. At a pace it is just burnt.
PACED_CPU_TIME = replace(CPU_TIME, tolerance="50%", floor=500)
_A_RATE = 'rate="30/s"'
MISSED_DEADLINES = Metric(
    "missed_deadlines", "%", resolution=1, by_difference=True, pooled=True, needs=_A_RATE
)
ACHIEVED_RATE = Metric("achieved_rate", "Hz", better="higher", pooled=True, needs=_A_RATE)
COLD_START = Metric(
    "cold_start",
    None,
    resolution=_TIME_RESOLUTION,
    tolerance="10%",
    floor=50_000,
    measured_in="cold start",
    needs="cold=True",
)
#: For each inference. It is zero unless memory is still growing as the run ends.
MEMORY_GROWTH = Metric(
    "memory_growth", "bytes", measured_in="timeline", by_difference=True, needs='duration="30 s"'
)

#: By name, in the order in which reports list them. The total is not among them.
BUILT_IN_METRICS = {
    metric.name: metric
    for metric in (
        LOAD_TIME,
        FIRST_INFERENCE,
        PEAK_MEMORY,
        MODEL_SIZE,
        TIME_TO_FIRST_TOKEN,
        PREFILL_RATE,
        DECODE_RATE,
        SUSTAINED,
        CPU_TIME,
        MISSED_DEADLINES,
        ACHIEVED_RATE,
        COLD_START,
        MEMORY_GROWTH,
    )
}


def report_order(name: str) -> tuple[int, str]:
    """Sort the built-in metrics first, and then the others by name."""
    built_in = list(BUILT_IN_METRICS)
    return built_in.index(name) if name in built_in else len(built_in), name
