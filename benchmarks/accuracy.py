"""How true the times are: python -m benchmarks.accuracy [FLOAT_MODEL.tflite ...]"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy import stats

from benchmarks.rig import ROOT, capturing
from benchmarks.rules import print_row
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.install.runtimes import install
from tests.support.native import build
from tests.support.tools import DATA, MODELS

# TVM takes two seconds to import.
PAIRS = {"mv2_xnnpack.pte": 80, "mobilenet.tflite": 80, "cnn.onnx": 120, "cnn.so": 24}


def totals(capture):
    print_row("Runtime", "Pairs", "Total / plain loop", "95% interval", "Traced / untraced")
    quiet = {"ORT_DISABLE_TELEMETRY": "1", "TVM_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name, pairs in PAIRS.items():
        executor, _ = capture(MODELS / name, rounds=1)
        runtime = Registry().runtimes[executor.request.runtime]
        site = install(executor.board, runtime, executor.request.managed)
        loop = [sys.executable, "-S", ROOT / "benchmarks" / "plain_loop.py", MODELS / name]
        env = os.environ | quiet | {"PYTHONPATH": site}
        ratios, overheads = [], []
        for pair in range(pairs):
            before = executor.round(False, None) if pair % 2 else None
            plain = float(subprocess.run(loop, env=env, capture_output=True, check=True).stdout)
            profile = before or executor.round(False, None)
            total = profile.total.statistic("median")
            ratios.append(total / plain)
            overheads.append(profile.traced_total.statistic("median") / total)
        interval = "{:.3f} to {:.3f}".format(*stats.quantile_test(ratios).confidence_interval())
        print_row(
            runtime.name,
            pairs,
            f"{np.median(ratios):.3f}",
            interval,
            f"{np.median(overheads):.2f}",
        )


def known_costs(capture):
    print_row("Test delegate", "True us", "Reported / true")
    with tempfile.TemporaryDirectory() as folder:
        npu = build(DATA / "litert" / "npu.c", folder)
        _, profile = capture(DATA / "litert" / "costs.tflite", delegate=npu, dissect=True)
    for op in profile.ops:
        if op.delegate:
            true = 100 * sum(node.shapes[-1][-1] for node in op.nodes)
            title = f"{op.kind} {''.join(node.layer for node in op.nodes)}"
            print_row(title, true, f"{op.samples.statistic('median') / true:.3f}")


def dissection(capture, models):
    def shares(profile):
        layers = [op for op in profile.ops if op.kind == "DELEGATE_OP"]
        whole = sum(op.samples.statistic("median") for op in layers)
        heavy = (op for op in layers if op.category in ("conv", "matmul"))
        return {op.nodes[0].id: 100 * op.samples.statistic("median") / whole for op in heavy}

    print_row("Model", "Conv and dense layers", "Worst error, points", "Seconds")
    for model in models:
        events = shares(capture(model)[1])
        start = time.monotonic()
        estimates = shares(capture(model, dissect=True)[1])
        seconds = time.monotonic() - start
        worst = max(abs(estimates.get(key, np.inf) - share) for key, share in events.items())
        print_row(os.path.basename(model), len(events), f"{worst:.1f}", f"{seconds:.1f}")


if __name__ == "__main__":
    with capturing() as capture:
        known_costs(capture)
        dissection(capture, [MODELS / "mobilenet.tflite", *map(os.path.abspath, sys.argv[1:])])
        totals(capture)
