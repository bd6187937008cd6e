"""Turns the options that were given into arguments of `profile()` and `load()`, and back."""

import re
from argparse import Namespace
from collections.abc import Container, Iterable
from typing import Any

from pytest_edgeperf.cli.options import all_arguments, has_option, option_of, text_or_none
from pytest_edgeperf.contract.loading import trace_arguments
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.defaults import NEW_TOKENS, PROMPT_TOKENS
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.request.argument import Argument
from pytest_edgeperf.request.tokens import Tokens, read_tokens

# By the names of their values, the shared options that are not in profile()'s table.
_OTHER_OPTIONS = {
    "board": "--board",
    "model": "--model",
    "unit": "--unit",
    "clock": "--clock",
    "prompt_tokens": "--prompt-tokens",
    "new_tokens": "--new-tokens",
}
# As in: pass shapes={'image': [...], 'batch': ...}
_SHAPES_ADVICE = re.compile(r"shapes=\{(?P<entries>.*\.\.\.\]?)\}")
_SHAPES_ENTRY = re.compile(r"(?:, )?'?(?P<name>.*?)'?: (?P<blank>\[\.\.\.\]|\.\.\.)")


def load_arguments(given: Namespace, registry: Registry) -> dict[str, Any]:
    return _values_given(given, trace_arguments(registry))


def profile_arguments(given: Namespace, registry: Registry) -> dict[str, Any]:
    table = all_arguments(registry)
    values = _values_given(given, table)
    return {name: read_value(table[name], value) for name, value in values.items()}


def read_value(argument: Argument, parsed: Any) -> Any:
    """Turn what argparse made of an option into what `profile()` takes."""
    if argument.name == "delegate":
        return text_or_none(parsed)
    if argument.kind == "shapes":
        return dict(_read_shape(text) for text in parsed)
    if argument.kind == "options":
        if not all("=" in text for text in parsed):
            raise UsageError(f"{option_of(argument)} must look like KEY=VALUE")
        return dict(text.split("=", 1) for text in parsed)
    return parsed


def tokens_given(given: Namespace) -> Tokens | None:
    """Return the lengths of a generation, or None if neither was given."""
    counts = _values_given(given, ["prompt_tokens", "new_tokens"])
    if not counts:
        return None
    prompt_tokens = counts.get("prompt_tokens", PROMPT_TOKENS)
    new_tokens = counts.get("new_tokens", NEW_TOKENS)
    return read_tokens(None, prompt_tokens, new_tokens)


def refuse_all_but(given: Namespace, usable: Container[str], registry: Registry, what: str) -> None:
    """Raise UsageError for options that do not apply to `what`, so nobody believes they did."""
    options = {name: option_of(argument) for name, argument in all_arguments(registry).items()}
    options |= _OTHER_OPTIONS
    refused = [options[name] for name in _values_given(given, options) if name not in usable]
    if refused:
        raise UsageError(f"{' and '.join(refused)} cannot be used with {what}")


def in_terms_of_options(message: str, registry: Registry) -> str:
    """Reword a message's advice for the command line: "pass inputs=" becomes "pass --input"."""
    message = _SHAPES_ADVICE.sub(_shape_options, message)
    message = message.replace(' inputs="generated"', " --inputs generated")
    message = message.replace("with generate()", "with edgeperf generate")
    message = message.replace(" delegate=None", " --delegate none")
    for name, argument in all_arguments(registry).items():
        if has_option(argument):
            without_a_value = rf"(?<= ){name}=(?=[ .,:\n]|$)"
            message = re.sub(without_a_value, option_of(argument), message)
    return message


def _shape_options(advice: re.Match[str]) -> str:
    options = []
    for entry in _SHAPES_ENTRY.finditer(advice["entries"]):
        sizes = "SIZE" if entry["blank"] == "..." else "SIZE,SIZE,..."
        options.append(f"--shape {entry['name']}={sizes}")
    return " ".join(options)


def _values_given(given: Namespace, names: Iterable[str]) -> dict[str, Any]:
    values = {}
    for name in names:
        value = getattr(given, name, None)
        if value is not None:
            values[name] = value
    return values


def _read_shape(text: str) -> tuple[str, int | list[int]]:
    """Read image=1,3,96,96 or batch=4. Sizes without a name are those of the first input."""
    name, _, sizes = text.rpartition("=")
    name = name or "0"
    try:
        if sizes.isdigit():
            return name, int(sizes)
        return name, [int(size) for size in re.split("[x,]", sizes) if size]
    except ValueError:
        raise UsageError(f"--shape {text} must look like image=1,3,96,96 or batch=4") from None
