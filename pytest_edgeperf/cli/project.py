"""The project that a command is run in."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.cli.arguments import generation_of, with_options
from pytest_edgeperf.errors import EdgeperfError, UsageError
from pytest_edgeperf.masking import masked
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.project import Project
from pytest_edgeperf.pyproject import configured_folder
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.request.kinds import PathLike
from pytest_edgeperf.request.request import Request, Workload
from pytest_edgeperf.request.tokens import Tokens
from pytest_edgeperf.request.workloads import Generation
from pytest_edgeperf.settings import Settings, load_settings


def nearest_settings() -> Settings:
    here = Path.cwd()
    projects = (f for f in (here, *here.parents) if (f / "pyproject.toml").is_file())
    return load_settings(configured_folder(here) or next(projects, here))


def chosen_store(url: str | None, settings: Settings) -> Store:
    return Store(url, Path.cwd()) if url else Store(settings.store, settings.root)


@contextlib.contextmanager
def project_with(choice: str | None) -> Iterator[tuple[Project, Board]]:
    settings = nearest_settings()
    boards = settings.choose([choice] if choice else [])
    if len(boards) != 1:
        raise UsageError(f"choose a board with --board: {', '.join(settings.boards)}")
    progress = Progress(lambda line: print(line, file=sys.stderr))
    with contextlib.closing(Project(settings, progress)) as project:
        try:
            yield project, project.board(boards[0])
        except EdgeperfError as error:
            text = with_options(masked(str(error), project.secrets), project.registry)
            error.args = (text,)
            raise


def request_for(
    project: Project,
    board: Board,
    model: PathLike,
    arguments: Mapping[str, Any],
    tokens: Tokens | None,
) -> Request:
    """Build the request for one inference of a model, or for a generation if there are tokens."""
    workload = Generation(tokens) if tokens else Workload()
    return project.requests(board.settings, Path()).for_model(model, arguments, workload)


def measured(
    project: Project, board: Board, model: PathLike, arguments: Mapping[str, Any], given: Namespace
) -> Candidate:
    request = request_for(project, board, model, arguments, generation_of(given))
    return Candidate.of(project.capture(board, request), given.clock)
