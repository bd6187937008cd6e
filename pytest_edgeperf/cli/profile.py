"""Run a model on a board and print its ops."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_edgeperf.cli.arguments import (
    add_json,
    add_options,
    generation_of,
    profile_arguments,
)
from pytest_edgeperf.cli.output import print_profile
from pytest_edgeperf.cli.project import project_with


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model")
    add_json(parser)
    add_options(parser, models=True)


def run(given: Namespace) -> int:
    with project_with(given.board) as (project, board):
        arguments = profile_arguments(given, project.registry)
        _, captured = project.capture(
            board, given.model, arguments, Path(), generation=generation_of(given)
        )
    print_profile(captured.at_clock(given.clock), given.json)
    return 0
