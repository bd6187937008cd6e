"""Plain-text tables for failure messages and the terminal."""

from collections.abc import Iterable, Sequence

from pytest_edgeperf.errors import without_log_commands
from pytest_edgeperf.profile.layers import layers_of
from pytest_edgeperf.profile.op import Op, Source
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity

_LONGEST_OP = 60
_ELLIPSIS = "..."
# By an op's basis, what a reader has to know of its row.
_CAVEATS = {"inferred": "(name inferred)", "estimated": "(estimated)"}


def printable(text: str) -> str:
    """Escape text so that it cannot move the cursor, start a line or command CI.

    Names come from models and boards, so they may hold anything.
    """
    characters = []
    for character in text:
        if character.isprintable():
            characters.append(character)
        else:
            characters.append(character.encode("unicode_escape").decode())
    return without_log_commands("".join(characters))


def table(rows: Iterable[Sequence[str]], indent: str = "  ") -> str:
    """Lay out rows of equal length in columns. Every cell is made printable."""
    safe_rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*safe_rows, strict=True)]
    lines = []
    for row in safe_rows:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(indent + "  ".join(padded).rstrip())
    return "\n".join(lines)


def shortened(op: str) -> str:
    """Cut a long name short. Some tools name an op after all that was fused into it."""
    if len(op) <= _LONGEST_OP:
        return op
    return op[: _LONGEST_OP - len(_ELLIPSIS)] + _ELLIPSIS


def placed(name: str, phase: str | None, model: str | None = None) -> str:
    """Add to a layer's name where in a workload it ran, as in "proj in decode of decoder"."""
    if phase and model and phase != model:
        return f"{name} in {phase} of {model}"
    if phase or model:
        return f"{name} in {phase or model}"
    return name


def layer_cell(op: Op) -> str:
    """Return an op's layer, or for a partition or an estimate its first and its last layer."""
    if not op.is_partition and op.basis != "estimated":
        return op.layer or "-"
    layers = layers_of(op)
    if not layers:
        return "-"
    if len(layers) == 1:
        return layers[0]
    return f"{layers[0]} .. {layers[-1]}"


def remark(source: Source | None, basis: str | None) -> str:
    """Say where an op comes from, and how far its name and time can be trusted."""
    line = source.in_full if source else ""
    caveat = _CAVEATS.get(basis or "", "")
    return f"{line} {caveat}".strip()


def costliest(profile: Profile, ops: Iterable[Op]) -> Op | None:
    """Return the op that usually takes the longest, or None if there are no ops."""
    return max(ops, key=lambda op: profile.usual.ops.get(op.id, 0), default=None)


def slowest(profile: Profile, ops: Iterable[Op], limit: int = 5, descend: bool = True) -> str:
    """Lay out a table of the slowest ops. Those that have no time come last.

    Args:
        profile: The profile that holds the ops.
        ops: The ops to choose from.
        limit: The most rows to show.
        descend: Whether to show the finest rows under `ops` in their place.
    """
    ops = list(profile.leaves(ops) if descend else ops)
    timed = [op for op in ops if op.samples]
    timed.sort(key=lambda op: -profile.usual.ops[op.id])
    untimed = [op for op in ops if not op.samples]
    titles = ("layer", "op", profile.usual_statistic, "share", "")
    rows = [_row(profile, op) for op in (timed + untimed)[:limit]]
    return table([titles, *rows])


def _row(profile: Profile, op: Op) -> tuple[str, ...]:
    if op.samples is None:
        return layer_cell(op), op.op, "unknown", "-", ""
    share = profile.share([op])
    return (
        placed(layer_cell(op), op.phase, op.model),
        shortened(op.op),
        str(Quantity(profile.usual.ops[op.id], profile.unit)),
        "-" if share is None else f"{share:.1f}%",
        remark(op.source, op.basis),
    )
