"""Plain-text tables for failure messages and the terminal."""

from collections.abc import Iterable, Sequence

from pytest_edgeperf.errors import without_log_commands
from pytest_edgeperf.profile.op import Op, Source
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity

_LONGEST_OP = 60


def printable(text: str) -> str:
    """Names come from models and boards: none may move the cursor, start a line or command CI."""
    escaped = (char if char.isprintable() else repr(char)[1:-1] for char in text)
    return without_log_commands("".join(escaped))


def table(rows: Iterable[Sequence[str]], indent: str = "  ") -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(indent + line.rstrip() for line in lines)


def shortened(op: str) -> str:
    """Some tools name an op after all that was fused into it."""
    return op if len(op) <= _LONGEST_OP else f"{op[: _LONGEST_OP - 3]}..."


def placed(name: str, phase: str | None, model: str | None = None) -> str:
    """A layer's name, with where in a workload it ran."""
    where = " of ".join(dict.fromkeys(filter(None, [phase, model])))
    return f"{name} in {where}" if where else name


def layer_cell(op: Op) -> str:
    if not op.is_partition and op.basis != "estimated":
        return op.layer or "-"
    layers = list(dict.fromkeys(node.layer for node in op.nodes if node.layer)) or ["-"]
    return f"{layers[0]} .. {layers[-1]}" if layers[1:] else layers[0]


def remark(source: Source | None, basis: str | None) -> str:
    """Where an op comes from, and how far its name and time can be trusted."""
    caveat = {"inferred": "(name inferred)", "estimated": "(estimated)"}.get(basis or "", "")
    return f"{source.in_full if source else ''} {caveat}".strip()


def costliest(ops: Iterable[Op]) -> Op | None:
    return max(
        ops, key=lambda op: op.samples.statistic("median") if op.samples else 0, default=None
    )


def slowest(profile: Profile, ops: Iterable[Op], limit: int = 5, descend: bool = True) -> str:
    """A table of the slowest of `ops`, or of the finest rows under them."""
    ops = list(profile.leaves(ops) if descend else ops)
    timed = [(op.samples.statistic("median"), op) for op in ops if op.samples]
    rows = [("layer", "op", "mean" if profile.averaged else "median", "share", "")]
    for median, op in sorted(timed, key=lambda pair: -pair[0])[:limit]:
        share = profile.share(op.samples) if op.samples else None
        figures = (str(Quantity(median, profile.unit)), "-" if share is None else f"{share:.1f}%")
        rows.append(
            (
                placed(layer_cell(op), op.phase, op.model),
                shortened(op.op),
                *figures,
                remark(op.source, op.basis),
            )
        )
    rows += [(layer_cell(op), op.op, "unknown", "-", "") for op in ops if not op.samples]
    return table(rows[: limit + 1])
