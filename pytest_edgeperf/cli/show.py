"""Print the ops of a trace."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.arguments import load_arguments
from pytest_edgeperf.cli.options import add_json, add_profile_options
from pytest_edgeperf.cli.output import print_profile, warn
from pytest_edgeperf.contract.loading import load_traces
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.profile.profile import CUT_SHORT


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("trace", nargs="+", help="several are the rounds of one profile")
    add_json(parser)
    add_profile_options(parser, traces=True)


def run(given: Namespace) -> int:
    registry = Registry()
    profile = load_traces(registry, Path(), given.trace, load_arguments(given, registry))
    if profile.cut_short:
        warn(CUT_SHORT)
    print_profile(profile, given.json)
    return FINE
