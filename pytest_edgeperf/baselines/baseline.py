"""Baseline files: small JSON, one line to an op, to commit and review."""

import contextlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

import msgspec
import numpy as np

from pytest_edgeperf.artifact import refuse_lfs_pointer
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.reference import Reference
from pytest_edgeperf.baselines.schema import (
    BASELINE_FORMAT,
    DAMAGE,
    OpTimes,
    StoredBaseline,
    StoredNode,
    StoredOp,
    Totals,
)
from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.compare.rounds import RoundStats, Series
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS
from pytest_edgeperf.profile.op import Node, Op, Source
from pytest_edgeperf.profile.samples import Floats

_APART = ("nodes", "times")


@dataclass(frozen=True)
class Baseline:
    key: Key
    runtime: str
    software: Mapping[str, str]
    stats: RoundStats
    #: Both are None for a trace that was captured elsewhere.
    board: BoardInfo | None
    reference: Reference | None
    #: The model or the trace: its path from the root folder, or else its name.
    file: str | None = None
    commit: str | None = None
    #: Whether a tracked file differed from that commit.
    dirty: bool = False

    @property
    def model(self) -> str | None:
        return self.file or (self.reference.model.name if self.reference else None)

    def is_of_same_file(self, other: "Baseline") -> bool:
        """Older baselines know only the name of their model."""
        ours, theirs = self.model or "", other.model or ""
        if self.file and other.file:
            return ours == theirs
        return PurePosixPath(ours).name == PurePosixPath(theirs).name

    def to_stored(self, root: Path) -> StoredBaseline:
        stats = self.stats
        nodes = {node.id: node for op in stats.ops for node in op.nodes}
        return StoredBaseline(
            format=BASELINE_FORMAT,
            **asdict(self.key),
            file=self.file,
            commit=self.commit,
            dirty=self.dirty,
            runtime=self.runtime,
            software=dict(self.software),
            hardware=self.board,
            reference=self.reference.data if self.reference else None,
            inputs=stats.inputs,
            unit=stats.unit,
            exact=stats.exact,
            total=Totals(**_rounded(stats.total)),
            traced_total=Totals(**_rounded(stats.traced_total)),
            quantiles=tuple(round(value, 2) for value in stats.quantiles),
            metrics={m.name: own.round(2).tolist() for m, own in stats.metrics.items()},
            phases={name: Totals(**_rounded(own)) for name, own in stats.phases.items()},
            ops=[
                StoredOp(
                    **_to_stored(op, StoredOp, root),
                    nodes=[node.id for node in op.nodes],
                    times=OpTimes(**_rounded(stats.op_times, row)),
                )
                for row, op in enumerate(stats.ops)
            ],
            nodes=[StoredNode(**_to_stored(node, StoredNode, root)) for node in nodes.values()],
        )

    def to_text(self, root: Path) -> str:
        lines = []
        for key, value in msgspec.to_builtins(self.to_stored(root)).items():
            if key in ("ops", "nodes"):
                rows = ",".join(f"\n    {json.dumps(row)}" for row in value)
                lines.append(f'  "{key}": [{rows}\n  ]')
            else:
                lines.append(f'  "{key}": {json.dumps(value)}')
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_stored(cls, stored: StoredBaseline) -> Self:
        """Raises one of DAMAGE."""
        nodes = {node.id: Node(**_from_stored(node)) for node in stored.nodes}
        ops = (Op(**_from_stored(op), nodes=tuple(nodes[n] for n in op.nodes)) for op in stored.ops)
        # Rows of different lengths cannot make one array.
        rows: list[Totals | OpTimes] = [stored.total, stored.traced_total, *stored.phases.values()]
        rows += [op.times for op in stored.ops]
        times = np.array(list(map(msgspec.structs.astuple, rows)), float).swapaxes(0, 1)
        times = np.concatenate([times, np.full_like(times[:2], np.nan)])
        reference = Reference.checked(stored.reference) if stored.reference else None
        metrics = {name: own for name, own in stored.metrics.items() if name in BUILT_IN_METRICS}
        if reference:
            # Baselines that hold no metrics still have the sizes of their files.
            metrics.setdefault("model_size", [float(reference.model_size)])
        stats = RoundStats(
            unit=stored.unit,
            quantiles=stored.quantiles,
            exact=stored.exact,
            inputs=stored.inputs or None,
            ops=tuple(ops),
            total=Series(*times[:, 0]),
            traced_total=Series(*times[:, 1]),
            phases={name: Series(*times[:, row]) for row, name in enumerate(stored.phases, 2)},
            op_times=Series(*times[:, 2 + len(stored.phases) :]),
            metrics={BUILT_IN_METRICS[name]: np.array(own) for name, own in metrics.items()},
        )
        return cls(
            key=Key(stored.test, stored.board, stored.name),
            runtime=stored.runtime,
            software=stored.software,
            stats=stats,
            board=stored.hardware,
            reference=reference,
            file=stored.file,
            commit=stored.commit,
            dirty=stored.dirty,
        )


def is_baseline(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return re.search(rb'"format":\s*\d+,\s*"test":', file.read(100)) is not None
    return False


def read_baseline(path: Path) -> Baseline:
    try:
        refuse_lfs_pointer(path, text := path.read_bytes())
        data = json.loads(text)
        if data["format"] > BASELINE_FORMAT:
            raise UsageError(
                f"{path} has format {data['format']}: upgrade pytest-edgeperf to read it"
            )
        return Baseline.from_stored(msgspec.convert(data, StoredBaseline))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except DAMAGE as error:
        raise UsageError(
            f"the baseline {path} is damaged ({type(error).__name__}: {error}). Restore it from "
            "version control, or record it again with --edgeperf-update."
        ) from error


def _rounded(series: Series, row: int | None = None) -> dict[str, Any]:
    def rounded(values: Floats) -> list[float | None]:
        return [None if math.isnan(value) else round(value, 2) for value in values.tolist()]

    kept = {key: getattr(series, key) for key in Totals.__struct_fields__}
    return {key: rounded(values if row is None else values[row]) for key, values in kept.items()}


def _to_stored(item: Op | Node, form: type[msgspec.Struct], root: Path) -> dict[str, Any]:
    values = {key: getattr(item, key) for key in form.__struct_fields__ if key not in _APART}
    if item.source:
        # The folders of the machine that exported the model are nobody else's business.
        file = PurePosixPath(item.source.file.replace("\\", "/"))
        if file.is_relative_to(root.as_posix()):
            file = file.relative_to(root.as_posix())
        absolute = file.is_absolute() or ":" in file.parts[0]
        values["source"] = file.name if absolute else str(file), item.source.line
    return values


def _from_stored(item: StoredOp | StoredNode) -> dict[str, Any]:
    values = {key: getattr(item, key) for key in item.__struct_fields__ if key not in _APART}
    return values | {"source": Source(*item.source) if item.source else None}
