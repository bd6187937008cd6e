"""Have a language model generate tokens on a board, and print its rates and ops."""

from argparse import ArgumentParser, Namespace

from pytest_edgeperf.cli import profile
from pytest_edgeperf.cli.options import add_token_counts
from pytest_edgeperf.defaults import NEW_TOKENS


def add_arguments(parser: ArgumentParser) -> None:
    add_token_counts(parser)
    parser.set_defaults(new_tokens=NEW_TOKENS)
    profile.add_arguments(parser)


def run(given: Namespace) -> int:
    return profile.run(given)
