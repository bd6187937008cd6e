"""The `edgeperf` fixture: one test's way to profiles on one board."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.capture.job import Job
from pytest_edgeperf.experiment.experiment import Experiment
from pytest_edgeperf.experiment.lab import Lab
from pytest_edgeperf.experiment.ledger import Ledger
from pytest_edgeperf.experiment.loading import Loading, Traces, at_clock
from pytest_edgeperf.experiment.registry import PathLike
from pytest_edgeperf.experiment.shelf import Claims, Shelf
from pytest_edgeperf.experiment.yardstick import Yardstick
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.runtimes.request import DEFAULT
from pytest_edgeperf.store.baseline import Key


class Bench:
    def __init__(self, lab: Lab, board: Board, test: str, folder: Path) -> None:
        self._lab = lab
        self._board = board
        self._test = test
        self._folder = folder
        self.entries: list[tuple[Ledger, Shelf]] = []
        self.claims = Claims()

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
        method: str | None = None,
        inputs: Any = None,
        samples: Sequence[Any] | None = None,
        shapes: Mapping[Any, Any] | Sequence[Any] | None = None,
        etrecord: PathLike | None = None,
        files: Iterable[PathLike] | None = None,
        custom_ops: Iterable[PathLike] | None = None,
        env: Mapping[str, object] | None = None,
        dissect: bool | None = None,
        native: bool | None = None,
        driver_log: bool | None = None,
        clock: str | None = None,
    ) -> Experiment:
        """Deploy a model, run it and trace it. docs/tests.md describes the arguments."""
        given = {key: value for key, value in locals().items() if value is not None}
        for key in ("self", "model", "name", "delegate", "clock"):
            given.pop(key, None)
        if delegate != DEFAULT:
            given["delegate"] = delegate
        job, profile = self._lab.capture(self._board, model, given, self._folder)
        # A compiler's figures need no pairing.
        return self._experiment(
            at_clock(profile, clock), name, model, None if profile.exact else job
        )

    def load(
        self,
        trace: Traces,
        *,
        name: str | None = None,
        model: PathLike | None = None,
        etrecord: PathLike | None = None,
        method: str | None = None,
        warmup: int = 0,
        unit: str | None = None,
        clock: str | None = None,
        runner: PathLike | None = None,
    ) -> Experiment:
        """Read a trace that was captured elsewhere, or several as the rounds of one profile."""
        loading = Loading(model, etrecord, method, warmup, unit, clock, runner)
        profile = loading.read(self._lab.registry, self._folder, trace)
        return self._experiment(profile, name, model, None)

    def _experiment(
        self, profile: Profile, name: str | None, model: PathLike | None, job: Job | None
    ) -> Experiment:
        ledger = Ledger(profile, self._board.name, name, Path(model).name if model else None)
        key = Key(self._test, self._board.name, name)
        shelf = Shelf(self._lab, key, self.claims, profile, job)
        self.entries.append((ledger, shelf))
        return Experiment(ledger, job, Yardstick(self._lab, shelf), self._lab.settings.strict)
