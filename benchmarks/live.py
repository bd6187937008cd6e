"""Verdicts from fresh, live captures and comparisons: python -m benchmarks.live --help"""

import argparse
import contextlib
import json
import multiprocessing
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.neighbours import neighbours
from benchmarks.rig import ROOT, own_board, request_of
from benchmarks.rules import print_row, rate
from pytest_edgeperf import hookimpl
from pytest_edgeperf.compare.rounds import RoundStats
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.executors.choice import executor_for
from pytest_edgeperf.extend import Argument
from pytest_edgeperf.regression.pairing import pair
from pytest_edgeperf.runtimes.executorch import ExecuTorch
from pytest_edgeperf.runtimes.litert import LiteRT
from pytest_edgeperf.schedule import comparison as goal
from pytest_edgeperf.schedule.sides import Side

MODELS = ROOT / "build" / "models"
BOTH = (".pte", ".tflite")
SHARP = Tolerances(0.015, None)
WITH_METRICS = Tolerances(metrics={"peak_memory": 0.1, "load_time": 0.2})
# The total is never known this well, so all the pairs run.
LONG_RUN = Tolerances(1e-6, None)


@dataclass(frozen=True)
class Case:
    before: str
    after: str
    trials: int
    suffixes: tuple = BOTH
    tolerances: Tolerances = field(default_factory=Tolerances)
    arguments: dict = field(default_factory=dict)
    fault: str | None = None
    #: The layer that must be named first.
    layer: str | None = None
    turns: bool | None = None


def with_and_without(title, model="small", **details):
    return {
        f"{title}, retrained": Case(model, f"{model}_retrained", 30, **details),
        f"{title}, +10%": Case(model, f"{model}_longer", 30, **details),
    }


CASES = {
    "retrained": Case("small", "small_retrained", 1000),
    "memory at 10%, load time at 20%, retrained": Case(
        "small", "small_retrained", 200, tolerances=WITH_METRICS
    ),
    "one layer of 20 slower": Case("small", "small_one_wider", 100, layer="11"),
    "at 1.5%, retrained": Case("small", "small_retrained", 300, tolerances=SHARP),
    "at 1.5%, about +3%": Case("small", "small_four_wider", 200, tolerances=SHARP),
    "about +3%, one long run": Case("small", "small_four_wider", 2, tolerances=LONG_RUN),
    "a stall in every 40th": Case("small", "small_retrained", 50, fault="stall"),
    "30% of processes slow": Case("small", "small_retrained", 50, fault="slow"),
    **with_and_without("30 ms", "large"),
    **with_and_without("2 threads", arguments={"threads": 2}),
    **with_and_without("ONNX Runtime", suffixes=(".onnx",)),
    **with_and_without("TVM", suffixes=(".so",)),
    **{
        f"{model} the cache, {how}": Case(
            model, f"{model}_longer", 2, tolerances=LONG_RUN, turns=turns
        )
        for model in ("fits", "spills")
        for how, turns in (("turns", True), ("whole rounds", False))
    },
}


def faulty(runtime):
    class Faulty(runtime):
        arguments = (*runtime.arguments, Argument("fault", "text", "stall or slow"))

        def plan(self, request):
            plan = super().plan(request)
            if not request.fault:
                return plan
            driver = Path(__file__).with_name("faulty_driver.py")
            return replace(plan, driver=driver, modules=[plan.driver, *plan.modules])

    return Faulty()


@hookimpl
def edgeperf_runtimes():
    return [faulty(ExecuTorch), faulty(LiteRT)]


def trials(which):
    """Some trials of one case. Each has fresh pairs, but they share the capture before those.

    A capture only says whether processes are uneven, so a planted fault gets a fresh one each time.
    """
    name, indices = which
    with own_board([sys.modules[__name__]], turns=CASES[name].turns) as (project, board):
        return [trial(project, board, name, index) for index in indices]


def trial(project, board, name, index):
    case = CASES[name]
    suffix = case.suffixes[index % len(case.suffixes)]
    fault = {"fault": case.fault} if case.fault else {}
    after = MODELS / f"{case.after}{suffix}"
    executor, profile = project.capture(
        board, request_of(project, board, after, case.arguments | fault)
    )
    stats, start = RoundStats.of(profile), time.monotonic()
    # As with a baseline, the other side is not captured again.
    arguments = case.arguments | dict.fromkeys(fault, "none")
    model = MODELS / f"{case.before}{suffix}"
    request = request_of(project, board, model, arguments)
    before = Side(executor_for(board, request, project.registry))
    allowance = goal.TIME_LIMIT if case.tolerances is LONG_RUN else goal.ALLOWANCE
    with mock.patch.object(goal, "ALLOWANCE", allowance):
        comparison, _ = pair(
            before, stats, Side(executor), goal.Question(case.tolerances, stats, None)
        )
    first = comparison.findings[0] if comparison.findings else None
    return {
        "case": name,
        "index": index,
        "suffix": suffix,
        "seconds": time.monotonic() - start,
        "verdict": comparison.verdict,
        "turns": comparison.turns,
        "pairs": comparison.rounds,
        "first": first and [first.layer, first.statistic, first.change],
        "total": [comparison.total.change, *comparison.total.interval],
        "us": comparison.total.before,
    }


def read(log):
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def summarise(results):
    print_row(
        "Case", "`regressed`", "`inconclusive`", "Change", "Interval's width", "Pairs", "Seconds"
    )
    print_row(*["---"] * 7)
    long_runs = [result for result in results if CASES[result["case"]].tolerances is LONG_RUN]
    for name, case in CASES.items():
        if not (own := [r for r in results if r["case"] == name and r not in long_runs]):
            continue
        caught = [r["verdict"] == "regressed" and case.layer in (None, r["first"][0]) for r in own]
        changes = [
            r["first"][2] if case.layer or case.fault else r["total"][0]
            for r in own
            if r["first"] or not (case.layer or case.fault)
        ]
        print_row(
            name,
            rate(caught),
            sum(r["verdict"] == "inconclusive" for r in own),
            f"{np.median(changes):+.1%}",
            f"{100 * np.median([r['total'][2] - r['total'][1] for r in own]):.1f}",
            *(f"{np.median([r[key] for r in own]):.3g}" for key in ("pairs", "seconds")),
        )
    print()
    print_row("Long run", "Model", "Microseconds", "Pairs", "Change", "Interval")
    for r in sorted(long_runs, key=lambda r: (r["case"].partition(",")[0], r["suffix"])):
        change, low, high = r["total"]
        figures = f"{r['us']:.0f}", r["pairs"], f"{change:+.2%}", f"{low:+.2%} to {high:+.2%}"
        print_row(r["case"], r["suffix"], *figures)
    truth = {r["suffix"]: r["total"][0] for r in long_runs if r["case"].startswith("about +3%")}
    sharp = [r for r in results if r["case"] == "at 1.5%, about +3%" and r["suffix"] in truth]
    if sharp:
        held = [r["total"][1] <= truth[r["suffix"]] <= r["total"][2] for r in sharp]
        print(f"\nIntervals at 1.5% that hold the long run's change: {rate(held)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="trials that it lacks are run and added")
    parser.add_argument("--cases", nargs="*", default=[""], help="only those that start like this")
    parser.add_argument("--most", type=int, default=1000, help="trials of each case")
    parser.add_argument("--quiet", action="store_true", help="without the noisy neighbours")
    parser.add_argument("--workers", type=int, default=1, help="each is more noise for the others")
    given = parser.parse_args()
    done = {(result["case"], result["index"]) for result in read(given.log)}
    batches = []
    for name, case in CASES.items():
        count = min(case.trials, given.most) if name.startswith(tuple(given.cases)) else 0
        wanted = [index for index in range(count) if (name, index) not in done]
        wanted.sort(key=lambda index: (index // 10, index % len(case.suffixes)))
        size = 1 if case.fault or case.tolerances is LONG_RUN else 5
        batches += [(name, wanted[start : start + size]) for start in range(0, len(wanted), size)]
    # Every case is spread over the whole run.
    batches.sort(key=lambda own: (min(own[1]) + 1) / (CASES[own[0]].trials + 1))
    noise = contextlib.nullcontext() if given.quiet else neighbours()
    with noise, multiprocessing.Pool(given.workers) as pool:
        for results in pool.imap_unordered(trials, batches):
            with given.log.open("a") as file:
                file.writelines(f"{json.dumps(result)}\n" for result in results)
    summarise(read(given.log))


if __name__ == "__main__":
    main()
