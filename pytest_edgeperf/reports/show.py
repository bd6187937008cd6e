"""A whole profile as text."""

from collections.abc import Iterator

from pytest_edgeperf.profile.op import Op
from pytest_edgeperf.profile.profile import METRICS, Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.profile.table import layer_cell, printable, remark, table


def show(profile: Profile) -> str:
    facts, middle = [], "mean" if profile.averaged else "median"
    for metric in METRICS:
        if samples := metric.of(profile):
            value = Quantity(samples.statistic("median"), metric.unit or profile.unit)
            facts.append(f"{metric.title} {value}")
    heading = f"{profile.runtime}, {middle}s: {', '.join(facts) or 'total unknown'}"
    rows = [("kind", "op", "layer", middle, "p95", "share", ""), *_rows(profile, None, "")]
    tables = [table(rows, indent="")] if profile.ops else []
    if profile.native:
        functions = [
            (f"{function.self_share:.1f}%", f"{function.share:.1f}%", function.name[:100])
            for function in profile.native.functions[:15]
        ]
        tables.append(table([("self", "with callees", "native function"), *functions], indent=""))
    return "\n\n".join([heading, *tables, *map(printable, (*profile.remarks, *profile.incidents))])


def _rows(profile: Profile, parent: Op | None, indent: str) -> Iterator[tuple[str, ...]]:
    for op in profile.children[parent.id if parent else None]:
        median, p95, share = _figures(profile, op.samples)
        if op.interval:
            p95 = "({} to {})".format(*(Quantity(end, profile.unit) for end in op.interval))
        figures = median, p95, share
        yield indent + op.kind, op.op, layer_cell(op), *figures, remark(op.source, op.basis)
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
