"""The `edgeperf` command."""

import argparse
import os
import sys
from collections.abc import Sequence

from pytest_edgeperf.errors import CheckFailed, EdgeperfError


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 for fine, 1 for a regression, 2 for bad input or board trouble."""
    arguments = _parser().parse_args(argv)
    # Not at the top: --help should not wait for numpy.
    from pytest_edgeperf.cli import commands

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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("edgeperf", description="Per-layer latency of ML models.")
    commands = parser.add_subparsers(dest="command", required=True)

    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--json", action="store_true", help="print JSON, and nothing else")
    common.add_argument("--method", help="the method, signature or function")
    common.add_argument("--warmup", type=int, metavar="N", help="inferences to leave out first")
    common.add_argument("--clock", metavar="RATE", help="turn cycles into time, as in 400MHz")
    common.add_argument("--runner", help="a native tool, its folder or its archive")

    stored = argparse.ArgumentParser(add_help=False)
    stored.add_argument("--unit", choices=["cycles"], help="for an ETDump from a microcontroller")

    single = argparse.ArgumentParser(add_help=False)
    single.add_argument("--etrecord", help="the ETRecord, if it is not beside the model")

    live = argparse.ArgumentParser(add_help=False)
    live.add_argument("--board", help="a name, NAME=URL or a URL such as ssh://user@host")
    live.add_argument("--runtime", help="default: by the model's suffix")
    for name in ("threads", "iterations", "rounds"):
        live.add_argument(f"--{name}", type=int, metavar="N")
    live.add_argument("--timeout", type=float, metavar="SECONDS", help="for each round")
    live.add_argument("--inputs", metavar="FILE", help="a .npy or .npz file")
    live.add_argument(
        "--shape", action="append", metavar="NAME=1,3,96,96", help="for a dynamic input"
    )
    live.add_argument("--file", action="append", dest="files", help="another file to deploy")
    live.add_argument("--custom-ops", action="append", metavar="LIBRARY")
    live.add_argument("--delegate", help="a name, a library, or none")
    live.add_argument("--delegate-option", action="append", metavar="KEY=VALUE")
    live.add_argument("--dissect", action="store_true", help="estimate the layers inside delegates")
    live.add_argument("--native", action="store_true", help="add a native call profile")
    live.add_argument("--driver-log", action="store_true", help="read the Vivante driver's log")
    live.add_argument("--runner-arg", action="append", dest="runner_args", metavar="WORD")

    show = commands.add_parser(
        "show", parents=[common, single, stored], help="print the ops of a trace"
    )
    show.add_argument("trace", nargs="+", help="several are the rounds of one profile")
    show.add_argument("--model", help="the model that was traced")
    profile = commands.add_parser(
        "profile", parents=[common, single, live], help="run a model on a board and print its ops"
    )
    profile.add_argument("model")
    compare = commands.add_parser(
        "compare",
        parents=[common, live, stored],
        help="compare two traces, two baselines or two models",
    )
    compare.add_argument("before")
    compare.add_argument("after")
    compare.add_argument("--tolerance", default="5%", help="for the total (default: 5%%)")
    compare.add_argument("--op-tolerance", default="10%", help="for each op (default: 10%%)")
    for name in ("model", "etrecord"):
        compare.add_argument(f"--{name}", action="append", help="once for both sides, or twice")
    doctor = commands.add_parser("doctor", help="check a board's link, runtimes, tracing and noise")
    doctor.add_argument("board", nargs="?", help="a name, NAME=URL or a URL")
    doctor.add_argument("--json", action="store_true", help="print JSON, and nothing else")
    return parser
