"""Untouched models against their baselines, beside the neighbours: python -m benchmarks.untouched

Each trial is a whole run of pytest, so a board that seems to have got slower could fail it.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.neighbours import neighbours
from benchmarks.rig import ROOT
from benchmarks.rules import print_row
from benchmarks.shipped import MODELS, SMALL_MODELS, Suite


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4, help="for each model")
    parser.add_argument("--without", nargs="*", default=[], help="models that are not at hand")
    given = parser.parse_args()
    print_row("Model", "Bytes of its baseline", "Not `unchanged`")
    for name, model in (SMALL_MODELS | MODELS).items():
        if name in given.without:
            continue
        with tempfile.TemporaryDirectory() as folder:
            board = {"url": "local://", "python": sys.executable, "lock": Path(folder, "lock")}
            suite = Suite(Path(folder), ROOT, model, board)
            suite.use("base")
            suite.run("--edgeperf-update")
            (baseline,) = suite.folder.glob("edgeperf-baselines/**/*.json")
            with neighbours():
                alarms = sum(suite.run().verdict != "unchanged" for _ in range(given.trials))
            print_row(name, baseline.stat().st_size, f"{alarms} of {given.trials}")


if __name__ == "__main__":
    main()
