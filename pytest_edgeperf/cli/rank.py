"""Put models, or settings of one model, in order of their latency."""

import itertools
import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from pytest_edgeperf.api.ranking import Ranking
from pytest_edgeperf.cli.arguments import (
    add_generation,
    add_json,
    add_options,
    profile_arguments,
    varied,
)
from pytest_edgeperf.cli.project import measured, project_with
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.regression.ranking import MOST_VARIANTS, TIE, rank


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument(
        "--vary", action="append", default=[], metavar="NAME=A,B", help="as in threads=1,2,4"
    )
    parser.add_argument(
        "--tolerance", default=TIE, help="what still counts as a tie (default: 2%%)"
    )
    add_json(parser)
    add_generation(parser)
    add_options(parser, models=True)


def run(given: Namespace) -> int:
    with project_with(given.board) as (project, board):
        # The turns decide, so a capture needs only to give the memory and the size.
        common = {"rounds": 1} | profile_arguments(given, project.registry)
        choices = [varied(text, project.registry) for text in given.vary]
        variants = {}
        for model, *settings in itertools.product(given.models, *choices):
            words = [model] * (bool(given.models[1:]) or not settings) + [
                text for text, _ in settings
            ]
            arguments = {key: value for _, own in settings for key, value in own.items()}
            variants[", ".join(words)] = Path(model), common | arguments
        if not 2 <= len(variants) <= MOST_VARIANTS:
            raise UsageError(
                f"a ranking takes 2 to {MOST_VARIANTS} variants, and these models and --vary make "
                f"{len(variants)}"
            )
        profiles = {name: measured(project, board, *own, given) for name, own in variants.items()}
        ranking = Ranking(*rank(profiles, given.tolerance))
    data = {"format": 1, "best": ranking.best, **asdict(ranking)}
    print(json.dumps(data, indent=1) if given.json else ranking)
    return 0
