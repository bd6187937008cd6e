"""Bisections of 32 commits, each of which retrains the model, beside the noisy neighbours.

usage: bisection.py LOG  From one commit on, chosen at random, the model has 22 layers for 20.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.neighbours import neighbours
from benchmarks.rig import ROOT
from pytest_edgeperf.formats.flatbuffer import Reader
from pytest_edgeperf.settings import load_settings

TRIALS, COMMITS = 20, 32


def retrained(name, seed):
    data = bytearray((ROOT / "build/models" / name).read_bytes())
    for buffer in Reader(bytes(data)).root().tables(4):
        start, size = buffer.span(0)
        weights = 0.1 * np.random.default_rng([seed, start]).standard_normal(size // 4, "float32")
        data[start : start + size] = weights.tobytes()
    return data


def trial(seed):
    guilty, version = (
        random.Random(seed).randint(1, COMMITS),
        load_settings(ROOT / "example_suite").runtimes["litert"],
    )
    with tempfile.TemporaryDirectory() as name:
        folder, commits = Path(name), []

        def git(*words):
            argv = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
            return subprocess.check_output(argv, cwd=folder, text=True).strip()

        git("init", "-q")
        settings = f'lock = "{folder}/lock"\nruntimes = {{ litert = "{version}" }}'
        (folder / "pyproject.toml").write_text(f"[tool.edgeperf.boards.local]\n{settings}")
        for index in range(COMMITS + 1):
            model = "small_longer.tflite" if index >= guilty else "small.tflite"
            (folder / "net.tflite").write_bytes(retrained(model, 100 * seed + index))
            git("add", "net.tflite")
            git("commit", "-qm", f"Retrain {index}")
            commits.append(git("rev-parse", "HEAD"))
        argv = [
            Path(sys.executable).with_name("edgeperf"),
            "bisect",
            commits[0],
            "HEAD",
            "net.tflite",
        ]
        start = time.monotonic()
        found = json.loads(
            subprocess.run([*argv, "--json"], cwd=folder, capture_output=True).stdout
        )
    return {
        "seed": seed,
        "right": found["commit"] == commits[guilty],
        "comparisons": len(found["steps"]),
        "several": found["several_steps"],
        "change": found["total"]["change"],
        "seconds": time.monotonic() - start,
    }


if __name__ == "__main__":
    log = Path(sys.argv[1])
    rows = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
    with neighbours(), ThreadPoolExecutor(3) as pool:
        for row in pool.map(trial, set(range(TRIALS)) - {row["seed"] for row in rows}):
            rows.append(row)
            with log.open("a") as file:
                print(json.dumps(row), file=file)
    total = {key: sum(row[key] for row in rows) for key in ("right", "several")}
    middle = {key: np.median([row[key] for row in rows]) for key in ("change", "seconds")}
    most = max(row["comparisons"] for row in rows)
    print(f"Right in {total['right']} of {len(rows)}, with at most {most} comparisons.")
    print(f"A median of {middle['seconds']:.0f} s, and a step of {middle['change']:+.1%}.")
    print(f"It was taken for several steps {total['several']} times.")
