"""Put models, or settings of one model, in order of their latency."""

import itertools
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from pytest_edgeperf.api.ranking import Ranking
from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.arguments import profile_arguments, read_value
from pytest_edgeperf.cli.options import (
    add_json,
    add_profile_options,
    add_token_counts,
    all_arguments,
)
from pytest_edgeperf.cli.output import print_json
from pytest_edgeperf.cli.project import measure, project_and_board
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.errors import UsageError, suggest
from pytest_edgeperf.regression.ranking import MOST_VARIANTS, TIE, rank

# The kinds of argument whose value is one word, and so can stand in a list of --vary.
_KINDS_THAT_VARY = ("count", "text", "library", "file", "rate")


class _Setting(NamedTuple):
    """One value of one --vary."""

    #: Such as "threads=2".
    label: str
    argument: str
    value: Any


class _Variant(NamedTuple):
    model: Path
    arguments: dict[str, Any]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument(
        "--vary", action="append", default=[], metavar="NAME=A,B", help="as in threads=1,2,4"
    )
    parser.add_argument(
        "--tolerance", default=TIE, help="what still counts as a tie (default: 2%%)"
    )
    add_json(parser)
    add_token_counts(parser)
    add_profile_options(parser, models=True)


def run(given: Namespace) -> int:
    with project_and_board(given.board) as (project, board):
        variants = _variants(given, project.registry)
        if not 2 <= len(variants) <= MOST_VARIANTS:
            raise UsageError(
                f"a ranking takes 2 to {MOST_VARIANTS} variants, and these models and --vary make "
                f"{len(variants)}"
            )
        candidates = {
            name: measure(project, board, variant.model, variant.arguments, given)
            for name, variant in variants.items()
        }
        places, notes, _ = rank(candidates, given.tolerance)
    ranking = Ranking(places, notes)
    if given.json:
        print_json({"best": ranking.best, **asdict(ranking)})
    else:
        print(ranking)
    return FINE


def _variants(given: Namespace, registry: Registry) -> dict[str, _Variant]:
    """Combine each model with each choice of settings, under a name such as "threads=2"."""
    # The turns decide, so a capture needs only to give the memory and the size.
    common_arguments = {"rounds": 1} | profile_arguments(given, registry)
    choices = [_read_vary(text, registry) for text in given.vary]
    variants = {}
    for model in given.models:
        for settings in itertools.product(*choices):
            labels = [setting.label for setting in settings]
            if len(given.models) > 1 or not settings:
                labels.insert(0, model)
            varied_arguments = {setting.argument: setting.value for setting in settings}
            variants[", ".join(labels)] = _Variant(Path(model), common_arguments | varied_arguments)
    return variants


def _read_vary(text: str, registry: Registry) -> list[_Setting]:
    """Read NAME=A,B."""
    name, _, values = text.partition("=")
    name = name.replace("-", "_")
    table = all_arguments(registry)
    can_vary = [argument.name for argument in table.values() if argument.kind in _KINDS_THAT_VARY]
    if name not in can_vary or not values:
        raise UsageError(f"--vary {text} must look like threads=1,2,4. {suggest(name, can_vary)}")
    argument = table[name]
    settings = []
    for spaced_word in values.split(","):
        word = spaced_word.strip()
        is_number = argument.kind == "count" and word.isdecimal()
        value = int(word) if is_number else read_value(argument, word)
        settings.append(_Setting(f"{name}={word}", name, value))
    return settings
