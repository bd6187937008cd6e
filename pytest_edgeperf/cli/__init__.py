"""The `edgeperf` command."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from pytest_edgeperf.errors import CheckFailed, EdgeperfError

#: Each is a module of this package, with `add_arguments` and `run`.
COMMANDS = {
    "init": "measure a model and write a first test for it",
    "show": "print the ops of a trace",
    "profile": "run a model on a board and print its ops",
    "generate": "run a language model on a board and print its rates and ops",
    "compare": "compare two traces, two baselines or two models",
    "rank": "put models or settings in order of their latency",
    "bisect": "find the commit that made a model slower",
    "doctor": "check a board's link, runtimes, tracing and noise",
    "report": "merge JSON reports into one of any kind",
    "export": "write a profile for another tool",
    "history": "show trends, and where they stepped or crept",
    "prune": "remove old records and unused references",
}


def parser(*wanted: str) -> argparse.ArgumentParser:
    """Only the wanted commands get their arguments: --help should not wait for numpy."""
    top = argparse.ArgumentParser("edgeperf", description="Per-layer latency of ML models.")
    commands = top.add_subparsers(dest="command", required=True)
    for name, purpose in COMMANDS.items():
        own = commands.add_parser(name, help=purpose, description=purpose)
        if name in wanted:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(own)
            own.set_defaults(_run=module.run)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 for fine, 1 for a regression, 2 for bad input or board trouble."""
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parser(*argv[:1]).parse_args(argv)
        status: int = arguments._run(arguments)
        sys.stdout.flush()
    except (EdgeperfError, CheckFailed) as error:
        print(f"edgeperf: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status
