"""Verdicts from fresh, live comparisons with default settings: python -m benchmarks.live --help"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.replay import print_heading, report, trial
from benchmarks.rig import capturing
from benchmarks.rules import print_row
from pytest_edgeperf.compare.judge import Tolerances
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.measure.pairing import Side, pair

SUFFIXES = (".pte", ".tflite")
# Each candidate's share of the trials, and the layer that must be named first.
CANDIDATES = {"reweighted": (5, None), "longer": (1, None), "one_wider": (1, "11")}


def neighbour(core):
    """Streams memory in bursts of up to 6 s, half of the time."""
    os.sched_setaffinity(0, [core])
    source, target = np.ones(2**24), np.ones(2**24)
    while True:
        end = time.monotonic() + random.SystemRandom().uniform(0, 6)
        while time.monotonic() < end:
            np.copyto(target, source)
        time.sleep(random.SystemRandom().uniform(0, 6))


@contextlib.contextmanager
def neighbours():
    cores = os.sched_getaffinity(0)
    processes = [multiprocessing.Process(target=neighbour, args=[c], daemon=True) for c in cores]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.terminate()


def compare(capture, suffix, candidate):
    totals = {"base": [], candidate: []}

    def side(name):
        executor, profile = capture(f"benchmarks/models/{name}{suffix}")

        def one_round(*arguments):
            done = executor.round(*arguments)
            totals[name].append(done.total.values)
            return done

        watched = SimpleNamespace(board=executor.board, request=executor.request, round=one_round)
        return Side(watched, RoundStats.of(profile))

    sides, start = (side("base"), side(candidate)), time.monotonic()
    comparison, _ = pair(*sides, Tolerances(), None)
    guilty = CANDIDATES[candidate][1]
    change = next((f.change for f in comparison.findings if f.layer == guilty), None)
    return {
        "case": f"{suffix} {candidate}",
        "seconds": time.monotonic() - start,
        "change": change if guilty else comparison.total.change,
        "trial": trial(comparison, *map(np.array, totals.values()), guilty),
    }


def work(cases, log):
    with capturing(own_lock=True) as capture:
        for case in cases:
            line = json.dumps(compare(capture, *case))
            with log.open("a") as file:
                print(line, file=file)


def summarise(log):
    results = [json.loads(line) for line in log.read_text().splitlines()]
    cases = {r["case"]: [other for other in results if other["case"] == r["case"]] for r in results}
    print_heading()
    for name in CANDIDATES:
        report(f"both, {name}", [r["trial"] for r in results if r["case"].endswith(name)])
    for case in sorted(cases):
        report(case, [result["trial"] for result in cases[case]])
    print()
    print_row("Case", "Median measured change", "Median seconds")
    for case in sorted(cases):
        changes = [result["change"] for result in cases[case] if result["change"] is not None]
        seconds = np.median([result["seconds"] for result in cases[case]])
        print_row(case, f"{np.median(changes):+.1%}", f"{seconds:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "log", type=Path, help="results are added to this file, then all summarised"
    )
    parser.add_argument("--cycles", type=int, default=50, help="each is 14 comparisons")
    parser.add_argument("--quiet", action="store_true", help="without the noisy neighbours")
    parser.add_argument("--workers", type=int, default=1, help="each is more noise for the others")
    given = parser.parse_args()
    cycle = [(s, name) for name, (n, _) in CANDIDATES.items() for _ in range(n) for s in SUFFIXES]
    shares = (cycle * len(range(w, given.cycles, given.workers)) for w in range(given.workers))
    workers = [multiprocessing.Process(target=work, args=(cases, given.log)) for cases in shares]
    with contextlib.nullcontext() if given.quiet else neighbours():
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    summarise(given.log)


if __name__ == "__main__":
    main()
