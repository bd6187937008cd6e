"""A whole profile as text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_edgeperf.profile.metric import TOTAL, report_order
from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import Profile, Window
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.table import layer_cell, printable, remark, shortened, slowest, table

_OF_PHASE = 10


def show(profile: Profile) -> str:
    facts, middle = [], "mean" if profile.averaged else "median"
    for metric in (TOTAL, *sorted(profile.metrics, key=lambda metric: report_order(metric.name))):
        if samples := profile.samples_of(metric):
            value = Quantity(samples.statistic("median"), metric.unit or profile.unit)
            facts.append(f"{metric.title} {value}")
    heading = f"{profile.runtime}, {middle}s: {', '.join(facts) or 'total unknown'}"
    titles = "kind", "op", "layer", middle, "p95", "share", ""
    tables = [
        printable(f"{name}: {_median(profile, own)}") + _slowest(profile, name)
        for name, own in profile.phases.items()
    ]
    if ops := tuple(op for op in profile.ops if not op.phase):
        rest = replace(profile, ops=ops, traced_total=None) if profile.phases else profile
        tables.append(table([titles, *_rows(rest, None, "")], indent=""))
    if profile.timeline:
        tables.append(table(_timeline(profile.timeline), indent=""))
    if profile.native:
        functions = [
            (f"{function.self_share:.1f}%", f"{function.share:.1f}%", function.name[:100])
            for function in profile.native.functions[:15]
        ]
        tables.append(table([("self", "with callees", "native function"), *functions], indent=""))
    remarks = "\n".join(map(printable, (*profile.remarks, *profile.incidents)))
    return "\n\n".join([heading, *tables, *filter(None, [remarks])])


def _median(profile: Profile, samples: Samples) -> Quantity:
    return Quantity(samples.statistic("median"), profile.unit)


def _slowest(profile: Profile, phase: str) -> str:
    """A language model has thousands of ops in each phase."""
    own = profile.in_phase(phase)
    leaves = [replace(op, phase=None) for op in own.leaves(own.children[None])]
    more = f"\n  and {len(leaves) - _OF_PHASE} more, which --json lists" * (len(leaves) > _OF_PHASE)
    return f"\n{slowest(own, leaves, _OF_PHASE, descend=False)}{more}" if leaves else ""


def _timeline(windows: Sequence[Window]) -> Iterator[tuple[str, ...]]:
    yield "after", "median", "slowest", "clock", "temperature", ""
    for own in windows[:: -math.ceil(len(windows) / 10)][::-1]:
        times = (str(Quantity(us, "us")) for us in (1e6 * own.seconds, own.median, own.max))
        readings = (
            "?" if n is None else f"{n:.0f} {unit}"
            for n, unit in ((own.mhz, "MHz"), (own.celsius, "C"))
        )
        yield *times, *readings, own.throttled or ""


def _rows(profile: Profile, parent: Op | None, indent: str) -> Iterator[tuple[str, ...]]:
    for op in profile.children[parent.id if parent else None]:
        median, p95, share = _figures(profile, op.samples)
        if op.interval:
            p95 = "({} to {})".format(*(Quantity(end, profile.unit) for end in op.interval))
        figures = median, p95, share
        yield (
            indent + op.kind,
            shortened(op.op),
            layer_cell(op),
            *figures,
            remark(op.source, op.basis),
        )
        yield from _rows(profile, op, indent + "  ")
    if rest := profile.unaccounted(parent):
        yield f"{indent}(unaccounted)", "", "", *_figures(profile, rest), ""


def _figures(profile: Profile, samples: Samples | None) -> tuple[str, ...]:
    if samples is None:
        return "?", "?", "?"
    share = profile.share(samples)
    values = samples.held("median" if samples.stated is None else "mean"), samples.held("p95")
    times = ("?" if value is None else str(Quantity(value, profile.unit)) for value in values)
    return *times, "?" if share is None else f"{share:.1f}%"
