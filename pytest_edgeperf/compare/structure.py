"""Findings that need no statistics: layers that came, went or left their delegate."""

import math
from dataclasses import replace

import numpy as np

from pytest_edgeperf.compare.align import Alignment, Placed
from pytest_edgeperf.compare.comparison import Finding
from pytest_edgeperf.compare.figures import Figures
from pytest_edgeperf.profile.op import DELEGATE_CALL, OPERATOR_CALL


def structural_findings(before: Figures, after: Figures, alignment: Alignment) -> list[Finding]:
    findings = [
        replace(_about("fell_back", now), before=_time(before, was), after=_time(after, now))
        for was, now in alignment.fell_back
    ]
    old, new = (sum(op.kind == DELEGATE_CALL for op in side.ops) for side in (before, after))
    # With no word of what the partitions held, their loss is all there is to go by.
    vanished = old and not any(op.kind != OPERATOR_CALL for op in after.ops) and not findings
    findings += [
        replace(_about("fell_back" if vanished else "added", now), after=_time(after, now))
        for now in alignment.added
        if _worth_telling(now)
    ]
    findings += [
        replace(_about("removed", was), before=_time(before, was))
        for was in alignment.removed
        if _worth_telling(was)
    ]
    if old != new:
        findings.append(Finding(type="partitions", before=old, after=new))
    return findings


def _worth_telling(placed: Placed) -> bool:
    return not placed.fused and placed.node.category != "bookkeeping"


def _about(kind: str, placed: Placed) -> Finding:
    node = placed.node
    return Finding(type=kind, layer=node.layer, op=node.op, source=node.source)


def _time(figures: Figures, placed: Placed) -> float | None:
    if placed.op is None:
        return None
    time = float(np.median(figures.op_times.median[placed.op]))
    return None if math.isnan(time) else time
