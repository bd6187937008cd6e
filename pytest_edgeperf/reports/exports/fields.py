"""What the exports say of each op."""

from collections.abc import Mapping

from pytest_edgeperf.profile.summary import OpSummary

#: By an op's id, its change: 0.42 is 42% slower.
Changes = Mapping[str, float]

#: The attributes of an `OpSummary` that are exported under their own names.
OP_FIELDS = (
    "op",
    "category",
    "layer",
    "delegate",
    "basis",
    "calls",
    "n",
    "mean",
    "median",
    "p95",
    "min",
    "max",
    "share",
)


def change_of(op: OpSummary, changes: Changes) -> float | None:
    """Return an op's change, rounded, or None if it was not compared."""
    if op.id not in changes:
        return None
    return round(changes[op.id], 4)
