"""A profile of today, with what can measure it again."""

from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.profile.metric import Metric
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.profile.samples import Samples
from pytest_edgeperf.request.request import Request
from pytest_edgeperf.schedule.body import Body
from pytest_edgeperf.schedule.sides import Side


class Candidate:
    def __init__(
        self,
        source: Body | Profile,
        clock: str | None = None,
        request: Request | None = None,
        model: str | None = None,
    ) -> None:
        """`source` is a trace's profile, or a body whose cycles `clock` turns into time.

        Tests share a body, but differ in what their `request` may disclose.
        """
        self.clock = clock
        self._request = request
        #: The name of its model, if that is known.
        self.model = model
        #: What can grow. A trace and a compiler's estimates have none.
        self.body: Body | None = None
        if isinstance(source, Profile):
            self._unclocked = source
        else:
            self.model = source.executor.request.model.name
            self._unclocked = source.profile
            if source.executor.is_worth_repeating(source.profile):
                self.body = source
        #: Those that its test has recorded. Other tests may share the body, but not these.
        self._scores: dict[Metric, Samples] = {}
        self._profile = self._unclocked.at_clock(clock)

    @property
    def profile(self) -> Profile:
        """All that was measured of it so far. It is another object after each growth."""
        if self.body and self.body.profile is not self._unclocked:
            self._unclocked = self.body.profile
            self._profile = self._unclocked.at_clock(self.clock)
            if self._scores:
                self._profile = self._profile.with_metrics(self._scores)
        return self._profile

    def add_score(self, metric: Metric, value: float) -> None:
        self._scores[metric] = Samples.of([value])
        self._profile = self.profile.with_metrics(self._scores)

    @property
    def executor(self) -> Executor | None:
        """What measures it again, if anything can."""
        return self.body.executor if self.body else None

    @property
    def request(self) -> Request:
        """What was asked for. Only one that has an executor has that."""
        return self._request or self.side.executor.request

    @property
    def side(self) -> Side:
        """It as a side of a schedule. Only one that has an executor can be that."""
        assert self.executor
        return Side(self.executor, self.clock)

    def runs_like(self, other: "Candidate") -> bool:
        """Tell whether both are live, and nothing that decides speed differs between them."""
        if self.executor is None or other.executor is None:
            return False
        is_same_place = self.executor.board is other.executor.board and self.clock == other.clock
        return is_same_place and self.executor.request.runs_like(other.executor.request)

    def is_same_measurement(self, other: "Candidate") -> bool:
        return self is other or (self.body is not None and self.body is other.body)
