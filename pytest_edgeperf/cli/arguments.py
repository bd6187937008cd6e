"""The options that several commands share, made from the table of `profile()`'s arguments."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Container, Iterable
from typing import Any

from pytest_edgeperf.contract.loading import trace_arguments
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.defaults import NEW_TOKENS, PROMPT_TOKENS
from pytest_edgeperf.errors import UsageError, suggest
from pytest_edgeperf.request.argument import Argument
from pytest_edgeperf.request.kinds import KINDS
from pytest_edgeperf.request.request import ARGUMENTS
from pytest_edgeperf.request.tokens import Tokens, read_tokens

_OF_TRACES = {"model": Argument("model", "file", "the model that was traced")}


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else")


def add_tolerances(parser: ArgumentParser) -> None:
    parser.add_argument("--tolerance", default="5%", help="for the total (default: 5%%)")
    parser.add_argument(
        "--op-tolerance",
        default="10%",
        type=lambda text: None if text.lower() == "none" else text,
        help="for each op, or none (default: 10%%)",
    )


def add_generation(parser: ArgumentParser) -> None:
    for name, default in ("prompt", PROMPT_TOKENS), ("new", NEW_TOKENS):
        text = f"for a language model (default: {default})"
        parser.add_argument(f"--{name}-tokens", type=int, metavar="N", help=text)


def generation_of(given: Namespace) -> Tokens | None:
    """None unless one of its options was given."""
    if not (counts := _given(given, ["prompt_tokens", "new_tokens"])):
        return None
    return read_tokens(
        None, counts.get("prompt_tokens", PROMPT_TOKENS), counts.get("new_tokens", NEW_TOKENS)
    )


def varied(text: str, registry: Registry) -> list[tuple[str, dict[str, Any]]]:
    """For NAME=A,B: each value as a label, and as an argument of `profile()`."""
    name, _, values = text.partition("=")
    name, table = name.replace("-", "_"), _table(registry)
    plain = [key for key, own in table.items() if own.kind in ("count", "text", "library", "file")]
    if name not in plain or not values:
        raise UsageError(f"--vary {text} must look like threads=1,2,4. {suggest(name, plain)}")

    def read(value: str) -> dict[str, Any]:
        number = table[name].kind == "count" and value.isdecimal()
        return profile_arguments(Namespace(**{name: int(value) if number else value}), registry)

    return [(f"{name}={value}", read(value)) for value in map(str.strip, values.split(","))]


def add_options(
    parser: ArgumentParser, *, models: bool = False, traces: bool = False, two_sides: bool = False
) -> None:
    """Those for running a model, for reading a trace, or both."""
    registry = Registry()
    table, of_traces = _table(registry), trace_arguments(registry)
    if models:
        parser.add_argument("--board", help="a name, NAME=URL or a URL such as ssh://user@host")
    for name, argument in (table | (_OF_TRACES if traces else {})).items():
        if argument.option != "" and (models or name in of_traces):
            form = {"dest": name, "help": argument.help, **KINDS[argument.kind].option}
            if two_sides and name in side_files(registry):
                form |= {"action": "append", "help": "once for both sides, or twice"}
            form["help"] = form["help"].replace("%", "%%")
            parser.add_argument(_option(argument), **form)
    parser.add_argument("--clock", metavar="RATE", help="turn cycles into time, as in 400MHz")
    if traces:
        parser.add_argument("--unit", choices=["cycles"], help="for a microcontroller's trace")


def side_files(registry: Registry) -> Container[str]:
    """The options that each side of a comparison can have its own of."""
    own = registry.added_arguments.items()
    return {"model", *(name for name, each in own if each.kind == "file" and each.for_traces)}


def load_arguments(given: Namespace, registry: Registry) -> dict[str, Any]:
    return _given(given, trace_arguments(registry))


def profile_arguments(given: Namespace, registry: Registry) -> dict[str, Any]:
    table = _table(registry)
    arguments = _given(given, table)
    if arguments.get("delegate", "").lower() == "none":
        arguments["delegate"] = None
    for name, value in arguments.items():
        if table[name].kind == "options":
            if not all("=" in text for text in value):
                raise UsageError(f"{_option(table[name])} must look like KEY=VALUE")
            arguments[name] = dict(text.split("=", 1) for text in value)
        elif table[name].kind == "shapes":
            arguments[name] = dict(map(_shape, value))
    return arguments


def refuse_all_but(given: Namespace, names: Container[str], registry: Registry, what: str) -> None:
    """An option that does not apply is an error, so that nobody believes that it did."""
    options = {name: _option(argument) for name, argument in _table(registry).items()}
    options |= {name: f"--{name}" for name in ("board", "model", "unit", "clock")}
    options |= {f"{name}_tokens": f"--{name}-tokens" for name in ("prompt", "new")}
    if unused := [options[name] for name in _given(given, options) if name not in names]:
        raise UsageError(f"{' and '.join(unused)} cannot be used with {what}")


def with_options(text: str, registry: Registry) -> str:
    """A message that advises an argument of profile(), with its option in place of that."""
    text = re.sub(r"shapes=\{'?(.*?)'?: \[\.\.\.\]\}", r"--shape \1=SIZE,SIZE,...", text)
    options = {name: _option(own) for name, own in _table(registry).items() if own.option != ""}
    names = "|".join(options)
    text = text.replace("with generate()", "with edgeperf generate")
    text = text.replace(" delegate=None", " --delegate none")
    return re.sub(rf"(?<= )({names})=(?=[ .,:\n]|$)", lambda found: options[found[1]], text)


def _table(registry: Registry) -> dict[str, Argument]:
    return ARGUMENTS | registry.added_arguments


def _option(argument: Argument) -> str:
    return argument.option or f"--{argument.name.replace('_', '-')}"


def _given(given: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(given, name, None)) is not None}


def _shape(text: str) -> tuple[str, int | list[int]]:
    name, _, sizes = text.rpartition("=")
    try:
        shape = [int(size) for size in sizes.replace("x", ",").split(",") if size]
    except ValueError:
        raise UsageError(f"--shape {text} must look like image=1,3,96,96 or batch=4") from None
    return name or "0", shape[0] if sizes.isdigit() else shape
