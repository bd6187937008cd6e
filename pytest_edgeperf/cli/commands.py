"""What each subcommand does. Each returns its exit status."""

import contextlib
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.capture.arguments import COMMON, OPTIONAL
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.experiment.lab import Lab
from pytest_edgeperf.experiment.registry import Registry
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.reports.show import show as as_text
from pytest_edgeperf.settings import load_settings


def show(given: Namespace) -> int:
    files = given.trace, given.model, given.etrecord
    _print(Registry().read(Path(), *files, given.method, given.warmup or 0), given.json)
    return 0


def profile(given: Namespace) -> int:
    with _lab(given.board) as (lab, board):
        _print(lab.capture(board, given.model, _profile_arguments(given), Path())[1], given.json)
    return 0


@contextlib.contextmanager
def _lab(choice: str | None) -> Iterator[tuple[Lab, Board]]:
    here = Path.cwd()
    root = next((f for f in (here, *here.parents) if (f / "pyproject.toml").is_file()), here)
    settings = load_settings(root)
    boards = settings.choose([choice] if choice else [])
    if len(boards) != 1:
        raise UsageError(f"choose a board with --board: {', '.join(settings.boards)}")
    with contextlib.closing(
        Lab(settings, Progress(lambda line: print(line, file=sys.stderr)))
    ) as lab:
        yield lab, lab.board(boards[0])


def _profile_arguments(given: Namespace) -> dict[str, Any]:
    arguments = {k: v for k, v in vars(given).items() if k in COMMON + OPTIONAL and v is not None}
    if (given.delegate or "").lower() == "none":
        arguments["delegate"] = None
    for text in given.delegate_option or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise UsageError("--delegate-option must look like KEY=VALUE")
        arguments.setdefault("delegate_options", {})[key] = value
    for text in given.shape or ():
        name, _, sizes = text.rpartition("=")
        try:
            shape = [int(size) for size in sizes.replace("x", ",").split(",") if size]
        except ValueError:
            raise UsageError(f"--shape {text} must look like image=1,3,96,96 or batch=4") from None
        arguments.setdefault("shapes", {})[name or "0"] = shape[0] if sizes.isdigit() else shape
    return arguments


def _print(profile: Profile, as_json: bool) -> None:
    print(json.dumps(profile.to_json(), indent=1) if as_json else as_text(profile))
