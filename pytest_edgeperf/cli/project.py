"""The project that a command is run in, and measuring a model there."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_edgeperf.baselines.store import Store
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.cli.arguments import in_terms_of_options, tokens_given
from pytest_edgeperf.defaults import LOCAL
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
    """Load the nearest [tool.edgeperf] table, or else the defaults for the nearest project."""
    here = Path.cwd()
    if configured := configured_folder(here):
        return load_settings(configured)
    for folder in (here, *here.parents):
        if (folder / "pyproject.toml").is_file():
            return load_settings(folder)
    return load_settings(here)


def chosen_store(url: str | None, settings: Settings) -> Store:
    """Open the store of --store, or else the project's."""
    if url:
        return Store(url, Path.cwd())
    return Store(settings.store, settings.root)


@contextlib.contextmanager
def project_and_board(board_choice: str | None) -> Iterator[tuple[Project, Board]]:
    """Open the project and one board. An error inside is masked, and speaks of options."""
    settings = nearest_settings()
    boards = settings.choose([board_choice] if board_choice else [])
    if not boards:
        boards = [board for name, board in settings.boards.items() if name != LOCAL]
    if len(boards) != 1:
        raise UsageError(f"choose a board with --board: {', '.join(settings.boards)}")
    progress = Progress(lambda line: print(line, file=sys.stderr))
    with contextlib.closing(Project(settings, progress)) as project:
        try:
            yield project, project.board(boards[0])
        except EdgeperfError as error:
            safe_text = masked(str(error), project.secrets)
            error.args = (in_terms_of_options(safe_text, project.registry),)
            raise


def request_for(
    project: Project,
    board: Board,
    model: PathLike,
    arguments: Mapping[str, Any],
    tokens: Tokens | None,
) -> Request:
    """Build the request for one inference, a generation if there are tokens, or a Python script."""
    requests = project.requests(board.settings, Path())
    if "beside" in arguments:
        neighbours = [requests.for_model(path, {}, Workload()) for path in arguments["beside"]]
        arguments = {**arguments, "beside": tuple(each.as_neighbour() for each in neighbours)}
    if Path(model).suffix == ".py":
        return requests.for_scenario(model, None, arguments)
    return requests.for_model(model, arguments, Generation(tokens) if tokens else Workload())


def measure(
    project: Project, board: Board, model: PathLike, arguments: Mapping[str, Any], given: Namespace
) -> Candidate:
    """Profile a model with `arguments`, and with the token counts and the clock of `given`."""
    request = request_for(project, board, model, arguments, tokens_given(given))
    return Candidate(project.capture(board, request), given.clock)
