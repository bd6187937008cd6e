"""The commands and their arguments."""

import argparse


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("edgeperf", description="Per-layer latency of ML models.")
    commands = top.add_subparsers(dest="command", required=True)

    printed = argparse.ArgumentParser(add_help=False)
    printed.add_argument("--json", action="store_true", help="print JSON, and nothing else")

    common = argparse.ArgumentParser(add_help=False)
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

    commands.add_parser(
        "init", parents=[common, single, live], help="measure a model and write a first test for it"
    ).add_argument("model")
    show = commands.add_parser(
        "show", parents=[printed, common, single, stored], help="print the ops of a trace"
    )
    show.add_argument("trace", nargs="+", help="several are the rounds of one profile")
    show.add_argument("--model", help="the model that was traced")
    profile = commands.add_parser(
        "profile",
        parents=[printed, common, single, live],
        help="run a model on a board and print its ops",
    )
    profile.add_argument("model")
    compare = commands.add_parser(
        "compare",
        parents=[printed, common, live, stored],
        help="compare two traces, two baselines or two models",
    )
    compare.add_argument("before")
    compare.add_argument("after")
    compare.add_argument("--tolerance", default="5%", help="for the total (default: 5%%)")
    compare.add_argument("--op-tolerance", default="10%", help="for each op (default: 10%%)")
    for name in ("model", "etrecord"):
        compare.add_argument(f"--{name}", action="append", help="once for both sides, or twice")
    doctor = commands.add_parser(
        "doctor", parents=[printed], help="check a board's link, runtimes, tracing and noise"
    )
    doctor.add_argument("board", nargs="?", help="a name, NAME=URL or a URL")

    report = commands.add_parser("report", help="merge JSON reports into one of any kind")
    report.add_argument("reports", nargs="+", metavar="JSON")
    report.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="PATH",
        help="a .html, .md or .json file (repeatable; default: print Markdown)",
    )
    export = commands.add_parser(
        "export", parents=[common, single, stored], help="write a profile for another tool"
    )
    export.add_argument("source", nargs="+", help="traces, a JSON report or a JSON profile")
    export.add_argument("--format", choices=["perfetto", "csv", "model-explorer"])
    export.add_argument("-o", "--output", metavar="PATH", help="for Model Explorer, a folder")
    export.add_argument("--model", help="the model that was traced")
    export.add_argument("--baseline", metavar="FILE", help="to give a trace's change against")
    export.add_argument("--test", metavar="TEXT", help="which result of a report")

    kept = argparse.ArgumentParser(add_help=False)
    kept.add_argument("--store", metavar="URL", help="default: the project's")
    history = commands.add_parser(
        "history", parents=[printed, kept], help="show trends, and where they stepped or crept"
    )
    history.add_argument("test", nargs="?", default="", help="only tests whose id has this text")
    history.add_argument("--board", help="only this board")
    history.add_argument("--branch", help="default: the one with the most runs")
    history.add_argument("--last", type=int, default=10, metavar="N", help="runs to list")
    prune = commands.add_parser(
        "prune", parents=[kept], help="remove old records and unused references"
    )
    prune.add_argument("--older-than", type=float, required=True, metavar="DAYS")
    prune.add_argument("--baselines", metavar="DIR", help="default: the project's")
    prune.add_argument("--dry-run", action="store_true", help="only count")
    return top
