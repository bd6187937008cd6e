"""What TFLite Micro's MicroProfiler prints: Log(), LogCsv() and LogTicksPerTagCsv()."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_edgeperf.extend import (
    DELEGATE_CALL,
    OPERATOR_CALL,
    Op,
    Profile,
    Samples,
    TraceError,
    after_warmup,
    categorise,
)
from pytest_edgeperf.formats.tflite import Subgraph, is_partition

_TAG, _TICKS, _NEXT = r'"?([A-Za-z_][\w./-]*)"?', r'"?(-?\d+)"?', r"[ \t]*[,;\t][ \t]*"
_CSV_HEAD = re.compile(rf'"?Event"?{_NEXT}"?Tag"?{_NEXT}"?Ticks', re.IGNORECASE)
_CSV_ROW = re.compile(rf'"?(\d+)"?{_NEXT}{_TAG}{_NEXT}{_TICKS}[,;\t ]*')
_LOG_ROW = re.compile(rf"(?<![\w./-]){_TAG} took {_TICKS} ticks \(-?\d+ ms\)")
_TAGS_HEAD = re.compile(rf'"?Unique Tag"?{_NEXT}"?Total ticks', re.IGNORECASE)
_TAGS_ROW = re.compile(rf"{_TAG}{_NEXT}{_TICKS}[,;\t ]*")
_TAGS_END = re.compile(rf'"?total number of ticks"?{_NEXT}{_TICKS}[,;\t ]*', re.IGNORECASE)
_SUM = "The total is the sum of the ops."
_MERGED = "This form merges the ops of each type, so it has no layers: print LogCsv() for those."
_OPEN = "The log ends with its only inference. If that is whole, pass the model to show it."
_ZEROS = (
    "every op in {} took 0 ticks, so the firmware has no running clock. The DWT counter reads 0 on "
    "a Cortex-M0, under QEMU and until it is enabled: have GetCurrentTimeTicks() read a timer."
)

_Row = tuple[str, int]


@dataclass(frozen=True)
class _Inferences:
    rows: list[list[_Row]]
    merged: bool = False
    notes: tuple[str, ...] = ()
    #: Whether nothing shows where an inference ends.
    open_ended: bool = False


def is_log(text: str) -> bool:
    lowered = text.lower()
    return "ticks" in lowered and any(own.search(text) for own in (_CSV_HEAD, _LOG_ROW, _TAGS_HEAD))


def read_log(text: str, name: str, graph: Subgraph | None, warmup: int, unit: str) -> Profile:
    found = _inferences(text, name, graph, live=False)
    if not found.rows:
        raise TraceError(f"{name} is cut short: it holds no whole inference")
    kept = replace(found, rows=found.rows[after_warmup(len(found.rows), warmup, name)])
    profile = _profile(kept, name, graph, unit)
    if found.open_ended:
        return replace(profile, total=None, traced_total=None, cut_short=True, notes=(_OPEN,))
    return replace(profile, exact=bool(profile.total and profile.total.repeats))


def so_far(text: str, graph: Subgraph) -> list[Profile]:
    """One for each whole inference."""
    name = "the firmware's output"
    found = _inferences(text, name, graph, live=True)
    return [
        _profile(_Inferences([rows], found.merged), name, graph, "ticks") for rows in found.rows
    ]


def _inferences(text: str, name: str, graph: Subgraph | None, live: bool) -> _Inferences:
    """Where a log has several forms, they are of the same inferences: the finest is taken."""
    lines = [line.strip() for line in text.split("\n") if line.strip(" \t,;")]
    blocks = list(_csv_blocks(lines, name, live)) or list(_log_blocks(lines))
    if not blocks:
        return _tag_tables(lines, name, graph)
    # Until ClearEvents(), each print repeats the one before.
    blocks = [own for own, then in itertools.pairwise([*blocks, []]) if not _grows(own, then)]
    mid_line = not text.endswith("\n")
    if blocks[1:] and mid_line and _lost_digits(*blocks[-2:]):
        blocks[-1].pop()
    tags = [step.node.op for step in graph.steps] if graph else _one_inference(blocks, name)
    rows, partial = [], False
    for index, block in enumerate(blocks):
        seen = [tag for tag, _ in block]
        # A terminal may have been opened in the midst of one.
        starts = range(len(tags) if index == 0 else 1)
        start = next((at for at in starts if _follows(seen, tags, at)), None)
        whole = (len(block) - (start or 0)) // len(tags)
        rest = start is None or len(block) - start - whole * len(tags)
        if start is None or (rest and index < len(blocks) - 1):
            what = "the model does not belong to {}" if graph else "{} is damaged"
            raise TraceError(f"{what.format(name)}: {_difference(seen, tags)}")
        rows += [block[start + at * len(tags) :][: len(tags)] for at in range(whole)]
        partial |= bool(start or rest)
    notes = ("An inference that is not whole is left out.",) * partial
    at_end = any(
        _CSV_ROW.fullmatch(line) or _LOG_ROW.search(line) for line in lines[-1 - mid_line :]
    )
    return _Inferences(rows, notes=notes, open_ended=at_end and not (graph or blocks[1:]))


def _lost_digits(before: list[_Row], last: list[_Row]) -> bool:
    return len(before) == len(last) and 5 * last[-1][1] < before[-1][1]


def _follows(seen: list[str], tags: list[str], start: int) -> bool:
    expected = itertools.islice(itertools.cycle(tags), -start % len(tags), None)
    return len(seen) >= start and all(_same(*both) for both in zip(seen, expected, strict=False))


def _same(tag: str, op: str) -> bool:
    return tag.upper() == op.upper()


def _difference(seen: list[str], tags: list[str]) -> str:
    for place, (tag, op) in enumerate(zip(seen, itertools.cycle(tags))):
        if not _same(tag, op):
            return f"op {place} of an inference is {tag}, not {op}"
    return f"an inference has {len(seen)} ops, not {len(tags)}"


def _grows(block: list[_Row], then: list[_Row]) -> bool:
    return len(then) > len(block) and then[: len(block)] == block


def _one_inference(blocks: list[list[_Row]], name: str) -> list[str]:
    """Without the model, the tags of one inference, as far as the log itself shows them."""
    longest = [tag for tag, _ in max(blocks, key=len)]
    count = len(longest)
    period = next(n for n in range(1, count + 1) if longest[n:] == longest[: count - n])
    if 2 * period <= count and sum(len(block) == count for block in blocks) < 2:
        raise TraceError(
            f"the ops in {name} repeat, so it may be one inference or several: pass the model"
        )
    return longest


def _ticks(text: str) -> int:
    """Some ports print the 32 bits as a signed number."""
    if not -(2**31) <= int(text) < 2**32:
        raise TraceError(f"{text} is no count of ticks, which have 32 bits")
    return int(text) % 2**32


def _csv_blocks(lines: Sequence[str], name: str, live: bool) -> Iterator[list[_Row]]:
    block: list[_Row] | None = None
    for line in lines:
        if _CSV_HEAD.search(line):
            yield from filter(None, [block])
            block = []
        elif block is not None and (row := _CSV_ROW.fullmatch(line)):
            if int(row[1]) != len(block):
                cause = "The port may be dropping bytes" if live else "Lines were lost or moved"
                raise TraceError(
                    f"in {name}, event {row[1]} comes where {len(block)} should. {cause}."
                )
            block.append((row[2], _ticks(row[3])))
        elif block is not None and re.match(rf"\d+{_NEXT}{_TAG}{_NEXT}\S", line):
            raise TraceError(f"{name} has a row whose ticks are not a plain number: {line[:100]}")
    yield from filter(None, [block])


def _log_blocks(lines: Sequence[str]) -> Iterator[list[_Row]]:
    for is_row, rows in itertools.groupby(map(_LOG_ROW.search, lines), bool):
        if is_row:
            yield [(row[1], _ticks(row[2])) for row in rows if row]


def _tag_tables(lines: Sequence[str], name: str, graph: Subgraph | None) -> _Inferences:
    tables: list[list[_Row]] = []
    rows: list[_Row] | None = None
    wrong = 0
    for line in lines:
        if _TAGS_HEAD.search(line):
            rows = []
        elif rows is not None and (end := _TAGS_END.fullmatch(line)):
            agrees = sum(ticks for _, ticks in rows) % 2**32 == _ticks(end[1])
            tables, wrong, rows = tables + [rows] * agrees, wrong + (not agrees), None
        elif rows is not None and (row := _TAGS_ROW.fullmatch(line)):
            rows.append((row[1], _ticks(row[2])))
    why = "as happens when LogTicksPerTagCsv() is called twice without ClearEvents()"
    if wrong and not tables:
        raise TraceError(f"the rows in {name} do not add up to its total, {why}")
    kinds = {step.node.op.upper() for step in graph.steps} if graph else None
    for table in tables:
        seen = {tag.upper() for tag, _ in table}
        if seen != (kinds := kinds or seen):
            what = "the model does not belong to {}" if graph else "{} mixes several models"
            raise TraceError(f"{what.format(name)}: only one of them has {min(seen ^ kinds)}")
    note = f"A table whose rows do not add up to its total is left out, {why}."
    return _Inferences(tables, merged=True, notes=(note,) * bool(wrong))


def _profile(found: _Inferences, name: str, graph: Subgraph | None, unit: str) -> Profile:
    ticks = np.array([[count for _, count in rows] for rows in found.rows], float)
    if not ticks.any():
        raise TraceError(_ZEROS.format(name))
    calls = Counter(step.node.op.upper() for step in graph.steps) if graph else Counter[str]()
    ops = []
    for index, (tag, _) in enumerate(found.rows[0]):
        op = Op(id=f"{index}:{tag}", kind=OPERATOR_CALL, op=tag, category=categorise(tag))
        if found.merged:
            op = replace(op, calls=calls[tag.upper()] or 1)
        elif graph:
            op = Op.of(graph.steps[index].node, OPERATOR_CALL)
        if is_partition(tag):
            why = "the firmware does not time the layers on the NPU"
            op = replace(op, kind=DELEGATE_CALL, delegate=tag, hidden_because=why, nodes=())
        ops.append(replace(op, samples=Samples.of(ticks[:, index])))
    total = Samples.of(ticks.sum(axis=1))
    notes = _SUM, *[_MERGED] * found.merged, *found.notes
    return Profile(
        runtime="tflite-micro",
        unit=unit,
        ops=tuple(ops),
        total=total,
        traced_total=total,
        notes=notes,
    )
