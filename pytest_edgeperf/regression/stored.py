"""What a profile is to be compared with: its test's baseline, or an earlier run."""

import functools
import warnings
from collections.abc import Iterator
from pathlib import Path

from pytest_edgeperf.baselines.against import EarlierRun
from pytest_edgeperf.baselines.baseline import Baseline, read_baseline
from pytest_edgeperf.baselines.key import Key
from pytest_edgeperf.compare.comparison import ComparedWith
from pytest_edgeperf.defaults import BASELINES
from pytest_edgeperf.errors import CheckFailed, EdgeperfWarning
from pytest_edgeperf.project import Project

UPDATE = "pytest --edgeperf-update"
_RECORD_IT = "Check that out, with no uncommitted changes, and run pytest with the same store"


class Stored:
    def __init__(self, project: Project, key: Key) -> None:
        self._project = project
        self._key = key
        self._folder = project.settings.root / project.settings.baselines
        self.path = key.path(self._folder)

    @functools.cached_property
    def baseline(self) -> Baseline | None:
        if not self._project.against:
            return read_baseline(self.path) if self.path.exists() else None
        return self._run.record.baseline if self._run else None

    @property
    def described(self) -> ComparedWith:
        baseline, run = self.baseline, self._run
        assert baseline
        return ComparedWith(
            source=run.relation if run else "the baseline",
            model=baseline.model,
            sha256=baseline.reference.model.sha256 if baseline.reference else None,
            commit=run.record.checkout.commit if run else baseline.commit,
            dirty=baseline.dirty,
        )

    def check_owner(self, today: Baseline) -> None:
        """Ids such as model0 and model1 shift when a parameter before them is added or removed."""
        own = self.baseline
        assert own
        same_file = own.is_of_same_file(today)
        if same_file and _options(own) == _options(today):
            return
        for sibling in self._siblings():
            if sibling.is_of_same_file(today) and (
                not same_file or _options(sibling) == _options(today)
            ):
                was = "other options" if same_file else own.model
                raise CheckFailed(
                    f"what is stored for this test is of {was}, while today's {today.model} "
                    f"is stored for {sibling.key.test}. The ids of the parameters have shifted: "
                    f"name them with ids=, and record the baselines again with {UPDATE}."
                )

    def excuse_absence(self) -> None:
        """Warn, if a test may be new. No allowance hides a mistyped ref, store or folder."""
        settings, against = self._project.settings, self._project.against
        which = f" for {self._key.name!r}" if self._key.name else ""
        text = f"this test has no baseline{which}. Record one with {UPDATE}-new and commit it"
        if against:
            if not against.has_runs:
                raise CheckFailed(
                    f"the store has no runs at all at {settings.against}. {_RECORD_IT}"
                )
            text = f"the store has no run of this test{which} at {settings.against}. {_RECORD_IT}"
        if "new" not in settings.allow:
            raise CheckFailed(f"{text}, or pass --edgeperf-allow new")
        chosen = settings.strict or Path(settings.baselines).name != BASELINES
        if not against and chosen and not any(self._folder.rglob("*.json")):
            raise CheckFailed(
                f"there are no baselines at all in {self._folder}. If that is the right folder, "
                f"record the first ones with {UPDATE}-new."
            )
        warnings.warn(text, EdgeperfWarning, stacklevel=2)

    @functools.cached_property
    def _run(self) -> EarlierRun | None:
        against, history = self._project.against, self._project.history
        run = against.find(self._key) if against else None
        while against and history.damage:
            warnings.warn(history.damage.pop(), EdgeperfWarning, stacklevel=2)
        return run

    def _siblings(self) -> Iterator[Baseline]:
        if "[" not in self._key.test.removesuffix(f"[{self._key.board}]"):
            return
        if self._project.against and self._run:
            runs = (run.baseline for run in self._project.against.runs_beside(self._run.record))
            yield from (run for run in runs if self._key.is_sibling_of(run.key))
            return
        for path in sorted(self.path.parent.glob("*.json")):
            if (key := Key.in_file(path)) and self._key.is_sibling_of(key):
                yield read_baseline(path)


def _options(baseline: Baseline) -> dict[str, object]:
    return baseline.reference.options if baseline.reference else {}
