"""The `edgeperf` fixture: one test's way to profiles on one board."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_edgeperf.api.checks import Checks
from pytest_edgeperf.api.measurement import Measurement
from pytest_edgeperf.api.ranking import TIE, Ranking, rank
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.contract.loading import Traces, load_traces
from pytest_edgeperf.contract.registry import PathLike
from pytest_edgeperf.defaults import NEW_TOKENS, PROMPT_TOKENS
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.executors.base import Executor, HostExecutor
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.comparer import Candidate
from pytest_edgeperf.regression.entry import BaselineEntry, BaselineFiles
from pytest_edgeperf.request.building import read_generation
from pytest_edgeperf.request.request import ARGUMENTS, DEFAULT


class Profiler:
    def __init__(self, project: Project, board: Board, test: str, folder: Path) -> None:
        self._project = project
        self._board = board
        self._test = test
        self._folder = folder
        #: What was checked of each profile so far.
        self.checks: list[Checks] = []
        self.baselines = BaselineFiles()
        self.executors: list[Executor] = []

    def __repr__(self) -> str:
        return f"<edgeperf on {self._board.name}>"

    def profile(
        self,
        model: PathLike,
        *,
        name: str | None = None,
        runtime: str | None = None,
        runner: PathLike | None = None,
        runner_args: Sequence[str] | None = None,
        delegate: PathLike | None = DEFAULT,
        delegate_options: Mapping[str, object] | None = None,
        threads: int | None = None,
        warmup: int | None = None,
        iterations: int | None = None,
        rounds: int | None = None,
        timeout: float | None = None,
        duration: str | None = None,
        method: str | None = None,
        inputs: Any = None,
        samples: Sequence[Any] | None = None,
        shapes: Mapping[Any, Any] | Sequence[Any] | None = None,
        files: Iterable[PathLike] | None = None,
        custom_ops: Iterable[PathLike] | None = None,
        env: Mapping[str, object] | None = None,
        dissect: bool | None = None,
        native: bool | None = None,
        clock: str | None = None,
        **own: Any,
    ) -> Measurement:
        """Deploy a model, run it and trace it. `own` is for the arguments that a runtime adds."""
        passed = locals() | own
        given = {key: value for key, value in passed.items() if key in ARGUMENTS or key in own}
        if delegate == DEFAULT:
            del given["delegate"]
        return self._captured(model, name, clock, given)

    def generate(
        self,
        model: PathLike,
        *,
        prompt_tokens: int | None = None,
        new_tokens: int = NEW_TOKENS,
        prompt: Sequence[int] | None = None,
        name: str | None = None,
        **arguments: Any,
    ) -> Measurement:
        """Have a language model take a prompt and generate. `arguments` are those of `profile`."""
        length = PROMPT_TOKENS if prompt is None and prompt_tokens is None else prompt_tokens
        generation = read_generation(prompt, length, new_tokens)
        return self._captured(model, name, None, arguments, generation=generation)

    def scenario(
        self,
        script: PathLike,
        *,
        models: Mapping[str, PathLike],
        name: str | None = None,
        **arguments: Any,
    ) -> Measurement:
        """Run a file's `run(models, phase)` on the board. `arguments` are those of `profile`."""
        return self._captured(script, name, None, arguments, models=models or {})

    def rank(
        self, variants: Mapping[str, Measurement | PathLike], *, tolerance: str = TIE
    ) -> Ranking:
        """Measure profiles or models in turns. Those within `tolerance` of each other are tied."""
        if not isinstance(variants, Mapping):
            raise UsageError('rank() takes variants by name, as in {"float": a, "int8": b}')
        profiles = {
            key: own if isinstance(own, Measurement) else self.profile(own, name=str(key))
            for key, own in variants.items()
        }
        return rank(profiles, tolerance)

    def _captured(
        self,
        model: PathLike,
        name: str | None,
        clock: str | None,
        arguments: Mapping[str, Any],
        **workload: Any,
    ) -> Measurement:
        given = {k: v for k, v in arguments.items() if v is not None or k == "delegate"}
        executor, profile = self._project.capture(
            self._board, model, given, self._folder, **workload
        )
        self.executors.append(executor)
        # A compiler's figures need no pairing.
        again = None if isinstance(executor, HostExecutor) and profile.exact else executor
        candidate = Candidate(profile.at_clock(clock), self._file(model), again, clock)
        return self._kept(candidate, name, model)

    def load(
        self,
        trace: Traces,
        *,
        name: str | None = None,
        model: PathLike | None = None,
        method: str | None = None,
        warmup: int = 0,
        unit: str | None = None,
        clock: str | None = None,
        runner: PathLike | None = None,
        **own: Any,
    ) -> Measurement:
        """Read a trace that was captured elsewhere, or several as the rounds of one profile."""
        given = {"model": model, "method": method, "warmup": warmup, "unit": unit, "clock": clock}
        given |= {"runner": runner, **own}
        profile = load_traces(self._project.registry, self._folder, trace, given)
        first = trace if isinstance(trace, str | os.PathLike) else trace[0]
        return self._kept(Candidate(profile, self._file(model or first)), name, model)

    def _file(self, path: PathLike) -> str:
        """Outside the project, a folder's name belongs to one machine or one run."""
        whole, root = Path(os.path.normpath(self._folder / path)), self._project.settings.root
        return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else whole.name

    def _kept(self, own: Candidate, name: str | None, model: PathLike | None) -> Measurement:
        if not isinstance(name, str | None):
            raise UsageError(f"name must be a string, not {name!r}")
        key = Key(self._test, self._board.name, name)
        baseline = BaselineEntry(self._project, key, self.baselines, own)
        checks = Checks(own.profile, key.board, name, Path(model).name if model else None, baseline)
        self.checks.append(checks)
        return Measurement(checks, own.executor, self._project.settings.strict, own.clock)
