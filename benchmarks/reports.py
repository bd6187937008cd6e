"""How long a large report and a long history take to open: python -m benchmarks.reports

Every result and record is a copy of one real run of ResNet-50, with its times scattered.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import tomlkit

from benchmarks.rules import print_row
from benchmarks.shipped import SHIPPED
from pytest_edgeperf.baselines.history import History
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.baselines.summaries import SUMMARIES
from pytest_edgeperf.reports import document
from pytest_edgeperf.reports.html import page
from tests.support.browser import chromium
from tests.support.tools import RUNTIMES

RESULTS = 1000
SERIES = 100
RUNS = 100
BOARDS = ("imx8", "orin", "pi4", "pi5")
REPEATS = 5
NOISE = 0.02
EDGEPERF = Path(sys.executable).with_name("edgeperf")


def run_real_test(folder):
    """Record ResNet-50, and then run it with a slow layer."""
    settings = {"tool": {"edgeperf": {"runtimes": dict(RUNTIMES), "report": "report.json"}}}
    (folder / "pyproject.toml").write_text(tomlkit.dumps(settings))
    test = "def test_it(edgeperf): edgeperf.profile('model.onnx').assert_no_regression()"
    (folder / "test_it.py").write_text(test)
    for variant, options in (("base", ["--edgeperf-update"]), ("slow", [])):
        shutil.copy(SHIPPED / "resnet50" / variant / "model.onnx", folder)
        subprocess.run([sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True)


def write_report(folder):
    (real,) = document.read_results(folder / "report.json")
    assert real.verdict == "regressed"
    results = []
    for number in range(RESULTS):
        case = f"test_it.py::test_net{number // len(BOARDS)}"
        board = BOARDS[number % len(BOARDS)]
        results.append(replace(real, test=f"{case}[{board}]", case=case, board=board))
    (folder / "report.html").write_text(page(results), "utf-8")


def write_history(folder):
    """Every tenth series has a step of a third in all its times, halfway through."""
    history = History(Store(".edgeperf", folder), folder)
    real = next(history.read(next(history.series())))
    shutil.rmtree(folder / ".edgeperf")
    rng = random.Random(0)
    stats = real.baseline.stats
    for number in range(SERIES):
        key = Key(f"test_it.py::test_net{number}[pi4]", "pi4")
        for day in range(RUNS):
            level = 4 / 3 if number % 10 == 0 and day >= RUNS / 2 else 1
            scatter = np.array([[rng.gauss(level, NOISE)] for _ in stats.ops])
            total = replace(stats.total, low=stats.total.low * rng.gauss(level, NOISE))
            op_times = replace(stats.op_times, low=stats.op_times.low * scatter)
            run = replace(
                real.baseline, key=key, stats=replace(stats, total=total, op_times=op_times)
            )
            history.add(replace(real, time=real.time + timedelta(days=day), baseline=run))


def seconds_of(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def seconds_to_open(browser, path):
    """Time a page until its first chart is drawn."""
    tab = browser.new_page(viewport={"width": 1280, "height": 900})

    def open_page():
        tab.goto(path.as_uri())
        tab.locator("canvas").first.scroll_into_view_if_needed()
        tab.wait_for_function("() => Object.keys(Chart.instances).length > 0")

    seconds = seconds_of(open_page)
    tab.close()
    return seconds


def main(folder):
    run_real_test(folder)
    write_report(folder)
    write_history(folder)

    def history(*options):
        command = [EDGEPERF, "history", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    print_row("What", "Seconds")
    seconds = np.median([seconds_of(history) for _ in range(REPEATS)])
    print_row("`edgeperf history`", f"{seconds:.1f}")
    shutil.rmtree(folder / ".edgeperf" / SUMMARIES)
    print_row("`edgeperf history`, once, without summaries", f"{seconds_of(history):.1f}")
    history("--output=trends.html")
    with chromium() as browser:
        for name in ("report.html", "trends.html"):
            path = folder / name
            seconds = np.median([seconds_to_open(browser, path) for _ in range(REPEATS)])
            print_row(f"{name}, of {path.stat().st_size / 1e6:.0f} MB", f"{seconds:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
