"""A whole test, against the first release: python -m benchmarks.speed LOG [TRIALS]

Each trial is a new run of pytest beside the noisy neighbours, and the two versions alternate.
"""

import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.live import MODELS, read
from benchmarks.neighbours import neighbours
from benchmarks.rig import ROOT
from benchmarks.rules import print_row
from tests.support.sshd import Sshd
from tests.support.wire import Wire

RELEASE = "2c1c1eb"
# The model, its suffix, the board and the threads. The last four get fewer trials.
CASES = [
    *(("small", suffix, board, 1) for board in ("local", "ssh") for suffix in (".pte", ".tflite")),
    ("large", ".pte", "local", 1),
    ("small", ".tflite", "local", 2),
    ("small", ".onnx", "local", 1),
    ("small", ".so", "local", 1),
]
TEST = """
import json, pathlib, time

def test_it(edgeperf):
    start = time.perf_counter()
    profile = edgeperf.profile("model{}", threads={})
    captured = time.perf_counter()
    profile.compare()
    pathlib.Path("seconds").write_text(json.dumps([captured - start, time.perf_counter() - start]))
"""


def run(folder, source, model, *options):
    """The seconds of the capture, and of the whole test."""
    for file in model, model.with_suffix(".etrecord"):
        if file.exists() and (file is model or model.suffix == ".pte"):
            shutil.copy(file, folder / f"model{file.suffix}")
    argv = [sys.executable, "-m", "pytest", "-p", "no:labgrid", "-p", "no:benchmark", *options]
    env = os.environ | {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return json.loads((folder / "seconds").read_text())


def prepare(top, case, boards, sources):
    name, suffix, board, threads = case
    (folder := top / "-".join(map(str, case))).mkdir()
    keys = "".join(f"{key} = {json.dumps(str(value))}\n" for key, value in boards[board].items())
    settings = (ROOT / "example_suite/pyproject.toml").read_text()
    settings += f'board = "b"\nhistory = false\n[tool.edgeperf.boards.b]\n{keys}'
    (folder / "pyproject.toml").write_text(settings)
    (folder / "test_it.py").write_text(TEST.format(suffix, threads))
    # This also puts the models and each version's agent on the board.
    run(folder, sources["today"], MODELS / f"{name}_retrained{suffix}", "--edgeperf-update")
    run(folder, sources["release"], MODELS / f"{name}{suffix}", "--edgeperf-update")
    return folder


def trial(folder, case, sources):
    retrained, same = (MODELS / f"{case[0]}{end}{case[1]}" for end in ("_retrained", ""))
    versions = random.sample(sorted(sources), 2)
    seconds = {version: run(folder, sources[version], retrained) for version in versions}
    return {"case": list(case), "identical": run(folder, sources["today"], same), **seconds}


def ratio(pairs):
    """The geometric mean, with its 95% interval."""
    logs = np.log([first / second for first, second in pairs])
    low, high = np.exp(stats.t.interval(0.95, len(logs) - 1, logs.mean(), stats.sem(logs)))
    return f"{np.exp(logs.mean()):.2f} ({low:.2f} to {high:.2f})"


def summarise(results):
    columns = (
        "Release",
        "Today",
        "Times as fast",
        "Capture, of the release's",
        "Identical, in captures",
    )
    print_row("Model", "Board", "Trials", *columns)
    print_row(*["---"] * 8)
    for case in CASES:
        if len(own := [result for result in results if result["case"] == list(case)]) > 1:
            print_row(
                f"{case[0]}{case[1]}" + ", 2 threads" * (case[3] - 1),
                case[2],
                len(own),
                *(f"{np.median([r[key][1] for r in own]):.1f} s" for key in ("release", "today")),
                ratio((r["release"][1], r["today"][1]) for r in own),
                ratio((r["today"][0], r["release"][0]) for r in own),
                ratio(r["identical"][::-1] for r in own),
            )


def main(log, trials=8):
    log = Path(log)
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        archive = subprocess.check_output(["git", "archive", RELEASE, "pytest_edgeperf"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=top, check=True)
        server = stack.enter_context(Sshd(top / "server"))
        wire = stack.enter_context(contextlib.closing(Wire(server.port, delay=0.025)))
        common = {"python": sys.executable, "workdir": Path.home() / ".cache/edgeperf"}
        common["lock"] = top / "lock"
        boards = {"local": common | {"url": "local://"}, "ssh": common | wire.through(server)}
        sources = {"release": top, "today": ROOT}
        folders = {}
        stack.enter_context(neighbours())
        for turn, case in itertools.product(range(int(trials)), CASES):
            wanted = turn + 1 if case in CASES[:4] else turn // 4 + 1
            if sum(result["case"] == list(case) for result in read(log)) < wanted:
                folders[case] = folders.get(case) or prepare(top, case, boards, sources)
                with log.open("a") as file:
                    print(json.dumps(trial(folders[case], case, sources)), file=file)
    summarise(read(log))


if __name__ == "__main__":
    main(*sys.argv[1:])
