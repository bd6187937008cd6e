"""The total on each GPU back end, beside an interleaved plain loop that reads its outputs."""

import os
import subprocess
import sys

import numpy as np

from benchmarks.rig import ROOT, one_round, own_board
from benchmarks.rules import median_ratio, print_row
from pytest_edgeperf.api.profiler import Profiler
from tests.support.vulkan import software_gpu

REPEATS, ITERATIONS = 41, 20
_TIMED = f"""
times = []
for _ in range({ITERATIONS + 6}):
    start = time.perf_counter()
    infer()
    times.append(time.perf_counter() - start)
print(1e6 * np.median(times[6:]), flush=True)
os._exit(0)
"""
_LOOPS = {
    "gpu": """
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator
model = CompiledModel.from_file(sys.argv[1], HardwareAccelerator.GPU)
inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
inputs[0].write(np.random.rand(16 * 16 * 3).astype("float32"))
def infer():
    model.run_by_index(0, inputs, outputs)
    outputs[0].read(16 * 16 * 8, np.float32)
""",
    "webgpu": """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["WebGpuExecutionProvider"])
feed = {"image": np.random.rand(1, 3, 16, 16).astype("float32")}
def infer():
    session.run(None, feed)
""",
}

if __name__ == "__main__":
    print_row("Back end", "Total", "Of a plain loop's")
    with own_board(runtimes={"litert": "2.4.1", "onnxruntime": "1.27.0"}) as (project, board):
        for delegate, suffix in ("gpu", "tflite"), ("webgpu", "onnx"):
            model, env = ROOT / f"tests/data/gpu/heavy.{suffix}", software_gpu()
            profiler = Profiler(project, board, "", ROOT)
            executor = profiler.profile(
                model, delegate=delegate, env=env, rounds=1
            )._candidate.executor
            site = f"{board.shell.workdir}/trees/{executor.deployment.trees[0]}"
            env |= {"PYTHONPATH": site, "OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
            script = f"import os, sys, time, numpy as np{_LOOPS[delegate]}{_TIMED}"
            ours, theirs = [], []
            for _ in range(REPEATS):
                ours.append(one_round(executor, ITERATIONS).total.statistic("median"))
                argv = [sys.executable, "-S", "-c", script, model]
                done = subprocess.run(argv, env=os.environ | env, capture_output=True, check=True)
                theirs.append(float(done.stdout.split()[-1]))
            print_row(delegate, f"{np.median(ours) / 1000:.1f} ms", median_ratio(ours, theirs))
