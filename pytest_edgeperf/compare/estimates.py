"""Which dissected layer is behind a slower partition. Estimates name; they decide nothing."""

from dataclasses import replace

import numpy as np

from pytest_edgeperf.compare.align import align
from pytest_edgeperf.compare.comparison import REGRESSED, Comparison, Finding
from pytest_edgeperf.compare.figures import Figures

# Of the whole slowdown. Estimates are too rough to blame anything smaller.
_LEAST_PART = 0.25


def with_estimates(comparison: Comparison, before: Figures, after: Figures) -> Comparison:
    """Add findings from two dissected captures to the paired comparison of their models."""
    total = comparison.total
    if comparison.verdict != REGRESSED or total is None or total.explains <= 0:
        return comparison
    # The captures were taken at other times: bring each to the total that the pairs gave.
    old, new = (
        np.median(side.op_times.median, axis=1) * (paired or 0) / np.median(side.total.median)
        for side, paired in ((before, total.before), (after, total.after))
    )
    blamed = [
        Finding(
            type="slower",
            layer=after.ops[j].layer,
            op=after.ops[j].op,
            change=float(new[j] / old[i] - 1) if old[i] else None,
            before=float(old[i]),
            after=float(new[j]),
            basis="estimated",
        )
        for i, j in align(before.ops, after.ops).pairs
        if before.ops[i].basis == after.ops[j].basis == "estimated"
        and new[j] - old[i] > _LEAST_PART * total.explains
    ]
    if not blamed:
        return comparison
    covered = {op.delegate for op in after.ops}
    rest = [f for f in comparison.findings if not (f.type == "slower" and f.op and f.op in covered)]
    known = {finding.layer for finding in rest if finding.op}
    fresh = sorted((f for f in blamed if f.layer not in known), key=lambda f: -f.explains)
    return replace(comparison, findings=(*fresh, *rest))
