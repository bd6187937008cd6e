"""The checks made on one profile, and what came of them."""

import contextlib
import functools
from collections.abc import Iterator

from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.outputs import OutputError
from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.errors import BoardError, CheckFailed
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.regression.comparer import SlowBoard
from pytest_edgeperf.regression.entry import BaselineEntry


class Checks:
    def __init__(
        self,
        profile: Profile,
        board: str,
        name: str | None = None,
        model: str | None = None,
        baseline: BaselineEntry | None = None,
    ) -> None:
        self.profile = profile
        self.board = board
        self.name = name
        self.model = model
        #: None outside a test.
        self.baseline = baseline
        self.outcomes: list[Outcome] = []
        self.comparisons: list[Comparison] = []
        self.output_errors: list[OutputError] = []
        self.ranking: list[Place] = []
        self.in_phase = functools.cache(profile.in_phase)
        #: How many checks were started.
        self.count = 0
        self._misses: list[str] | None = None
        self._slow_board: str | None = None

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """One check. Inside `gathering`, its miss is kept for the end."""
        self.count += 1
        try:
            yield
        except SlowBoard as excuse:
            if self._misses is None:
                raise BoardError(str(excuse)) from None
            # A paired comparison further on can still judge the model.
            self._slow_board = self._slow_board or str(excuse)
        except CheckFailed as miss:
            if self._misses is None:
                raise
            if str(miss) not in self._misses:
                self._misses.append(str(miss))

    @contextlib.contextmanager
    def gathering(self) -> Iterator[None]:
        if self._misses is not None:
            yield
            return
        misses = self._misses = []
        self._slow_board = None
        try:
            with self.checking():
                yield
        except BaseException as error:
            if misses and not isinstance(error, Exception | KeyboardInterrupt):
                # A skip must not bury what was already missed.
                raise CheckFailed(_together(misses)) from error
            if misses:
                error.add_note(f"\nBefore that: {_together(misses)}")
            raise
        finally:
            self._misses = None
        if misses:
            aside = f"\n\n{self._slow_board}" if self._slow_board else ""
            raise CheckFailed(_together(misses) + aside)
        if self._slow_board:
            raise BoardError(self._slow_board)


def _together(misses: list[str]) -> str:
    if len(misses) == 1:
        return misses[0]
    return "\n\n".join([f"{len(misses)} checks failed", *misses])
