"""Whole runs of pytest on public models, against the last release: python -m benchmarks.speed LOG

In each trial both versions record a baseline, and then test the same model, a retrained one and one
with a slower layer. This version runs first, so it pays for putting each model on the board.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from scipy.stats import gmean

from benchmarks import logs
from benchmarks.neighbours import neighbours
from benchmarks.rig import ROOT
from benchmarks.rules import print_row
from benchmarks.shipped import MODELS, SMALL_MODELS, Suite
from tests.support.arithmetic import faults_in_text
from tests.support.sshd import Sshd
from tests.support.wire import Wire

RELEASE = "bbc39b1"
# For each step, the variant of the model and the options of pytest.
STEPS = {
    "record": ("base", ["--edgeperf-update"]),
    "untouched": ("base", []),
    "retrained": ("retrained", []),
    "slow layer": ("slow", []),
}


class Case(NamedTuple):
    model: str
    setup: str = "local"


CASES = [
    *map(Case, SMALL_MODELS),
    *map(Case, MODELS),
    Case("MiniLM", "two threads"),
    Case("MiniLM", "SSH"),
]


def trial(case, boards, sources, wanted_steps, patience):
    """Return for each step what each version's run gave."""
    model = (MODELS | SMALL_MODELS)[case.model]
    board = boards["SSH" if case.setup == "SSH" else "local"]
    arguments = {"threads": 2} if case.setup == "two threads" else {}
    steps = {}
    with tempfile.TemporaryDirectory() as folder:
        today = Suite(Path(folder, "today"), sources["today"], model, board, **arguments)
        release = Suite(Path(folder, "release"), sources["release"], model, board, **arguments)
        for step, (variant, options) in STEPS.items():
            if step not in ("record", *wanted_steps):
                continue
            today.use(variant)
            release.use(variant)
            ours = today.run(*options)
            # The later steps need the baseline, so a recording is never cut short.
            may_stop = patience and step != "record"
            theirs = release.run(*options, seconds=patience * ours.seconds if may_stop else None)
            steps[step] = {
                "today": ours.seconds,
                "release": theirs.seconds,
                "verdicts": [ours.verdict, theirs.verdict],
                "floor": today.floor(),
                "faults": faults_in_text(ours.output),
            }
    return steps


def summarise(results):
    for condition in dict.fromkeys(result["condition"] for result in results):
        print(f"\n{condition}: this version's seconds, and how many times as fast it is\n")
        print_row("Model", *STEPS, "Retrained, in floors")
        print_row(*["---"] * (len(STEPS) + 2))
        ratios = {step: [] for step in STEPS}
        for case in CASES:
            trials = [
                result["steps"]
                for result in results
                if (result["condition"], *result["case"]) == (condition, *case)
            ]
            if trials:
                ratios_of_case = summarise_case(case, trials)
                for step in STEPS if case.model in MODELS and case.setup == "local" else ():
                    ratios[step].append(ratios_of_case[step])
        print_row("Geometric mean", *(f"{gmean(ratios[step]):.1f}x" for step in STEPS), "")
    print("\nA > marks a ratio in which a run of the release was stopped.")
    for result in results:
        for step, run in result["steps"].items():
            expected = {"record": "recorded", "slow layer": "regressed"}.get(step, "unchanged")
            if run["faults"] or run["verdicts"][0] != expected:
                print("Unexpected:", result["condition"], result["case"], step, run)


def summarise_case(case, trials):
    """Print a row, and return its ratio for each step."""
    ratios = {}
    cells = []
    for step in STEPS:
        runs = [steps[step] for steps in trials if step in steps]
        ratios[step] = gmean([run["release"] / run["today"] for run in runs])
        mark = ">" if any(run["verdicts"][1] == "stopped" for run in runs) else ""
        cells.append(f"{gmean([run['today'] for run in runs]):.1f} s, {mark}{ratios[step]:.1f}x")
    retrained = [steps["retrained"] for steps in trials if "retrained" in steps]
    floors = gmean([run["today"] / run["floor"] for run in retrained])
    title = case.model if case.setup == "local" else f"{case.model}, {case.setup}"
    print_row(title, *cells, f"{floors:.1f}" if case.model in MODELS else "-")
    return ratios


@contextlib.contextmanager
def boards_and_sources():
    """Yield the keys of each board, and the folder that holds each version's package."""
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        archive = subprocess.check_output(["git", "archive", RELEASE, "pytest_edgeperf"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=top, check=True)
        server = stack.enter_context(Sshd(top / "server"))
        wire = stack.enter_context(contextlib.closing(Wire(server.port, delay=0.025)))
        common = {
            "python": sys.executable,
            "workdir": Path.home() / ".cache/edgeperf",
            "lock": top / "lock",
        }
        boards = {"local": common | {"url": "local://"}, "SSH": common | wire.through(server)}
        sources = {"release": top, "today": ROOT}
        for version, source in sources.items():
            Suite.warm_up(top / f"warm-{version}", source, boards["local"])
        yield boards, sources


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="trials that it lacks are run and added")
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--conditions", nargs="*", default=["idle", "noisy"])
    parser.add_argument("--steps", nargs="*", default=list(STEPS), choices=STEPS)
    parser.add_argument("--models", default="", help="only those with this in their name")
    parser.add_argument("--without", nargs="*", default=[], help="models that are not at hand")
    parser.add_argument(
        "--patience",
        type=float,
        default=6.5,
        help="stop the release at so many times this version's seconds; with 0, never",
    )
    given = parser.parse_args()
    with boards_and_sources() as (boards, sources):
        for condition in given.conditions:
            with neighbours() if condition == "noisy" else contextlib.nullcontext():
                run_missing(given, condition, boards, sources)
    summarise(logs.read(given.log))


def run_missing(given, condition, boards, sources):
    for index in range(given.trials):
        for case in CASES:
            key = {"condition": condition, "case": list(case), "index": index}
            is_done = any(key.items() <= result.items() for result in logs.read(given.log))
            if given.models in case.model and case.model not in given.without and not is_done:
                steps = trial(case, boards, sources, given.steps, given.patience)
                logs.append(given.log, key | {"steps": steps})


if __name__ == "__main__":
    main()
