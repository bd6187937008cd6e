"""Run a model on a board and print its ops."""

from argparse import ArgumentParser, Namespace

from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.arguments import profile_arguments
from pytest_edgeperf.cli.options import add_json, add_profile_options
from pytest_edgeperf.cli.output import print_profile
from pytest_edgeperf.cli.project import measure, project_and_board


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model")
    add_json(parser)
    add_profile_options(parser, models=True)


def run(given: Namespace) -> int:
    with project_and_board(given.board) as (project, board):
        arguments = profile_arguments(given, project.registry)
        candidate = measure(project, board, given.model, arguments, given)
    print_profile(candidate.profile, given.json)
    return FINE
