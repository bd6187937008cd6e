"""Have a language model generate tokens on a board, and print its rates and ops."""

from argparse import ArgumentParser, Namespace

from pytest_edgeperf.cli import profile
from pytest_edgeperf.cli.arguments import add_generation
from pytest_edgeperf.defaults import NEW_TOKENS


def add_arguments(parser: ArgumentParser) -> None:
    add_generation(parser)
    parser.set_defaults(new_tokens=NEW_TOKENS)
    profile.add_arguments(parser)


def run(given: Namespace) -> int:
    return profile.run(given)
