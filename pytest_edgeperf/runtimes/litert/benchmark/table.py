"""The rows of benchmark_model's op profile, as text, CSV or a protocol buffer."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from pytest_edgeperf.extend import Samples, TraceError
from pytest_edgeperf.formats.protobuf import Message
from pytest_edgeperf.formats.sheet import Sheet

_REGULAR = "Operator-wise Profiling Info for Regular Benchmark Runs"
_INITIAL = "Profiling Info for Benchmark Initialization"
_HEADER = re.compile(r"\[node type\]|\bnode type\"?[,;\t]")
_UNNAMED = re.compile(r"\[(Builtin|Delegate)\]:\d+")
_FIGURE = re.compile(r"\b(count|first|curr|min|max|avg|median|p95)=(-?[\d.]+(?:e[+-]?\d+)?)")


@dataclass(frozen=True)
class Row:
    type: str
    name: str
    #: For one inference, summed over `calls`.
    samples: Samples
    calls: float


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    #: Those of "Delegate internal", whose time a partition's row holds already.
    internal: list[Row] = field(default_factory=list)
    whole: bool = True
    #: The sum of the rows.
    traced: Samples | None = None
    has_subgraphs: bool = False
    #: Whether it is of the form of LiteRT 2.1.2 and later, which counts the calls of all runs.
    cumulative: bool = False


def has_table(text: str) -> bool:
    return "times called" in text and _HEADER.search(text) is not None


def run_figures(line: str) -> Samples | None:
    """From a line such as `count=50 first=3 curr=2 min=2 max=3 avg=2.1 std=0`."""
    found = {key: float(value) for key, value in _FIGURE.findall(line)}
    if "curr" not in found or not (found.get("count") == 1 or " std=" in line or "same" in line):
        return None
    stated = {key: found[key] for key in ("min", "max", "median", "p95") if key in found}
    return Samples.average(found.get("avg", found["curr"]), n=int(found["count"]), **stated)


def read_table(text: str, name: str, inferences: int | None = None) -> Table:
    """`inferences` counts the warm-up too, if the log says."""
    if (runs := text.count(_REGULAR)) > 1:
        raise TraceError(f"{name} holds {runs} runs: split it, and load the parts as a list")
    if _INITIAL in text and not runs:
        raise TraceError(f"{name} is cut short: it ends before the profile of the regular runs")
    regular, _, internal = text.rpartition(_REGULAR)[2].partition("Delegate internal:")
    primary, *subgraphs = regular.split("Subgraph (index:")
    if max(map(primary.count, ("= Run Order =", "Number of nodes executed"))) > 1:
        raise TraceError(f"{name} holds several runs: split it, and load the parts as a list")
    rows = _rows(primary)
    counted = re.search(r"Number of nodes executed: (\d+)", primary)
    timings = re.search(r"Timings \(microseconds\): (.*)", primary)
    whole = bool(counted and int(counted[1]) == len(rows))
    if rows and all(_UNNAMED.fullmatch(row.name) for row in rows[:-1] or rows):
        if whole and (spent := re.search(r"Timings \(microseconds\): .*curr=(\d+)\s", primary)):
            _check_sum(rows, int(spent[1]))
        rows = [row for row in rows if _UNNAMED.fullmatch(row.name)]
        return Table(_per_inference(rows, inferences), whole=whole, cumulative=True)
    return Table(
        rows=rows,
        internal=_rows(internal),
        whole=whole,
        traced=run_figures(timings[1]) if timings else None,
        has_subgraphs=bool(subgraphs),
    )


def _check_sum(rows: list[Row], spent: int) -> None:
    added = sum(row.samples.statistic("mean") for row in rows)
    if abs(added - spent) > sum(row.calls for row in rows):
        raise ValueError(f"its rows add up to {added:.0f} us, and its own total is {spent} us")


def _per_inference(rows: list[Row], inferences: int | None) -> list[Row]:
    """In the form that older releases print."""
    inferences = inferences or math.gcd(*(int(row.calls) for row in rows))
    if all(row.calls < inferences for row in rows):
        raise ValueError(f"no op ran in all of its {inferences} inferences, so events were lost")
    older = []
    for row in rows:
        index, kind = row.name.rpartition(":")[2], row.type.removeprefix("Delegate/")
        name = f"{row.type}:{index}" if row.name.startswith("[Delegate]") else f"[]:{index}"
        calls = row.calls / inferences if row.calls % inferences else row.calls // inferences
        older.append(Row(kind, name, row.samples.scaled(1 / inferences), calls))
    return older


def _rows(text: str) -> list[Row]:
    """Those of the first table, which is in running order."""
    if not (found := _HEADER.search(text)):
        return []
    table = text[text.rfind("\n", 0, found.start()) + 1 :]
    # People paste the tables without their titles, too.
    header, _, body = table.partition("\n")
    body = re.split(f"(?i)Top by |Number of nodes|{_HEADER.pattern}", body, maxsplit=1)[0]
    table, lines = f"{header}\n{body}", body.split("\n")
    numbers = 3 if "start" in header else 2
    if found[0].startswith("["):
        cells = (line.strip().removeprefix("INFO:").split() for line in lines)
        return list(_parsed(cells, numbers, " ", float))
    # Commas in a type are not quoted, and those in a name have become tabs.
    sheet = Sheet(table, "node type")
    return list(_parsed(sheet.rows, numbers, ", ", sheet.number))


def _parsed(
    rows: Iterable[list[str]], numbers: int, joiner: str, number: Callable[[str], float]
) -> Iterator[Row]:
    for cells in rows:
        shares = (i for i in range(numbers + 1, len(cells) - 4) if cells[i][-1:] == "%")
        if (at := next(shares, None)) is not None:
            name = joiner.join(filter(None, cells[at + 4 :])).replace("\t", ",")
            # The oldest releases say of every op that it was called 0 times.
            calls = int(number(cells[at + 3])) or 1
            mean = round(1000 * number(cells[at - 1]) * calls, 6)
            yield Row(joiner.join(cells[: at - numbers]), name, Samples.average(mean), calls)


def read_proto(data: bytes) -> Table | None:
    """None unless this is a whole BenchmarkProfilingData."""
    try:
        (profile,) = Message(memoryview(data)).messages(3)
        primary, *subgraphs = profile.messages(1)
        rows = _proto_rows(primary.messages(3))
        internal = _proto_rows([op for each in profile.messages(2) for op in each.messages(2)])
    except (ValueError, IndexError, TypeError, ZeroDivisionError):
        return None
    traced = Samples.summed([row.samples for row in rows]) if rows else None
    return Table(rows, internal, traced=traced, has_subgraphs=bool(subgraphs)) if rows else None


def _proto_rows(ops: list[Message]) -> list[Row]:
    rows = []
    for op in sorted(ops, key=lambda op: op.number(6)):
        (times,), calls = op.messages(2), op.number(4) or 1
        ends = {"min": times.number(6), "max": times.number(7)} if calls == 1 else {}
        mean = calls * times.number(8) / times.number(9)
        samples = Samples.average(mean, n=times.number(9) // calls, **ends)
        rows.append(Row(op.text(1), op.text(5), samples, calls))
    return rows
