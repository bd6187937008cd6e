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
    DECODE_RATE,
    PREFILL_RATE,
    TIME_TO_FIRST_TOKEN,
)
from pytest_edgeperf.profile.op import DELEGATE_CALL, OPERATOR_CALL
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.selector import Selector
from pytest_edgeperf.profile.subjects import Query

# A few seconds of rounds cannot show how far a board drifts in a day.
_LEAST_MARGIN = 0.5
#: A budget with more room than this would hold nothing.
MOST_MARGIN = 1.0
_LAYERS = 3
_SHORT_LIST = 48
_METRICS = {"peak_memory": "10%", "load_time": "20%", "model_size": "5%"}


@dataclass(frozen=True, repr=False)
class Variable:
    """A value that the test reads from the environment."""

    name: str

    def __repr__(self) -> str:
        return f"os.environ[{_literal(self.name)}]"


def starter(
    name: str, model: str, arguments: Mapping[str, Any], profile: Profile, board: str
) -> str:
    """An argument may hold a `Variable` in place of a text."""
    words = [_literal(model), *(f"{key}={_literal(value)}" for key, value in arguments.items())]
    checks = "".join(f"        {line}\n" for line in _checks(profile, board))
    call = "generate" if "new_tokens" in arguments else "profile"
    imports = "import os\n\n\n" * any("os.environ[" in word for word in words[1:])
    return (
        f"{imports}def {name}(edgeperf):\n"
        f"    profile = edgeperf.{call}({', '.join(words)})\n\n"
        "    # Each budget is the measured median, plus a margin for the board's noise.\n"
        f"    with profile.checks():\n{checks}"
    )


def margin(samples: Samples) -> float:
    """Twice the range of the rounds' medians, as a fraction of their median."""
    medians = [np.nanmedian(times) for times in samples.rounds if not np.isnan(times).all()]
    return max(_LEAST_MARGIN, 2 * float(np.ptp(medians)) / (samples.statistic("median") or 1))


def _checks(profile: Profile, board: str) -> Iterator[str]:
    assert profile.total
    least = margin(profile.total)

    def budget(subject: str, samples: Samples, more: str = "") -> Iterator[str]:
        measured = Quantity(samples.statistic("median"), profile.unit)
        room = 0.05 if profile.exact else min(max(least, margin(samples)), MOST_MARGIN)
        limit = {
            glob.escape(board): str(Quantity(_round_up(measured.value * (1 + room)), profile.unit))
        }
        statistic = "median" if samples.stated is None else "mean"
        yield f"# {measured}, plus {room:.0%}"
        yield f"profile.{subject}.assert_budget({statistic}={_literal(limit)}{more})"

    if TIME_TO_FIRST_TOKEN in profile.metrics:
        yield from budget("time_to_first_token", profile.metrics[TIME_TO_FIRST_TOKEN])
    for metric in filter(profile.samples_of, (PREFILL_RATE, DECODE_RATE)):
        rate, room = profile.metrics[metric].statistic("median"), min(least, MOST_MARGIN)
        limit = {glob.escape(board): str(Quantity(float(f"{rate / (1 + room):.2g}"), "tokens/s"))}
        yield f"# {Quantity(rate, 'tokens/s')}, with {room:.0%} more time for each token"
        yield f"profile.{metric.name}.assert_budget(at_least={_literal(limit)})"
    if not profile.phases:
        yield from budget("total", profile.total, ", partial=True" if profile.left_out else "")
    if partitions := _time(profile, Selector(kind=(DELEGATE_CALL,))):
        count = sum(op.kind == DELEGATE_CALL for op in profile.children[None])
        yield from budget(f'select("{DELEGATE_CALL}")', partitions, f", max_count={count}")
    for layer, samples in _slowest_layers(profile):
        yield from budget(f"select(layer={_literal(layer)})", samples)
    on_cpu = [op for op in profile.ops if op.kind == OPERATOR_CALL]
    if len(on_cpu) < len(profile.ops) and (on_cpu or not profile.left_out):
        allowed = sorted({glob.escape(op.op) for op in on_cpu if op.category != "bookkeeping"})
        if len(names := _literal(allowed)) < _SHORT_LIST:
            yield f"profile.assert_delegated({f'allow={names}' if allowed else ''})"
        else:
            yield from ("profile.assert_delegated(", "    allow=[")
            yield from (f"        {_literal(name)}," for name in allowed)
            yield from ("    ]", ")")
    limits = {
        name: own for name, own in _METRICS.items() if BUILT_IN_METRICS[name] in profile.metrics
    }
    if limits:
        yield from ("profile.assert_no_regression(", f"    metrics={_literal(limits)}", ")")
    else:
        yield "profile.assert_no_regression()"


def _slowest_layers(profile: Profile) -> list[tuple[str, Samples]]:
    leaves = (op for op in profile.leaves(profile.children[None]) if not op.is_partition)
    timed = [(op.samples.statistic("median"), op.layer) for op in leaves if op.samples and op.layer]
    names = dict.fromkeys(glob.escape(layer) for time, layer in sorted(timed)[::-1] if time)
    found = ((name, _time(profile, Selector(layer=(name,)))) for name in list(names)[: 3 * _LAYERS])
    return [(name, samples) for name, samples in found if samples][:_LAYERS]


def _time(profile: Profile, selector: Selector) -> Samples | None:
    try:
        return Query(selector).find(profile)[0]
    except CheckFailed:
        return None


def _round_up(value: float) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(max(value, 10))) - 1)
    return math.ceil(value / step) * step


def _literal(value: object) -> str:
    """As Python, in double quotes."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    plain = isinstance(value, str) and value.isprintable()
    return json.dumps(value, ensure_ascii=False) if plain else repr(value)
