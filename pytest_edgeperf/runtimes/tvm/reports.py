"""What TVM's own profilers wrote while it had them. Each holds one inference, or an average."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from pytest_edgeperf.extend import Profile, Samples, Shapes, TraceFile
from pytest_edgeperf.formats.sheet import Sheet
from pytest_edgeperf.formats.text import documents
from pytest_edgeperf.runtimes.tvm.kernels import kernel_ops

_REPORT = r'\{\s*"(calls|device_metrics)"\s*:|\{\s*"configuration"\s*:\s*\{\s*"(Executor|Number of)'
_DURATION = "Duration (us)"
# A CSV has no total and no end. Its rows are percentages of the total, and leave little over.
_LEAST_COVERED = 80


@dataclass(frozen=True)
class Row:
    name: str
    #: Summed over `calls`.
    time: float
    calls: int = 1
    shapes: str = ""


#: The rows, and the total; without that, the report is cut short.
Report = tuple[list[Row], float | None]


def read_report(trace: TraceFile) -> Profile | None:
    text, name = trace.text, trace.path.name
    readers: dict[str, Callable[[], Report]] = {
        _REPORT: lambda: _json(text, name),
        r'\{\s*"displayTimeUnit"\s*:\s*"ns",\s*"traceEvents"': lambda: _timeline(text, name),
        r"Name\s+Duration \(us\)\s+Percent": lambda: _table(text),
        r'Duration \(us\)"?[,;\t]': lambda: _csv(text),
        r"Node Name\s+Ops\s+Time\(us\)": lambda: _debug_table(text),
        r"#OpName\s+#InvokeCount": lambda: _old_vm_table(text),
    }
    for sign, read in readers.items():
        if found := re.findall(sign, text):
            trace.takes("a TVM report")
            if found[1:] and "Duration" not in found[0][:8]:
                raise ValueError(f"it holds {len(found)} reports: load each as a file of its own")
            return _profile(*read())
    return None


def _profile(rows: list[Row], total: float | None) -> Profile:
    ops = [
        replace(op, calls=row.calls, samples=Samples.average(row.time))
        for row, op in zip(rows, kernel_ops((r.name, _shapes(r.shapes)) for r in rows), strict=True)
    ]
    ops = [
        replace(op, category="bookkeeping") if op.op.startswith(("vm.builtin.", "VM::")) else op
        for op in ops
    ]
    whole = None if total is None else Samples.average(total)
    return Profile(
        runtime="tvm", ops=tuple(ops), total=whole, traced_total=whole, cut_short=whole is None
    )


def _shapes(text: str) -> Shapes:
    lists = re.findall(r"\w\[([\d, ]*)\]", text)
    return tuple(tuple(map(int, re.findall(r"\d+", sizes))) for sizes in lists)


def _lines_after(header: str, text: str) -> Iterable[list[str]]:
    return map(str.split, text[text.index(header) :].split("\n")[1:])


def _json(text: str, name: str) -> Report:
    report = next(documents(text, _REPORT, name))
    rows = [
        Row(
            call["Name"]["string"],
            float(call[_DURATION]["microseconds"]),
            int(call["Count"]["count"]),
            call.get("Argument Shapes", {}).get("string", ""),
        )
        for call in report["calls"]
    ]
    devices = report["device_metrics"].values()
    return rows, max(float(each[_DURATION]["microseconds"]) for each in devices)


def _csv(text: str) -> Report:
    sheet = Sheet(text, _DURATION)
    records = sheet.records()
    rows = [
        Row(
            row["Name"],
            sheet.number(row[_DURATION]),
            int(sheet.number(row["Count"])),
            row.get("argument shapes", ""),
        )
        for row in records
    ]
    covered = sum(sheet.number(row["Percent"]) for row in records)
    in_mid_row = not text.endswith("\n") and len(sheet.rows[-1]) < len(sheet.header)
    if in_mid_row or covered <= _LEAST_COVERED:
        return rows, None
    return rows, 100 * sum(row.time for row in rows) / covered


def _table(text: str) -> Report:
    """Durations have two decimals, and separators by the locale."""
    rows, totals = [], []
    for cells in _lines_after(_DURATION, text):
        if len(cells) < 4 or not re.fullmatch(r"[\d.,']*\d[.,]\d\d", cells[1]):
            continue
        time = int(re.sub(r"\D", "", cells[1])) / 100
        if cells[0] == "Total":
            totals.append(time)
        elif cells[0] != "Sum" and cells[4:] and not totals:
            calls = int(re.sub(r"[.,']", "", cells[4]))
            rows.append(Row(cells[0], time, calls, " ".join(cells[5:])))
    # There is a total for each device, and an idle one's is 0.
    total = max(totals, default=0)
    return rows, total if total > sum(row.time for row in rows) / 2 else None


def _debug_table(text: str) -> Report:
    """A node is listed, with its whole time, once for each of its outputs."""
    nodes: dict[str, tuple[Row, str]] = {}
    stated = None
    for cells in _lines_after("Time(us)", text):
        if cells[:1] == ["Total_time"] and cells[3:]:
            stated = float(cells[2])
            break
        if len(cells) > 6 and all(re.fullmatch(r"\d[\d.e+-]*", cell) for cell in cells[2:4]):
            nodes[cells[0]] = Row(cells[1], float(cells[2])), cells[3]
    rows = [row for row, _ in nodes.values()]
    shares = [share for _, share in nodes.values()]
    # The oldest table has no total, but its percentages add up.
    rounding = len(shares) * 0.5 / 10 ** max((len(s.partition(".")[2]) for s in shares), default=0)
    if stated is None and "Start Time" in text and abs(sum(map(float, shares)) - 100) <= rounding:
        stated = sum(row.time for row in rows)
    return rows, stated


def _timeline(text: str, name: str) -> Report:
    """Times are in us, whatever the file says. Inputs and weights are events of no length."""
    events = next(documents(text, r'\{\s*"displayTimeUnit"', name))["traceEvents"]
    pairs = list(zip(events[::2], events[1::2], strict=True))
    if any((begin["ph"], end["ph"]) != ("B", "E") for begin, end in pairs):
        raise ValueError("its events are not those of TVM's debug executor")
    rows = [Row(b["name"], e["ts"] - b["ts"]) for b, e in pairs if e["ts"] != b["ts"]]
    return rows, events[-1]["ts"]


def _old_vm_table(text: str) -> Report:
    rows = [
        Row(cells[0], float(cells[2].partition("/")[0]), int(cells[1]))
        for cells in _lines_after("#OpName", text)
        if len(cells) == 3 and cells[2].count("/") == 3
    ]
    total = re.search(r"Total Duration:? ([\d.e+]+) us", text)
    return rows, float(total[1]) if total else None
