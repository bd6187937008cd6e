"""A whole profile as text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pytest_edgeperf.profile.metric import TOTAL, report_order
from pytest_edgeperf.profile.native import NativeProfile
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import Profile, Window
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.table import layer_cell, printable, remark, shortened, slowest, table

_MOST_OPS_OF_PHASE = 10
_MOST_WINDOWS = 10
_MOST_FUNCTIONS = 15
_LONGEST_FUNCTION_NAME = 100
_UNKNOWN = "?"


class _Figures(NamedTuple):
    """The cells that give one row's time."""

    #: Its usual time.
    typical: str
    #: The 95th percentile, or the interval of an estimate.
    spread: str
    share: str


def show(profile: Profile) -> str:
    """Return the metrics, phases, ops, timeline, native functions and remarks of a profile."""
    sections = [_heading(profile)]
    for phase in profile.phases:
        sections.append(_phase_section(profile, phase))
    ops_outside_phases = [op for op in profile.children[None] if not op.phase]
    if ops_outside_phases and profile.phases:
        sections.append(slowest(profile, ops_outside_phases, _MOST_OPS_OF_PHASE))
    elif ops_outside_phases:
        sections.append(_op_table(profile))
    if profile.timeline:
        sections.append(_timeline_table(profile.timeline))
    if profile.native:
        sections.append(_function_table(profile.native))
    remarks = "\n".join(map(printable, [*profile.remarks, *profile.incidents]))
    if remarks:
        sections.append(remarks)
    return "\n\n".join(sections)


def _heading(profile: Profile) -> str:
    other_metrics = sorted(profile.metrics, key=lambda metric: report_order(metric.name))
    figures = []
    for metric in [TOTAL, *other_metrics]:
        if samples := profile.samples_of(metric):
            value = profile.usual.total if metric == TOTAL else samples.statistic("median")
            figures.append(f"{metric.title} {Quantity(value or 0, metric.unit or profile.unit)}")
    listed = ", ".join(figures) or "total unknown"
    return f"{profile.runtime}, {'means' if profile.averaged else 'medians'}: {listed}"


def _phase_section(profile: Profile, phase: str) -> str:
    """Give a phase's time and only its slowest ops, as a language model has thousands in each."""
    time = Quantity(profile.usual.phases[phase], profile.unit)
    lines = [printable(f"{phase}: {time}")]
    phase_profile = profile.in_phase(phase)
    leaves = phase_profile.leaves(phase_profile.children[None])
    # The line above names the phase, so the rows need not.
    ops = [replace(op, phase=None) for op in leaves]
    if ops:
        lines.append(slowest(phase_profile, ops, _MOST_OPS_OF_PHASE, descend=False))
    if len(ops) > _MOST_OPS_OF_PHASE:
        lines.append(f"  and {len(ops) - _MOST_OPS_OF_PHASE} more, which --json lists")
    return "\n".join(lines)


def _op_table(profile: Profile) -> str:
    titles = ["kind", "op", "layer", profile.usual_statistic, "p95", "share", ""]
    return table([titles, *_op_rows(profile, parent=None, indent="")], indent="")


def _op_rows(profile: Profile, parent: Op | None, indent: str) -> Iterator[list[str]]:
    """Yield a row for each op under `parent`, at any depth, and one for the time they leave."""
    parent_id = parent.id if parent else None
    for op in profile.children[parent_id]:
        figures = _figures(profile, op.samples, profile.usual.ops.get(op.id))
        if op.interval:
            low, high = op.interval
            interval = f"({Quantity(low, profile.unit)} to {Quantity(high, profile.unit)})"
            figures = figures._replace(spread=interval)
        names = [indent + op.kind, shortened(op.op), layer_cell(op)]
        yield [*names, *figures, remark(op.source, op.basis)]
        yield from _op_rows(profile, op, indent + "  ")
    if unaccounted := profile.unaccounted(parent):
        rest = profile.usual.rests.get(parent.id) if parent else profile.usual.outside_ops[None]
        yield [f"{indent}(unaccounted)", "", "", *_figures(profile, unaccounted, rest), ""]


def _figures(profile: Profile, samples: Samples | None, usual: float | None) -> _Figures:
    if samples is None or usual is None:
        return _Figures(_UNKNOWN, _UNKNOWN, _UNKNOWN)
    whole = profile.usual.whole
    return _Figures(
        typical=_time_cell(usual, profile.unit),
        spread=_time_cell(samples.held("p95"), profile.unit),
        share=f"{usual / whole:.1%}" if whole else _UNKNOWN,
    )


def _time_cell(time: float | None, unit: str) -> str:
    if time is None:
        return _UNKNOWN
    return str(Quantity(time, unit))


def _timeline_table(windows: Sequence[Window]) -> str:
    """Give evenly spaced windows of a sustained run, the last one among them."""
    step = math.ceil(len(windows) / _MOST_WINDOWS)
    first = (len(windows) - 1) % step
    rows = [["after", "median", "slowest", "memory", "clock", "temperature", ""]]
    for window in windows[first::step]:
        row = [
            _time_cell(1e6 * window.seconds, "us"),
            _time_cell(window.median, "us"),
            _time_cell(window.max, "us"),
            _time_cell(window.memory, "bytes"),
            _reading_cell(window.mhz, "MHz"),
            _reading_cell(window.celsius, "C"),
            window.throttled or "",
        ]
        rows.append(row)
    return table(rows, indent="")


def _reading_cell(reading: float | None, unit: str) -> str:
    if reading is None:
        return _UNKNOWN
    return f"{reading:.0f} {unit}"


def _function_table(native: NativeProfile) -> str:
    rows = [["self", "with callees", "native function"]]
    for function in native.functions[:_MOST_FUNCTIONS]:
        name = function.name[:_LONGEST_FUNCTION_NAME]
        rows.append([f"{function.self_share:.1f}%", f"{function.share:.1f}%", name])
    return table(rows, indent="")
