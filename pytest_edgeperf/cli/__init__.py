"""The `edgeperf` command."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from pytest_edgeperf.cli.arguments import parser
from pytest_edgeperf.errors import CheckFailed, EdgeperfError

_MODULES = {
    "init": "starting",
    "report": "converting",
    "export": "converting",
    "history": "storing",
    "prune": "storing",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 for fine, 1 for a regression, 2 for bad input or board trouble."""
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Not at the top: --help should not wait for numpy.
    commands = importlib.import_module(f"{__name__}.{_MODULES.get(arguments.command, 'measuring')}")

    try:
        status: int = getattr(commands, arguments.command)(arguments)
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
