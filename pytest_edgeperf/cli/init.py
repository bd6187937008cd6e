"""The command that writes a project's first test and settings."""

import functools
import json
import math
import re
import shlex
import sys
import tomllib
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_edgeperf.atomic import write_text
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.cli.arguments import (
    add_generation,
    add_options,
    generation_of,
    profile_arguments,
)
from pytest_edgeperf.cli.project import project_with, request_for
from pytest_edgeperf.contract.plans import ITERATIONS, NoLanguageModel
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.contract.runtime import PythonRuntime
from pytest_edgeperf.defaults import NEW_TOKENS, PROMPT_TOKENS
from pytest_edgeperf.errors import RunnerError, UsageError
from pytest_edgeperf.executors.agent import MissingRuntime
from pytest_edgeperf.install.platforms import platform_of
from pytest_edgeperf.install.runtimes import installable, none_for
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.project import Project
from pytest_edgeperf.reports.starter import MOST_MARGIN, Variable, margin, starter
from pytest_edgeperf.request.tokens import Tokens
from pytest_edgeperf.settings import Settings

_FEWEST_ROUNDS, _MOST_ROUNDS, _SECONDS = 3, 12, 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model")
    add_generation(parser)
    add_options(parser, models=True)


def run(given: Namespace) -> int:
    name = "test_" + re.sub(r"\W+", "_", Path(given.model).stem, flags=re.ASCII).lower()
    path, arguments = Path(f"{name}.py"), profile_arguments(given, Registry())
    if path.exists() or path.is_symlink():
        raise UsageError(f"{path} exists already, and is left as it is")
    with project_with(given.board) as (project, board):
        generation = generation_of(given) or _generation(project, board, given.model, arguments)
        measure = functools.partial(_measure, project, board, given.model, generation)
        if (rounds := given.rounds) is None:
            plain = {key: arguments[key] for key in arguments.keys() - {"dissect", "native"}}
            rounds = _rounds(measure(plain | {"rounds": 1}))
        profile = measure(arguments | {"rounds": rounds})
    profile = profile.at_clock(given.clock)
    arguments |= {"clock": given.clock} if given.clock else {}
    if generation:
        arguments = {
            "prompt_tokens": generation.prompt_tokens,
            "new_tokens": generation.new_tokens,
            **arguments,
        }
    variables: list[str] = []
    arguments = {key: _hidden(own, project.secrets, variables) for key, own in arguments.items()}
    write_text(path, starter(name, given.model, arguments, profile, board.name))
    print(f"Wrote {path}.")
    if variables:
        print(f"It holds no secrets: set {' and '.join(variables)} in the environment to run it.")
    if profile.total and not profile.exact and margin(profile.total) > MOST_MARGIN:
        medians = [Quantity(float(np.median(own)), profile.unit) for own in profile.total.rounds]
        print(
            f"Warning: {board.name} is noisy: the median of a round went from {min(medians)} to "
            f"{max(medians)}. The budgets allow {MOST_MARGIN:.0%} more than was measured, and may "
            "still be missed by chance. The comparison with the baseline is not affected.",
            file=sys.stderr,
        )
    command = ["pytest", str(path), *_add_settings(project.settings, board.settings)]
    for note in profile.remarks:
        print(note)
    print(f"\nRecord its baseline:  {shlex.join([*command, '--edgeperf-update'])}")
    print(f"From then on:         {shlex.join(command)}")
    return 0


def _hidden(value: object, secrets: Mapping[str, str], variables: list[str]) -> object:
    """With a variable in place of each text that holds a secret. Their names are noted."""
    if isinstance(value, dict):
        return {key: _hidden(own, secrets, variables) for key, own in value.items()}
    if isinstance(value, list):
        return [_hidden(own, secrets, variables) for own in value]
    for secret, name in secrets.items():
        if (
            isinstance(value, str)
            and secret
            and secret in value
            and (secret[2:] or secret == value)
        ):
            variables.append(re.sub(r"\W", "_", name).upper() + "_OPTION" * (secret != value))
            return Variable(variables[-1])
    return value


def _rounds(trial: Profile) -> int:
    if trial.exact or trial.total is None:
        return 1
    # A round times its inferences twice, and warms up for each.
    seconds = 3 * (trial.iterations or ITERATIONS) * trial.total.statistic("mean") / 1e6
    return max(_FEWEST_ROUNDS, min(_MOST_ROUNDS, int(_SECONDS / max(seconds, 1))))


def _generation(
    project: Project, board: Board, model: str, arguments: dict[str, object]
) -> Tokens | None:
    """For a language model, lengths that fit its context."""
    if arguments.keys() & {"method", "shapes", "inputs", "dissect"}:
        return None
    request = request_for(project, board, model, arguments, Tokens(1, 1))
    try:
        found = getattr(
            project.registry.runtimes[request.runtime].plan(request), "language_model", None
        )
    except NoLanguageModel:
        return None
    if found is None:
        return None
    part = min((found.context or math.inf) / (PROMPT_TOKENS + NEW_TOKENS), 1)
    return Tokens(max(int(part * PROMPT_TOKENS), 1), max(int(part * NEW_TOKENS), 1))


def _measure(
    project: Project,
    board: Board,
    model: str,
    generation: Tokens | None,
    arguments: dict[str, object],
) -> Profile:
    """A board that lacks the runtime is given it, and its settings say so afterwards."""
    try:
        return project.capture(
            board, request_for(project, board, model, arguments, generation)
        ).profile
    except MissingRuntime as missing:
        runtime, runtimes = missing.runtime, board.settings.runtimes
        if runtime.name in runtimes:
            raise
    platform, known = platform_of(board), project.registry.runtimes.values()
    alike = [r for r in known if r.suffixes == runtime.suffixes and "runtime" not in arguments]
    for each in (own for own in (runtime, *alike) if isinstance(own, PythonRuntime)):
        if version := installable(each, platform):
            why = f", the newest that suits {platform}" * (version != runtime.tested_version)
            print(
                f"{board.name} has no {runtime.name}, so it gets {each.name} {version} in its work "
                f"folder{why}.",
                file=sys.stderr,
            )
            board.settings = replace(board.settings, runtimes={**runtimes, each.name: version})
            return project.capture(
                board, request_for(project, board, model, arguments, generation)
            ).profile
    raise RunnerError(f"{board.name} has {platform}. {none_for(runtime.name)}")


def _add_settings(settings: Settings, board: BoardSettings) -> list[str]:
    """Appends to pyproject.toml, or else prints what to put there. Returns pytest's options."""
    known, path = settings.boards.get(board.name), settings.root / "pyproject.toml"
    lines = [f"url = {_toml(board.url)}"] if not known or known.url != board.url else []
    if board.runtimes != (known or settings).runtimes:
        pairs = (f"{name} = {_toml(version)}" for name, version in board.runtimes.items())
        lines.append(f"runtimes = {{ {', '.join(pairs)} }}")
    key = board.name if re.fullmatch(r"[\w-]+", board.name, re.ASCII) else _toml(board.name)
    table = "\n".join([f"[tool.edgeperf.boards.{key}]", *lines, ""])
    if lines:
        old = path.read_text("utf-8-sig") if path.exists() else ""
        try:
            tomllib.loads(f"{old}\n{table}")
            newline = "\r\n" if old and b"\r\n" in path.read_bytes() else "\n"
            with path.open("a", encoding="utf-8", newline=newline) as file:
                file.write(f"\n{table}" if old else table)
            print(f"Added the board's settings to {path}.")
        except (tomllib.TOMLDecodeError, OSError):
            print(f"{path} is left as it is. Put these settings there yourself:\n\n{table}")
    chosen = [own.name for own in settings.choose(())] == [board.name]
    return [] if chosen else [f"--edgeperf-board={board.name}"]


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
