"""The options that several commands share. Most are made from `profile()`'s table of arguments."""

from argparse import ArgumentParser
from typing import Any

from pytest_edgeperf.contract.loading import trace_arguments
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.defaults import NEW_TOKENS, PROMPT_TOKENS
from pytest_edgeperf.request.argument import Argument
from pytest_edgeperf.request.kinds import KINDS
from pytest_edgeperf.request.request import ARGUMENTS

_TRACED_MODEL = Argument("model", "file", "the model that was traced")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else")


def add_tolerances(parser: ArgumentParser) -> None:
    parser.add_argument("--tolerance", default="5%", help="for the total (default: 5%%)")
    parser.add_argument(
        "--op-tolerance",
        default="10%",
        type=text_or_none,
        help="for each op, or none (default: 10%%)",
    )
    parser.add_argument(
        "--time-limit", metavar="TIME", help="for one comparison of models, as in 30s"
    )


def add_token_counts(parser: ArgumentParser) -> None:
    for option, default in [("--prompt-tokens", PROMPT_TOKENS), ("--new-tokens", NEW_TOKENS)]:
        parser.add_argument(
            option, type=int, metavar="N", help=f"for a language model (default: {default})"
        )


def add_profile_options(
    parser: ArgumentParser, *, models: bool = False, traces: bool = False, two_sides: bool = False
) -> None:
    """Add the options for running a model, for reading a trace, or for both.

    With `two_sides`, an option that names one of a side's files can be given twice.
    """
    registry = Registry()
    arguments = all_arguments(registry)
    if traces:
        arguments["model"] = _TRACED_MODEL
    if models:
        parser.add_argument("--board", help="a name, NAME=URL or a URL such as ssh://user@host")
    for name, argument in arguments.items():
        if not has_option(argument):
            continue
        if models or name in trace_arguments(registry):
            for_each_side = two_sides and name in files_of_a_side(registry)
            _add_option(parser, argument, for_each_side)
    parser.add_argument("--clock", metavar="RATE", help="turn cycles into time, as in 400MHz")
    if traces:
        parser.add_argument("--unit", choices=["cycles"], help="for a microcontroller's trace")


def _add_option(parser: ArgumentParser, argument: Argument, for_each_side: bool) -> None:
    keywords: dict[str, Any] = {"help": argument.help, **KINDS[argument.kind].option}
    if for_each_side:
        keywords["action"] = "append"
        keywords["help"] = "once for both sides, or twice"
    # argparse takes a percent sign for the start of a placeholder.
    keywords["help"] = keywords["help"].replace("%", "%%")
    parser.add_argument(option_of(argument), dest=argument.name, **keywords)


def all_arguments(registry: Registry) -> dict[str, Argument]:
    """Return the arguments of `profile()` by name, with those that runtimes add."""
    return ARGUMENTS | registry.added_arguments


def files_of_a_side(registry: Registry) -> set[str]:
    """Name the arguments of which each side of a comparison can have its own."""
    names = {"model"}
    for argument in registry.added_arguments.values():
        if argument.kind == "file" and argument.for_traces:
            names.add(argument.name)
    return names


def has_option(argument: Argument) -> bool:
    return argument.option != ""


def option_of(argument: Argument) -> str:
    """Return an argument's spelling on the command line, such as --delegate-option."""
    return argument.option or f"--{argument.name.replace('_', '-')}"


def text_or_none(text: str) -> str | None:
    return None if text.lower() == "none" else text
