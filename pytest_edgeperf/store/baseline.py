"""Baseline files: small JSON, one line to an op, to commit and review."""

import contextlib
import hashlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np

from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.compare.figures import Figures, Series
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.op import Node, Op, Source
from pytest_edgeperf.profile.samples import Floats
from pytest_edgeperf.store.reference import Reference

FORMAT = 1
#: What reading a stored file raises if it is not as it was written.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Key:
    #: The test's id from the root folder, which holds the board's name.
    test: str
    board: str
    name: str | None = None

    def path(self, folder: Path) -> Path:
        file, _, function = self.test.partition("::")
        leaf = function.replace("::", ".").removesuffix(f"[{self.board}]")
        parts = [self.board, *PurePosixPath(file.removesuffix(".py")).parts, leaf]
        *folders, stem = map(_file_name, parts)
        return folder.joinpath(
            *folders, f"{stem}{f'@{_file_name(self.name)}' if self.name else ''}.json"
        )


@dataclass(frozen=True)
class Baseline:
    key: Key
    runtime: str
    software: Mapping[str, str]
    figures: Figures
    #: Both are None for a trace that was captured elsewhere.
    board: BoardInfo | None
    reference: Reference | None

    def to_json(self, root: Path) -> dict[str, Any]:
        figures = self.figures
        nodes = {node.id: node for op in figures.ops for node in op.nodes}
        head = {
            "format": FORMAT,
            **asdict(self.key),
            "runtime": self.runtime,
            "software": dict(self.software),
            "hardware": asdict(self.board) if self.board else None,
            "reference": self.reference and self.reference.data,
            "inputs": figures.inputs,
            "unit": figures.unit,
            "exact": figures.exact,
            "total": _series(figures.total),
            "traced_total": _series(figures.traced_total),
            "quantiles": [round(value, 2) for value in figures.quantiles],
        }
        ops = [
            _fields(op, root)
            | {"nodes": [node.id for node in op.nodes], "times": _series(figures.op_times, row)}
            for row, op in enumerate(figures.ops)
        ]
        return head | {"ops": ops, "nodes": [_fields(node, root) for node in nodes.values()]}

    def to_text(self, root: Path) -> str:
        lines = []
        for key, value in self.to_json(root).items():
            if key in ("ops", "nodes"):
                rows = ",".join(f"\n    {json.dumps(row)}" for row in value)
                lines.append(f'  "{key}": [{rows}\n  ]')
            else:
                lines.append(f'  "{key}": {json.dumps(value)}')
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Raises one of DAMAGE."""
        nodes = {entry["id"]: Node(**_typed(entry)) for entry in data["nodes"]}
        times = [entry.pop("times") for entry in data["ops"]]
        for entry in data["ops"]:
            entry["nodes"] = tuple(nodes[key] for key in entry["nodes"])
        figures = Figures(
            unit=data["unit"],
            quantiles=tuple(map(float, data["quantiles"])),
            exact=bool(data["exact"]),
            inputs=tuple(data["inputs"]) if data["inputs"] else None,
            ops=tuple(Op(**_typed(entry)) for entry in data["ops"]),
            total=Series(**{k: np.array(v, float) for k, v in data["total"].items()}),
            traced_total=Series(**{k: np.array(v, float) for k, v in data["traced_total"].items()}),
            op_times=Series(**{k: np.array([row[k] for row in times], float) for k in times[0]}),
        )
        totals = np.array([*vars(figures.total).values(), *vars(figures.traced_total).values()])
        if not (
            totals.size
            and (totals >= 0).all()
            and totals.shape[1:] == figures.op_times.low.shape[1:]
        ):
            raise ValueError("its rounds are missing or are not times")
        if not all(isinstance(data[key] or "", str) for key in ("test", "board", "name", "unit")):
            raise ValueError("a name is not text")
        return cls(
            key=Key(data["test"], data["board"], data["name"]),
            runtime=data["runtime"],
            software=dict(data["software"]),
            figures=figures,
            board=BoardInfo(**data["hardware"]) if data["hardware"] else None,
            reference=Reference.checked(data["reference"]) if data["reference"] else None,
        )


def is_baseline(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return re.search(rb'"format":\s*\d+,\s*"test":', file.read(100)) is not None
    return False


def read_baseline(path: Path) -> Baseline:
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            raise UsageError(
                f"{path} has format {data['format']}: upgrade pytest-edgeperf to read it"
            )
        return Baseline.from_json(data)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except DAMAGE as error:
        raise UsageError(
            f"the baseline {path} is damaged ({type(error).__name__}: {error}). Restore it from "
            "version control, or record it again with --edgeperf-update."
        ) from error


def _file_name(text: str) -> str:
    """A name that every file system takes; if that loses anything, a hash keeps it apart."""
    safe = re.sub(r"^\.|[^\w.-]+", "_", text, flags=re.ASCII)[:80]
    return safe if safe == text else f"{safe}{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"


def _series(series: Series, row: int | None = None) -> dict[str, list[float | None]]:
    def rounded(values: Floats) -> list[float | None]:
        return [None if math.isnan(value) else round(value, 2) for value in values.tolist()]

    return {key: rounded(v if row is None else v[row]) for key, v in vars(series).items()}


def _fields(item: Op | Node, root: Path) -> dict[str, Any]:
    fields = {
        k: v for k, v in vars(item).items() if v and k not in ("nodes", "samples", "interval")
    }
    if item.source:
        # The folders of the machine that exported the model are nobody else's business.
        file = PurePosixPath(item.source.file.replace("\\", "/"))
        if file.is_relative_to(root.as_posix()):
            file = file.relative_to(root.as_posix())
        absolute = file.is_absolute() or ":" in file.parts[0]
        fields["source"] = [file.name if absolute else str(file), item.source.line]
    return fields


def _typed(entry: dict[str, Any]) -> dict[str, Any]:
    source = Source(*entry["source"]) if "source" in entry else None
    return entry | {"source": source, "shapes": tuple(map(tuple, entry.get("shapes", ())))}
