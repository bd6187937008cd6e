"""The checks made on one profile, and what came of them."""

import contextlib
import functools
from collections.abc import Iterator, Sequence

from pytest_edgeperf.compare.comparison import Comparison
from pytest_edgeperf.compare.outputs import OutputError
from pytest_edgeperf.compare.ranking import Place
from pytest_edgeperf.errors import BoardError, CheckFailed
from pytest_edgeperf.profile.budget import Outcome
from pytest_edgeperf.profile.metric import Metric
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.entry import BaselineEntry
from pytest_edgeperf.regression.slow_board import SlowBoard


class Checks:
    """What a profile, its phases and its selections share, and what its result is made from."""

    def __init__(
        self,
        candidate: Candidate,
        board: str,
        *,
        name: str | None = None,
        baseline: BaselineEntry | None = None,
        strict: bool = False,
        added_metrics: Sequence[Metric] = (),
    ) -> None:
        self.candidate = candidate
        self.profile = candidate.profile
        self.board = board
        self.name = name
        #: None outside a test.
        self.baseline = baseline
        #: Whether an inconclusive comparison fails.
        self.strict = strict
        #: Those that extensions add, whether or not this profile holds them.
        self.added_metrics = [*added_metrics, *self.profile.metrics]
        self.in_phase = functools.cache(self.profile.in_phase)

        self.outcomes: list[Outcome] = []
        self.comparisons: list[Comparison] = []
        self.output_errors: list[OutputError] = []
        self.ranking: list[Place] = []
        #: How many checks were started.
        self.count = 0
        #: Inside `gathering`: the messages of the checks that were missed so far.
        self._misses: list[str] | None = None
        #: Inside `gathering`: the first miss that was put down to a slow board.
        self._slow_board: str | None = None

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """Make one check. Inside `gathering`, its miss is kept for the end."""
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
        """Go on after each miss in a block, and fail with all of them at its end. Blocks nest."""
        if self._misses is not None:
            yield
            return
        misses: list[str] = []
        self._misses = misses
        self._slow_board = None
        try:
            with self.checking():
                yield
        except (Exception, KeyboardInterrupt) as error:
            if misses:
                error.add_note(f"\nBefore that: {_together(misses)}")
            raise
        except BaseException as skip:
            # pytest's skip must not bury what was already missed.
            if misses:
                raise CheckFailed(_together(misses)) from skip
            raise
        finally:
            self._misses = None
        if misses and self._slow_board:
            raise CheckFailed(f"{_together(misses)}\n\n{self._slow_board}")
        if misses:
            raise CheckFailed(_together(misses))
        if self._slow_board:
            raise BoardError(self._slow_board)


def _together(misses: list[str]) -> str:
    if len(misses) == 1:
        return misses[0]
    return "\n\n".join([f"{len(misses)} checks failed", *misses])
