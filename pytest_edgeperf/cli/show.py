"""Print the ops of a trace."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_edgeperf.cli.arguments import (
    add_json,
    add_options,
    load_arguments,
)
from pytest_edgeperf.cli.output import print_profile
from pytest_edgeperf.contract.loading import load_traces
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.profile.profile import CUT_SHORT


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("trace", nargs="+", help="several are the rounds of one profile")
    add_json(parser)
    add_options(parser, traces=True)


def run(given: Namespace) -> int:
    registry = Registry()
    loaded = load_traces(registry, Path(), given.trace, load_arguments(given, registry))
    if loaded.cut_short:
        print(f"edgeperf: warning: {CUT_SHORT}", file=sys.stderr)
    print_profile(loaded, given.json)
    return 0
