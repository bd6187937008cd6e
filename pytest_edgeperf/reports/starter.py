"""The first test for a model, with budgets from its measured times."""

import glob
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_edgeperf.errors import CheckFailed
from pytest_edgeperf.profile.metric import (
    BUILT_IN_METRICS,
    COLD_START,
    CPU_TIME,
    LOAD_TIME,
    MODEL_SIZE,
    PEAK_MEMORY,
    Metric,
)
from pytest_edgeperf.profile.op import DELEGATE_CALL, OPERATOR_CALL
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.selector import Selector
from pytest_edgeperf.profile.subjects import Query
from pytest_edgeperf.reports.blocks import kinds_of_block

# A few seconds of rounds cannot show how far a board drifts in a day.
_LEAST_MARGIN = 0.5
#: A budget with more room than this would hold nothing.
MOST_MARGIN = 1.0
# For figures that are the same in every run, such as a compiler's estimates.
_EXACT_MARGIN = 0.05
_BLOCKS_WITH_BUDGETS = 3
# More are tried than are needed, as a block's time cannot always be selected.
_BLOCKS_TRIED = 9
# In characters. A longer list gets a line for each item.
_LONGEST_INLINE_LIST = 47
#: The tolerances that a first test is written with, for those of the metrics that were measured.
_SUGGESTED_TOLERANCES = {PEAK_MEMORY: "10%", LOAD_TIME: "20%", MODEL_SIZE: "5%"}


@dataclass(frozen=True, repr=False)
class Variable:
    """A value that the test reads from the environment."""

    name: str
    #: What comes before it in its word, such as "--token=".
    start: str = ""

    def __repr__(self) -> str:
        value = f"os.environ[{_literal(self.name)}]"
        return f"{_literal(self.start)} + {value}" if self.start else value


def starter(
    name: str, model: str, arguments: Mapping[str, Any], profile: Profile, board: str
) -> str:
    """Return the source of a test file.

    Args:
        name: That of the test function.
        model: The model, as the test is to name it.
        arguments: Those of the call that profiles it. One may hold a `Variable` in place of a text.
        profile: What was measured with them.
        board: The name of the board that the budgets are for.
    """
    method = "generate" if "new_tokens" in arguments else "profile"
    keywords = [f"{key}={_literal(value)}" for key, value in arguments.items() if key != "beside"]
    if "beside" in arguments:
        profiles = [f"edgeperf.profile({_literal(path)})" for path in arguments["beside"]]
        keywords.append(f"beside=[{', '.join(profiles)}]")
    call_arguments = ", ".join([_literal(model), *keywords])
    lines = []
    if any("os.environ[" in keyword for keyword in keywords):
        lines += ["import os", "", ""]
    lines += [
        f"def {name}(edgeperf):",
        f"    profile = edgeperf.{method}({call_arguments})",
        "",
        "    # Each budget is the measured median, plus a margin for the board's noise.",
        "    with profile.checks():",
    ]
    checks = [
        *_Budgets(profile, board).lines(),
        *_delegation_check(profile),
        *_regression_check(profile),
    ]
    for check in checks:
        lines.append(f"        {check}")
    return "\n".join(lines) + "\n"


def margin(samples: Samples) -> float:
    """Return the room that a budget needs, as a fraction of the median.

    It is twice the range of the rounds' medians, or the least margin if that is more.
    """
    medians = [np.nanmedian(times) for times in samples.rounds if not np.isnan(times).all()]
    median = samples.statistic("median") or 1
    return max(_LEAST_MARGIN, 2 * float(np.ptp(medians)) / median)


class _Budgets:
    """Writes the test's budgets, each under a comment that says how it came about."""

    def __init__(self, profile: Profile, board: str) -> None:
        assert profile.total
        self._profile = profile
        self._board = board
        self._total = profile.total
        # No part of the model is taken to be steadier than the whole.
        self._least_margin = margin(profile.total)

    def lines(self) -> Iterator[str]:
        yield from self._of_phases()
        if not self._profile.phases:
            yield from self._of_total()
        yield from self._of_pace_and_start()
        yield from self._of_partitions()
        for pattern, samples in _costliest_blocks(self._profile).items():
            yield from self._time_budget(f"select(layer={_literal(pattern)})", samples)

    def _of_phases(self) -> Iterator[str]:
        """Yield the budgets of the metrics that follow from a generation's phases."""
        for metric in BUILT_IN_METRICS.values():
            samples = self._profile.samples_of(metric)
            if metric.phase is None or samples is None:
                continue
            if metric.better == "higher":
                yield from self._rate_budget(metric, samples)
            else:
                yield from self._time_budget(metric.name, samples)

    def _of_pace_and_start(self) -> Iterator[str]:
        if self._profile.rate:
            yield from self._time_budget(CPU_TIME.name, self._profile.metrics[CPU_TIME])
        if cold_start := self._profile.samples_of(COLD_START):
            yield from self._time_budget(COLD_START.name, cold_start)

    def _of_total(self) -> list[str]:
        if self._profile.left_out:
            return self._time_budget("total", self._total, "partial=True")
        return self._time_budget("total", self._total)

    def _of_partitions(self) -> list[str]:
        samples = _time_of(self._profile, Selector(kind=(DELEGATE_CALL,)))
        if samples is None:
            return []
        count = sum(op.kind == DELEGATE_CALL for op in self._profile.children[None])
        return self._time_budget(f'select("{DELEGATE_CALL}")', samples, f"max_count={count}")

    def _time_budget(self, subject: str, samples: Samples, *more_arguments: str) -> list[str]:
        if self._profile.exact:
            room = _EXACT_MARGIN
        else:
            room = min(max(self._least_margin, margin(samples)), MOST_MARGIN)
        measured = Quantity(samples.statistic("median"), self._profile.unit)
        limit = Quantity(_round_up(measured.value * (1 + room)), measured.unit)
        statistic = "median" if samples.stated is None else "mean"
        arguments = ", ".join([f"{statistic}={self._for_this_board(limit)}", *more_arguments])
        return [f"# {measured}, plus {room:.0%}", f"profile.{subject}.assert_budget({arguments})"]

    def _rate_budget(self, metric: Metric, samples: Samples) -> list[str]:
        room = min(self._least_margin, MOST_MARGIN)
        measured = Quantity(samples.statistic("median"), metric.unit or self._profile.unit)
        to_two_digits = float(f"{measured.value / (1 + room):.2g}")
        limit = Quantity(to_two_digits, measured.unit)
        return [
            f"# {measured}, with {room:.0%} more time for each token",
            f"profile.{metric.name}.assert_budget(at_least={self._for_this_board(limit)})",
        ]

    def _for_this_board(self, limit: Quantity) -> str:
        return _literal({glob.escape(self._board): str(limit)})


def _delegation_check(profile: Profile) -> list[str]:
    """Return the lines that let no more kinds of op run on the CPU, if the model is delegated."""
    cpu_ops = [op for op in profile.ops if op.kind == OPERATOR_CALL]
    if len(cpu_ops) == len(profile.ops):
        return []
    if profile.left_out and not cpu_ops:
        # Something ran on the CPU, but the profile does not say what.
        return []
    allowed = sorted({glob.escape(op.op) for op in cpu_ops if op.category != "bookkeeping"})
    if not allowed:
        return ["profile.assert_delegated()"]
    inline = _literal(allowed)
    if len(inline) <= _LONGEST_INLINE_LIST:
        return [f"profile.assert_delegated(allow={inline})"]
    items = [f"        {_literal(name)}," for name in allowed]
    return ["profile.assert_delegated(", "    allow=[", *items, "    ]", ")"]


def _regression_check(profile: Profile) -> list[str]:
    tolerances = {}
    for metric, tolerance in _SUGGESTED_TOLERANCES.items():
        if metric in profile.metrics:
            tolerances[metric.name] = tolerance
    if not tolerances:
        return ["profile.assert_no_regression()"]
    return ["profile.assert_no_regression(", f"    metrics={_literal(tolerances)}", ")"]


def _costliest_blocks(profile: Profile) -> dict[str, Samples]:
    """Return the times of the kinds of block that get a budget, by the glob that selects each."""
    blocks = {}
    for pattern in kinds_of_block(profile)[:_BLOCKS_TRIED]:
        if samples := _time_of(profile, Selector(layer=(pattern,))):
            blocks[pattern] = samples
        if len(blocks) == _BLOCKS_WITH_BUDGETS:
            break
    return blocks


def _time_of(profile: Profile, selector: Selector) -> Samples | None:
    """Return the time of a selection, or None if a test could not hold it against a budget."""
    try:
        samples, _ = Query(selector).find(profile)
    except CheckFailed:
        return None
    return samples


def _round_up(value: float) -> float:
    """Round up to two digits, and at least to a whole number."""
    step = 10.0 ** (math.floor(math.log10(max(value, 10))) - 1)
    return math.ceil(value / step) * step


def _literal(value: object) -> str:
    """Write a value as Python, with its strings in double quotes."""
    if isinstance(value, dict):
        items = [f"{_literal(key)}: {_literal(item)}" for key, item in value.items()]
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return repr(value)
