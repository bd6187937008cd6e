"""Find the commit that made a model slower."""

import contextlib
import json
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from pytest_edgeperf.baselines.commits import Commits, NoModel
from pytest_edgeperf.cli.arguments import (
    add_generation,
    add_json,
    add_options,
    add_tolerances,
    profile_arguments,
)
from pytest_edgeperf.cli.project import measured, project_with
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.errors import RunnerError, TraceError
from pytest_edgeperf.executors.agent import MissingRuntime
from pytest_edgeperf.masking import masked
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.regression.bisection import Bisection, Bisector, Step
from pytest_edgeperf.regression.candidate import Candidate


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("good", help="a commit at which the model was fast")
    parser.add_argument("bad", help="a later one at which it is slow")
    parser.add_argument("model", help="its path, in git or as --build writes it")
    parser.add_argument("--build", metavar="CMD", help="a shell command that makes the model")
    add_tolerances(parser)
    add_json(parser)
    add_generation(parser)
    add_options(parser, models=True)


def run(given: Namespace) -> int:
    tolerances = Tolerances.parse(given.tolerance, given.op_tolerance)
    with (
        tempfile.TemporaryDirectory(prefix="edgeperf-") as scratch,
        contextlib.closing(Commits(Path(given.model), given.build, Path(scratch))) as commits,
        project_with(given.board) as (project, board),
    ):
        # The pairs decide, so a capture needs only to name the layers.
        arguments = {"rounds": 1} | profile_arguments(given, project.registry)
        inputs = []

        def measure(commit: str) -> Candidate:
            with board.progress.doing(f"getting the model of {commit[:12]}"):
                path = commits.model_at(commit)
            try:
                own = measured(project, board, path, arguments, given)
            except MissingRuntime:
                raise
            except (RunnerError, TraceError) as error:
                raise NoModel(str(error).partition("\n")[0]) from error
            inputs.append(own.profile.inputs)
            if inputs[-1] != inputs[0]:
                raise NoModel("its model takes other inputs than that of the good commit")
            return own

        found = Bisector(commits.between(given.good, given.bad), measure, tolerances, _tell).run()
        found.skipped = {key: masked(why, project.secrets) for key, why in found.skipped.items()}
        subject = commits.subject(found.commit) if found.commit else ""
    comparison = found.end_to_end if found.comparison is None else found.comparison
    comparison = replace(comparison, compared_with=None)
    if given.json:
        data = {
            "format": 1,
            "commit": found.commit,
            "candidates": found.candidates,
            **comparison.to_json(),
        }
        data |= {key: list(map(asdict, getattr(found, key))) for key in ("steps", "other_steps")}
        print(
            json.dumps(
                data | {"several_steps": bool(found.other_steps), "skipped": found.skipped},
                indent=1,
            )
        )
    else:
        head = (
            f"{found.commit} made {given.model} slower: {subject}"
            if found.commit
            else "No commit is to blame."
        )
        parts = printable(head), explain(comparison, board.name), "\n".join(_caveats(found))
        print("\n\n".join(filter(None, parts)))
    return int(found.commit is not None)


def _tell(step: Step) -> None:
    change = "" if step.change is None else f": {step.change:+z.1%}"
    print(f"Compared {step.after[:12]} with {step.before[:12]}{change}", file=sys.stderr)


def _caveats(found: Bisection) -> Iterator[str]:
    if found.other_steps:
        yield "The slowdown came in several steps. To find the others, bisect these ranges:"
    for step in found.other_steps:
        yield f"  {step.before[:12]} {step.after[:12]}: about {step.change:+.0%}"
    if others := found.candidates[:-1]:
        names = ", ".join(own[:12] for own in others)
        yield f"The cause may also be in {names}, which gave no model."
    for commit, why in found.skipped.items():
        yield printable(f"Skipped {commit[:12]}: {why.rstrip('.')}.")
