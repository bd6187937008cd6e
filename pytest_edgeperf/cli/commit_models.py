"""The model that each commit gives, measured with that commit's own files, for `bisect`."""

import shutil
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.commits import Commits, NoModel
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.cli.arguments import profile_arguments, tokens_given
from pytest_edgeperf.cli.options import all_arguments
from pytest_edgeperf.cli.project import request_for
from pytest_edgeperf.errors import RunnerError, TraceError
from pytest_edgeperf.executors.agent_errors import MissingRuntime
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.request.request import Request

#: The kinds of argument that name files. Inputs are not among them, as all commits get today's.
_KINDS_OF_FILE = ("file", "files", "library", "libraries")
_FIELDS_WITH_FILES = ("model", "files", "custom_ops", "delegate", "runner", "runner_libraries")


class ModelsOfCommits:
    def __init__(self, project: Project, board: Board, given: Namespace, scratch: Path) -> None:
        self._project = project
        self._board = board
        self._given = given
        self._scratch = scratch
        # The pairs decide, so a capture needs only to name the layers.
        self._arguments: dict[str, Any] = {"rounds": 1} | profile_arguments(given, project.registry)
        table = all_arguments(project.registry)
        self._naming_files = [
            name for name in self._arguments if table[name].kind in _KINDS_OF_FILE
        ]
        self.commits = Commits(Path(given.model), list(self._other_paths()), given.build, scratch)
        #: That of the good commit, which is the first to be measured.
        self._good_model: Candidate | None = None

    def measure(self, commit: str) -> Candidate:
        """Profile a commit's model. Raises NoModel if it has none that can be compared."""
        with self._board.progress.doing(f"getting the model of {commit[:12]}"):
            path = self.commits.model_at(commit)
        tokens = tokens_given(self._given)
        try:
            request = request_for(self._project, self._board, path, self._own_arguments(), tokens)
            body = self._project.capture(self._board, self._with_copies(request))
        except MissingRuntime:
            # This is no fault of the commit.
            raise
        except (RunnerError, TraceError) as error:
            first_line = str(error).partition("\n")[0]
            raise NoModel(first_line) from error
        model = Candidate(body, self._given.clock)
        if self._good_model is None:
            self._good_model = model
        if model.profile.inputs != self._good_model.profile.inputs:
            raise NoModel("its model takes other inputs than that of the good commit")
        return model

    def _other_paths(self) -> Iterator[Path]:
        for name in self._naming_files:
            value = self._arguments[name]
            yield from map(Path, filter(None, value if isinstance(value, list) else [value]))

    def _own_arguments(self) -> Mapping[str, Any]:
        """Name the commit's own files in place of today's, and leave out those that it lacks."""
        arguments = dict(self._arguments)
        for name in self._naming_files:
            value = arguments.pop(name)
            if isinstance(value, list):
                arguments[name] = list(filter(None, map(self._own_file, value)))
            elif value is None or self._own_file(value):
                arguments[name] = value and self._own_file(value)
        return arguments

    def _own_file(self, text: str) -> str | None:
        path = self.commits.counterpart(Path(text))
        if path is None:
            return None
        # It may be no path at all, but the name of a delegate.
        return text if path == Path(text) else str(path)

    def _with_copies(self, request: Request) -> Request:
        """Copy its files out of the worktree, which the next commit will overwrite."""
        fields = {name: self._copied(getattr(request, name)) for name in _FIELDS_WITH_FILES}
        added = {
            argument: self._copied(value) for argument, value in request.added_arguments.items()
        }
        return replace(request, **fields, added_arguments=added)

    def _copied(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._copied, value))
        if not (isinstance(value, Artifact) and isinstance(value.origin, Path)):
            return value
        copy = self._scratch / value.sha256
        if not copy.exists():
            shutil.copyfile(value.origin, copy)
        return Artifact.from_path(copy, value.name)
