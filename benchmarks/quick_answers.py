"""Changes that are plain at once, beside a retrained model: python -m benchmarks.quick_answers

Each is a whole run of pytest. MiniLM has the test that `edgeperf init` writes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.rig import ROOT
from benchmarks.rules import print_row
from benchmarks.shipped import MODELS, Suite

TRIALS = 3
CHANGES = {"MiniLM": "int8", "ResNet-50, ExecuTorch": "fallback"}


def use_starter_test(suite):
    (suite.folder / "test_it.py").unlink()
    shapes = ["--shape", "batch_size=1", "--shape", "sequence_length=128"]
    edgeperf = Path(sys.executable).with_name("edgeperf")
    done = suite.python(edgeperf, "init", "model.onnx", *shapes)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)


def main():
    print_row("Model", "Change", "Verdicts", "Seconds", "Retrained", "Of the retrained model's")
    for name, change in CHANGES.items():
        with tempfile.TemporaryDirectory() as folder:
            suite = Suite(Path(folder), ROOT, MODELS[name], {"url": "local://"})
            suite.use("base")
            if name == "MiniLM":
                use_starter_test(suite)
            suite.run("--edgeperf-update")
            runs = {change: [], "retrained": []}
            for _ in range(TRIALS):
                for variant in runs:
                    suite.use(variant)
                    runs[variant].append(suite.run())
        seconds = np.array([[run.seconds for run in own] for own in runs.values()])
        verdicts = ", ".join(sorted({run.verdict for run in runs[change]}))
        medians = (f"{median:.1f} s" for median in np.median(seconds, axis=1))
        print_row(name, change, verdicts, *medians, f"{np.median(seconds[0] / seconds[1]):.2f}")


if __name__ == "__main__":
    main()
