"""Profiles with chosen figures, for the parts that are pure functions of them."""

from dataclasses import replace

import numpy as np

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.profile.category import categorise
from pytest_edgeperf.profile.op import Node, Op, Source
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.regression.candidate import Candidate


def node(layer, op="conv", size=8, line=1):
    return Node(f"{layer}:{op}", op, categorise(op), layer, Source("net.py", line), ((size,),))


def cpu(own, us):
    return Op.of(own, "OPERATOR_CALL"), us


def inner(own, us, fused=(), partition="p"):
    op, _ = cpu(own, us)
    keys = {"parent": partition, "delegate": "Npu", "basis": "inferred", "nodes": (own, *fused)}
    return replace(op, kind="DELEGATE_OP", **keys), us


def partition(nodes, us, id="p"):
    keys = {"op": "Npu", "delegate": "Npu", "category": "other", "hidden_because": "it is opaque"}
    return Op(id=id, kind="DELEGATE_CALL", nodes=tuple(nodes), **keys), us


def made(rows, rounds=1, iterations=20, noise=0.0, seed=0, slowdown=1.0, overhead=0.0):
    """Each round is slower by up to `noise` as a whole, and each sample by a tenth of that."""
    rng = np.random.default_rng(seed)
    board = slowdown * (1 + noise * rng.random((rounds, 1)))
    times = [us * board * (1 + noise / 10 * rng.random((rounds, iterations))) for _, us in rows]
    top = sum(t for (op, _), t in zip(rows, times, strict=True) if op.parent is None)
    total = Samples.of(*top + overhead)
    ops = [replace(op, samples=Samples.of(*t)) for (op, _), t in zip(rows, times, strict=True)]
    return Profile(runtime="made", ops=tuple(ops), total=total, traced_total=total)


def held(profile, board="pi4", **options):
    return Measurement(Checks(Candidate(profile), board, **options))
