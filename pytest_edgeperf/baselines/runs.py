"""A run as trends need it, which is a small part of its record."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from typing import Self

from msgspec import Struct

from pytest_edgeperf.baselines.digest import digest_of
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.schema import (
    Accepted,
    Found,
    PairedChange,
    StoredBaseline,
    StoredOp,
    StoredRecord,
)
from pytest_edgeperf.profile.metric import BUILT_IN_METRICS
from pytest_edgeperf.profile.op import DELEGATE_CALL
from pytest_edgeperf.profile.table import placed


class Run(Struct, kw_only=True, frozen=True, gc=False):
    key: Key
    #: In ISO format.
    time: str
    #: Its place in the history: the time of its commit, in whole seconds, and then its own.
    order: tuple[float, float]
    commit: str | None
    branch: str | None
    dirty: bool
    verdict: str | None
    unit: str
    exact: bool
    total: float
    #: By layer, the time of its innermost ops.
    layer_times: dict[str, float]
    #: By name, the median of each other metric, and its unit.
    metrics: dict[str, tuple[float, str]]
    #: Digests of what ran with its software, and of what it ran on. None is not known.
    setup: str | None
    hardware: str | None
    model_sha256: str | None
    #: The rest are as StoredRecord describes them.
    subject: str | None
    paired: PairedChange | None
    found: Found | None
    accepted: Accepted | None
    owner: str | None

    @classmethod
    def of(cls, record: StoredRecord) -> Self:
        """Sum up a record. Raises one of DAMAGE if that contradicts itself."""
        run = record.run
        time = record.time.astimezone(UTC)
        setup = run.reference, sorted(run.software.items())
        return cls(
            key=Key(run.test, run.board, run.name),
            time=time.isoformat(timespec="seconds"),
            order=(record.committed or int(time.timestamp()), time.timestamp()),
            commit=record.commit,
            branch=record.branch,
            dirty=record.dirty,
            verdict=record.verdict,
            unit=run.unit,
            exact=run.exact,
            total=round(statistics.median(run.total.low), 2),
            layer_times=_layer_times(run.ops),
            metrics=_metrics(run),
            setup=digest_of(setup) if run.reference else None,
            hardware=digest_of((run.hardware.hardware,)) if run.hardware else None,
            model_sha256=run.reference.model.sha256 if run.reference else None,
            subject=record.subject,
            paired=record.paired,
            found=record.found,
            accepted=record.accepted,
            owner=record.owner,
        )


def _layer_times(ops: Sequence[StoredOp]) -> dict[str, float]:
    parents = {op.parent for op in ops}
    times: dict[str, float] = defaultdict(float)
    for op in ops:
        if op.id in parents:
            continue
        is_partition = op.kind == DELEGATE_CALL and not op.kernel
        name = op.op if is_partition else op.layer or op.op
        rounds = [time for time in op.times.low if time is not None]
        ran_in_all = len(rounds) == len(op.times.low)
        times[placed(name, op.phase, op.model)] += statistics.median(rounds) if ran_in_all else 0
    return dict(times)


def _metrics(run: StoredBaseline) -> dict[str, tuple[float, str]]:
    metrics = {}
    for name, values in run.metrics.items():
        definition = BUILT_IN_METRICS.get(name) or run.added_metrics[name]
        metrics[name] = statistics.median(values), definition.unit or run.unit
    return metrics
