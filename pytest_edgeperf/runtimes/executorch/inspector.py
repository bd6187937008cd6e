"""The table that ExecuTorch's Inspector saves or prints."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    DELEGATE_OP,
    OPERATOR_CALL,
    Floats,
    Op,
    Profile,
    Samples,
    TraceError,
    TraceFile,
    after_warmup,
    categorise,
)
from pytest_edgeperf.formats.call_times import CallTimes
from pytest_edgeperf.formats.sheet import Record, Sheet, has_columns
from pytest_edgeperf.runtimes.executorch.calls import WHOLE

_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "cycles": 1.0}
_STATED = {"median": "p50", "p90": "p90", "min": "min", "max": "max"}
_NOTE = "Inspector's table leaves out primitive ops and source lines: the ETDump itself has more."


def is_inspector_table(text: str) -> bool:
    return has_columns(text, "event_block_name", "is_delegated_op")


def read_inspector_table(trace: TraceFile) -> Profile:
    sheet, name = Sheet(trace.text, "event_block_name"), trace.path.name
    if "avg" in sheet.header:
        raise TraceError(f"{name} is from an early Inspector that gives no unit: load the ETDump")
    if not (unit := next((key for key in _UNITS if f"avg ({key})" in sheet.header), None)):
        raise TraceError(f"{name} has no column of average times: are its tabs still tabs?")
    raw = "raw" in sheet.header
    # The table that it prints, unlike the one that it saves, does not say how many inferences ran.
    counted = raw or "start_time" in sheet.header
    trace.takes("Inspector's table", *["warmup"] * raw)
    rows = list(_of_inferences(sheet.records(), name))
    for row in rows:
        row["event_name"] = _as_written(row["event_name"])
    if not rows or rows[-1]["event_name"] != WHOLE:
        raise TraceError(f"{name} is cut short: it does not end with a {WHOLE} row")

    def figure(row: Record, column: str) -> float:
        return sheet.number(row[f"{column} ({unit})"]) * _UNITS[unit]

    def times(row: Record) -> Floats:
        if raw:
            return np.array([float(time) * _UNITS[unit] for time in _list(row["raw"])])
        return np.full(len(_list(row["start_time"])) if counted else 1, figure(row, "avg"))

    def stating(samples: Samples | None, row: Record) -> Samples | None:
        stated = {key: figure(row, column) for key, column in _STATED.items()}
        stated |= {"n": len(times(row))} if counted else {}
        return (
            samples if raw or not samples else replace(samples, stated={} if ends[1:] else stated)
        )

    # Inferences that took different branches come as separate blocks of rows.
    ends = [index for index, row in enumerate(rows) if row["event_name"] == WHOLE]
    wholes = [times(rows[end]) for end in ends]
    if ends[1:] and not counted:
        raise TraceError(f"{name} does not say how often each branch ran: load the ETDump")
    if trace.warmup and ends[1:]:
        raise TraceError(f"{name} does not keep its inferences in order: load the ETDump")
    kept = after_warmup(len(wholes[0]), trace.warmup, name)
    total = np.concatenate([whole[kept] for whole in wholes])
    recorded, origin, done = CallTimes(len(total)), {}, 0
    for start, end, whole in zip([-1, *ends], ends, wholes, strict=False):
        indices = list(range(done, done := done + len(whole[kept])))
        for op, row in _ops(rows[start + 1 : end]):
            recorded.add(op, indices, times(row)[kept])
            origin[op.id] = row
    samples = stating(Samples.of(total), rows[-1])
    return Profile(
        runtime="executorch",
        unit="cycles" if unit == "cycles" else "us",
        ops=tuple(replace(op, samples=stating(op.samples, origin[op.id])) for op in recorded.ops()),
        total=samples,
        traced_total=samples,
        notes=(_NOTE,),
    )


def _of_inferences(records: Iterable[Record], name: str) -> Iterator[Record]:
    within = False
    for row in records:
        if row["event_block_name"].lower() == "execute":
            within = _as_written(row["event_name"]) != WHOLE
            yield row
        elif within:
            block = row["event_block_name"]
            raise TraceError(f"{name} has a row of the block {block!r} inside an inference")


def _as_written(event: str) -> str:
    known = (own for own in (WHOLE, DELEGATE_CALL, OPERATOR_CALL) if own.lower() == event.lower())
    return next(known, event.lower() if event.lower().startswith("native_call_") else event)


def _list(cell: str) -> list[str]:
    if not (cell.startswith("[") and cell.endswith("]")):
        raise ValueError("a list of times does not end")
    return re.sub(r"np\.\w+\(|\)", "", cell[1:-1]).split(",")


def _ops(rows: list[Record]) -> Iterator[tuple[Op, Record]]:
    """A delegate's events come before its call."""
    seen: Counter[str] = Counter()
    inner: list[Record] = []
    for row in rows:
        name, backend = row["event_name"], row["delegate_backend_name"] or None
        if row["is_delegated_op"].lower() == "true":
            inner.append(row)
            continue
        seen[name] += 1
        key = f"{name}#{seen[name]}"
        if name == DELEGATE_CALL:
            why = "Inspector's table does not say which layer each event ran"
            call = Op(id=key, kind=DELEGATE_CALL, op=backend or name, category="other")
            yield replace(call, delegate=backend, hidden_because=why), row
            for index, event in enumerate(inner):
                label = event["event_name"]
                op = Op(id=f"{key}/{index}", kind=DELEGATE_OP, op=label, category=categorise(label))
                yield replace(op, delegate=backend, parent=key), event
        elif name.startswith("native_call_"):
            kernel = name.removeprefix("native_call_").partition(".")[0]
            first_node = row.get("module_hierarchy", "").partition("}")[0]
            layer = "".join(re.findall(r"\('([^']*)', ", first_node)[-1:]) or None
            op = Op(id=key, kind=OPERATOR_CALL, op=kernel, category=categorise(kernel), layer=layer)
            yield op, row
        inner = []
