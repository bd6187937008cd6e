"""Check a board's link, runtimes, tracing and noise."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pytest_edgeperf.cli.arguments import (
    add_json,
)
from pytest_edgeperf.cli.examination import PROBLEM, examine
from pytest_edgeperf.cli.project import project_with
from pytest_edgeperf.errors import BoardError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("board", nargs="?", help="a name, NAME=URL or a URL")
    add_json(parser)


def run(given: Namespace) -> int:
    seen = []
    with project_with(given.board) as (project, board):
        for each in examine(project, board):
            seen.append(each)
            if not given.json:
                text = "\n".join(filter(None, [each.found, each.advice])).replace(
                    "\n", "\n" + 22 * " "
                )
                print(f"{each.status:8} {each.topic:12} {text}", flush=True)
    if given.json:
        print(
            json.dumps(
                {"format": 1, "board": board.name, "checks": list(map(asdict, seen))}, indent=1
            )
        )
    if problems := [each for each in seen if each.status == PROBLEM]:
        raise BoardError(
            f"{board.name} has a problem with its {problems[0].topic}: {problems[0].found}"
        )
    return 0
