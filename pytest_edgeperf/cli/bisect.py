"""Find the commit that made a model slower."""

import contextlib
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from pytest_edgeperf.cli import FINE, REGRESSION, TROUBLE
from pytest_edgeperf.cli.commit_models import ModelsOfCommits
from pytest_edgeperf.cli.options import (
    add_json,
    add_profile_options,
    add_token_counts,
    add_tolerances,
)
from pytest_edgeperf.cli.output import print_json
from pytest_edgeperf.cli.project import project_and_board
from pytest_edgeperf.compare.comparison import INCONCLUSIVE, Comparison
from pytest_edgeperf.compare.message import explain
from pytest_edgeperf.compare.tolerances import Tolerances
from pytest_edgeperf.masking import masked
from pytest_edgeperf.profile.table import printable
from pytest_edgeperf.regression.bisection import Bisection, Bisector, Step

_SHORT_HASH = 12


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("good", help="a commit at which the model was fast")
    parser.add_argument("bad", help="a later one at which it is slow")
    parser.add_argument("model", help="its path, in git or as --build writes it")
    parser.add_argument("--build", metavar="CMD", help="a shell command that makes the model")
    add_tolerances(parser)
    add_json(parser)
    add_token_counts(parser)
    add_profile_options(parser, models=True)


def run(given: Namespace) -> int:
    tolerances = Tolerances.parse(given.tolerance, given.op_tolerance, time_limit=given.time_limit)
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="edgeperf-"))
        project, board = stack.enter_context(project_and_board(given.board))
        models = ModelsOfCommits(project, board, given, Path(scratch))
        commits = stack.enter_context(contextlib.closing(models.commits))
        history = commits.between(given.good, given.bad)
        bisection = Bisector(history, models.measure, tolerances, _print_step).run()
        for commit, why in bisection.skipped.items():
            bisection.skipped[commit] = masked(why, project.secrets)
        if bisection.commit:
            subject = commits.subject(bisection.commit)
            headline = f"{bisection.commit} made {given.model} slower: {subject}"
        elif bisection.end_to_end.verdict == INCONCLUSIVE:
            headline = "It could not be decided whether the model got slower."
        else:
            headline = "No commit is to blame."
    if given.json:
        _print_as_json(bisection)
    else:
        _print_as_text(bisection, headline, board.name)
    if bisection.end_to_end.verdict == INCONCLUSIVE:
        return TROUBLE
    return REGRESSION if bisection.commit else FINE


def _print_step(step: Step) -> None:
    line = f"Compared {_short(step.after)} with {_short(step.before)}"
    if step.change is not None:
        line += f": {step.change:+z.1%}"
    print(line, file=sys.stderr)


def _comparison_to_show(bisection: Bisection) -> Comparison:
    """Return that of the guilty commit, or else that of the two ends."""
    comparison = bisection.comparison
    if comparison is None:
        comparison = bisection.end_to_end
    return replace(comparison, compared_with=None)


def _print_as_json(bisection: Bisection) -> None:
    print_json(
        {
            "commit": bisection.commit,
            "candidates": bisection.candidates,
            **_comparison_to_show(bisection).to_json(),
            "steps": [asdict(step) for step in bisection.steps],
            "other_steps": [asdict(step) for step in bisection.other_steps],
            "several_steps": bool(bisection.other_steps),
            "skipped": bisection.skipped,
        }
    )


def _print_as_text(bisection: Bisection, headline: str, board: str) -> None:
    print(printable(headline))
    print()
    print(explain(_comparison_to_show(bisection), board))
    if caveats := list(_caveats(bisection)):
        print()
        print("\n".join(caveats))


def _caveats(bisection: Bisection) -> Iterator[str]:
    if bisection.other_steps:
        yield "The slowdown came in several steps. To find the others, bisect these ranges:"
    for step in bisection.other_steps:
        yield f"  {_short(step.before)} {_short(step.after)}: about {step.change:+.0%}"
    # The last candidate is the commit that is blamed.
    if skipped_candidates := bisection.candidates[:-1]:
        names = ", ".join(_short(commit) for commit in skipped_candidates)
        yield f"The cause may also be in {names}, which gave no model."
    for commit, why in bisection.skipped.items():
        yield printable(f"Skipped {_short(commit)}: {why.rstrip('.')}.")


def _short(commit: str) -> str:
    return commit[:_SHORT_HASH]
