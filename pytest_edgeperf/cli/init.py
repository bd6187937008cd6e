"""Measure a model, and write a first test and the settings for it."""

import os
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pytest_edgeperf.atomic import write_text
from pytest_edgeperf.cli import FINE
from pytest_edgeperf.cli.arguments import profile_arguments, tokens_given
from pytest_edgeperf.cli.board_table import add_board_table
from pytest_edgeperf.cli.first_profile import first_profile, tokens_that_fit
from pytest_edgeperf.cli.large_files import route_large_files
from pytest_edgeperf.cli.options import add_profile_options, add_token_counts
from pytest_edgeperf.cli.project import project_and_board, request_for
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.reports.starter import MOST_MARGIN, Variable, margin, starter
from pytest_edgeperf.request.request import Request
from pytest_edgeperf.request.texts import flags
from pytest_edgeperf.request.tokens import Tokens
from pytest_edgeperf.settings import Settings

# A flag, or a word as short as fp16.
_PLAINLY_NO_SECRET = re.compile(r"--?[a-z][a-z_-]*|[\w.-]{0,5}")
_GENERIC_FILE = re.compile(r"model(?![a-z\d])", re.IGNORECASE)
_GENERIC_FOLDERS = ("model", "models", "onnx", "export", "exported", "build", "out", "output")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model")
    add_token_counts(parser)
    add_profile_options(parser, models=True)


def run(given: Namespace) -> int:
    if Path(given.model).suffix == ".py":
        raise UsageError("init takes a model. For a script, write a test with edgeperf.scenario()")
    test_name = "test_" + re.sub(r"\W+", "_", _name_of(given.model), flags=re.ASCII).lower()
    path = Path(f"{test_name}.py")
    if path.exists() or path.is_symlink():
        raise UsageError(f"{path} exists already, and is left as it is")
    with project_and_board(given.board) as (project, board):
        arguments = profile_arguments(given, project.registry)
        tokens = tokens_given(given) or tokens_that_fit(project, board, given.model, arguments)
        profile = first_profile(project, board, given.model, tokens, arguments)
        request = request_for(project, board, given.model, arguments, tokens)
    profile = profile.at_clock(given.clock)

    hider = _SecretHider(request)
    test_arguments = hider.hide(_arguments_of_test(arguments, tokens, given.clock))
    write_text(path, starter(test_name, given.model, test_arguments, profile, board.name))
    print(f"Wrote {path}.")
    if hider.variables:
        variables = " and ".join(hider.variables)
        print(
            f"It holds no secrets: set {variables} in the environment to run it. A value that is "
            "no secret can be written into the test instead."
        )
    _warn_if_noisy(profile, board.name)
    add_board_table(project.settings, board.settings)
    route_large_files(request)
    for remark in profile.remarks:
        print(remark)
    _print_next_steps(path, project.settings, board.name)
    return FINE


def _name_of(model: str) -> str:
    """Name a model by its file. Exporters call each one model.onnx, and then its folder tells."""
    path = Path(os.path.abspath(model))
    if generic := _GENERIC_FILE.match(path.stem):
        for folder in path.parents:
            if Path.cwd().is_relative_to(folder):
                break
            if folder.name.lower() not in _GENERIC_FOLDERS:
                return folder.name + path.stem[generic.end() :]
    return path.stem


def _arguments_of_test(
    arguments: Mapping[str, Any], tokens: Tokens | None, clock: str | None
) -> dict[str, Any]:
    test_arguments: dict[str, Any] = {}
    if tokens:
        test_arguments["prompt_tokens"] = tokens.prompt_tokens
        test_arguments["new_tokens"] = tokens.new_tokens
    test_arguments.update(arguments)
    if clock:
        test_arguments["clock"] = clock
    return test_arguments


class _SecretHider:
    """Puts an environment variable in place of each text that the repository should not get."""

    def __init__(self, request: Request) -> None:
        self._request = request
        #: The names of the variables that were put in.
        self.variables: list[str] = []

    def hide(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        hidden = dict(arguments)
        added_options = [
            each.name for each in self._request.added_arguments if each.kind == "options"
        ]
        for name in hidden.keys() & {"delegate_options", *added_options}:
            hidden[name] = {key: self._hidden(key, text) for key, text in hidden[name].items()}
        for name in hidden.keys() & {"runner_args"}:
            words = flags(hidden[name], is_flag=lambda _: True)
            hidden[name] = [self._hidden(word.flag, word.value, word.start) for word in words]
        for argument, value in self._request.added_arguments.items():
            if isinstance(value, str) and argument.name in hidden:
                hidden[argument.name] = self._hidden(argument.name, value)
        if "://" in hidden.get("runner", ""):
            hidden["runner"] = self._hidden("runner", hidden["runner"])
        return hidden

    def _hidden(self, name: str, text: str, start: str = "") -> str | Variable:
        disclosure = self._request.disclosure
        is_plain = _PLAINLY_NO_SECRET.fullmatch(text) or os.path.exists(text)
        if disclosure.allows(name, text) or (is_plain and not disclosure.lists(name, text)):
            return start + text
        variable = re.sub(r"\W", "_", name or "argument").upper()
        while variable in self.variables:
            variable += "_"
        self.variables.append(variable)
        return Variable(variable, start)


def _warn_if_noisy(profile: Profile, board: str) -> None:
    if profile.exact or not profile.total or margin(profile.total) <= MOST_MARGIN:
        return
    medians = [Quantity(float(np.median(times)), profile.unit) for times in profile.total.rounds]
    print(
        f"Warning: {board} is noisy: the median of a round went from {min(medians)} to "
        f"{max(medians)}. The budgets allow {MOST_MARGIN:.0%} more than was measured, and may "
        "still be missed by chance. The comparison with the baseline is not affected.",
        file=sys.stderr,
    )


def _print_next_steps(test_file: Path, settings: Settings, board: str) -> None:
    command = ["pytest", str(test_file)]
    default_boards = [chosen.name for chosen in settings.choose(())]
    if default_boards != [board]:
        command.append(f"--edgeperf-board={board}")
    print(f"\nRecord its baseline:  {shlex.join([*command, '--edgeperf-update'])}")
    print(f"From then on:         {shlex.join(command)}")
