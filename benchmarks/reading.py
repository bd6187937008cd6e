"""ETDump and ETRecord to a table, beside Inspector: python -m benchmarks.reading TORCH_PYTHON"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import EDGEPERF, cost, in_turn
from benchmarks.rules import print_row
from tests.support.tools import MODELS

MODEL = MODELS / "mv2_portable.pte"


def main(python):
    inspector = [python, Path(__file__).with_name("with_inspector.py"), MODEL]
    print_row("Runs", "edgeperf show", "Inspector", "Times faster", "Of its memory")
    for runs in (10, 1000):
        with tempfile.TemporaryDirectory() as folder:
            etdump = Path(folder, "run.etdp")
            cost([*inspector, etdump, runs])
            commands = {0: [EDGEPERF, "show", etdump, "--model", MODEL], 1: [*inspector, etdump]}
            ours, theirs = in_turn(commands, 5).values()
        time, memory = np.median(ours / theirs, axis=0)
        cells = ("{:.2f} s, {:.0f} MB".format(*np.median(c, axis=0)) for c in (ours, theirs))
        print_row(runs, *cells, f"{1 / time:.1f}", f"{memory:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
