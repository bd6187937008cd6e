"""A profile, for other tools: Perfetto, spreadsheets and Model Explorer."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.op import DELEGATE_CALL
from pytest_edgeperf.profile.summary import OpSummary, ProfileSummary

Json = dict[str, Any]
#: By an op's id, its change: 0.42 is 42% slower.
Changes = Mapping[str, float]

_COLUMNS = ("id", "parent", "kind", "op", "category", "layer", "delegate", "basis", "calls", "n")
_STATISTICS = ("mean", "median", "p95", "min", "max", "share")
_HEAT = [{"stop": 0, "bgColor": "#fff8e1"}, {"stop": 1, "bgColor": "#e8590c"}]


def as_csv(profile: ProfileSummary, changes: Changes) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, *_STATISTICS, "unit", "change", "file", "line"])
    for op in profile.ops:
        cells = [getattr(op, key) for key in _COLUMNS + _STATISTICS]
        cells += [
            profile.unit,
            _change(op, changes),
            *((op.source.file, op.source.line) if op.source else (None, None)),
        ]
        writer.writerow(map(_inert, cells))
    return text.getvalue()


def as_perfetto(profile: ProfileSummary, changes: Changes) -> str:
    """A typical inference in Chrome's trace format: each op at its median, end to end."""
    if profile.unit != "us":
        raise UsageError("a timeline is in time, and these are cycles: pass --clock, as in 400MHz")
    children: dict[str | None, list[OpSummary]] = defaultdict(list)
    for op in profile.ops:
        children[op.parent] += [] if op.mean is None else [op]

    def nanoseconds(op: OpSummary) -> int:
        # Medians do not add up, and a slice has to hold the slices under it.
        return max(round(1000 * op.middle), sum(map(nanoseconds, children[op.id])))

    def event(name: str, kind: str, start: int, length: int, details: Json) -> Json:
        place = {"ph": "X", "pid": 1, "tid": 1, "ts": start / 1000, "dur": length / 1000}
        return {"name": name, "cat": kind, **place, "args": details}

    def slices(parent: str | None, start: int) -> Iterator[Json]:
        for op in children[parent]:
            details = {key: getattr(op, key) for key in (*_COLUMNS[3:], *_STATISTICS)}
            details["source"] = msgspec.to_builtins(op.source)
            details["change"] = _change(op, changes)
            yield event(op.layer or op.op, op.kind, start, nanoseconds(op), details)
            yield from slices(op.id, start)
            start += nanoseconds(op)

    traced = round(1000 * profile.traced_total.middle) if profile.traced_total else 0
    whole = max(traced, sum(map(nanoseconds, children[None])))
    title = {"name": f"{profile.runtime}: a typical inference"}
    events = [{"name": "process_name", "ph": "M", "pid": 1, "args": title}]
    events += [
        event("inference", "total", 0, whole, vars(profile.total) if profile.total else {}),
        *slices(None, 0),
    ]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}) + "\n"


def as_overlays(profile: ProfileSummary, changes: Changes) -> dict[str, str]:
    """Model Explorer's node data: the text of a file for each figure."""
    first = next((node for op in profile.ops for node in op.nodes), "")
    placed = [(op, keys) for op in profile.ops if (keys := _keys(op, first))]
    if not placed:
        raise UsageError(
            "no op is tied to a graph node: pass the model or the file that has its graph"
        )
    tables: dict[str, dict[tuple[str, str], float]] = defaultdict(lambda: defaultdict(float))
    opened = {op.parent for op, _ in placed}
    for op, keys in placed:
        if op.kind == DELEGATE_CALL and op.mean is not None:
            tables["partition"].update(dict.fromkeys(keys, op.middle))
        if op.kind == DELEGATE_CALL and (op.id in opened or keys[1:]):
            continue
        # Fused nodes get nothing, so that Model Explorer's sums hold.
        for name in ("mean", "median", "min", "max"):
            if getattr(op, name) is not None:
                tables[name][keys[0]] += getattr(op, name)
        if op.n is not None:
            tables["count"][keys[0]] = op.n
        if (change := _change(op, changes)) is not None:
            tables["change"][keys[0]] = 100 * change
    units = {"count": "inferences", "change": "%"}
    return {
        f"{name}.json": _overlay(f"{name} ({units.get(name, profile.unit)})", values)
        for name, values in tables.items()
    }


def _keys(op: OpSummary, first: str) -> list[tuple[str, str]]:
    """The graph and the node, as Model Explorer's adapters name them, of each of an op's nodes."""
    keys = []
    for node in op.nodes:
        if indexed := re.fullmatch(r"(\d+:)(\d+)", node):
            # An overlay is for one subgraph of a .tflite: that of the `first` node that ran.
            keys += [("", indexed[2])] if first.startswith(indexed[1]) else []
        elif node.isidentifier() and node != op.id and ":" in op.id:
            keys.append((op.id.partition(":")[0], f"{node}_"))
    return keys


def _overlay(name: str, values: Mapping[tuple[str, str], float]) -> str:
    graphs: Json = {}
    for (graph, node), value in values.items():
        data = graphs.setdefault(graph, {"name": name, "results": {}, "gradient": _HEAT})
        data["results"][node] = {"value": round(value, 3)}
        if name.startswith(("partition", "count", "change")):
            data["hideAggregatedStats"] = ["sum"]
    # Data with no graph's name around it goes to the graph that is open.
    return json.dumps(graphs.get("", graphs), indent=1) + "\n"


def _change(op: OpSummary, changes: Changes) -> float | None:
    return round(changes[op.id], 4) if op.id in changes else None


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) else cell
