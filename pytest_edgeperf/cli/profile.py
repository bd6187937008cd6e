"""Run a model on a board and print its ops."""

from argparse import ArgumentParser, Namespace

from pytest_edgeperf.cli.arguments import (
    add_json,
    add_options,
    profile_arguments,
)
from pytest_edgeperf.cli.output import print_profile
from pytest_edgeperf.cli.project import measured, project_with


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model")
    add_json(parser)
    add_options(parser, models=True)


def run(given: Namespace) -> int:
    with project_with(given.board) as (project, board):
        arguments = profile_arguments(given, project.registry)
        candidate = measured(project, board, given.model, arguments, given)
    print_profile(candidate.profile, given.json)
    return 0
