"""A baseline's model, made ready to run again beside today's."""

import functools

from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.fingerprints import Withheld, withheld_values
from pytest_edgeperf.baselines.reference import FindFile, Restorer, file_by_hash_alone
from pytest_edgeperf.errors import CannotPair, RunnerError, TraceError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.choice import executor_for
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.request.request import Request
from pytest_edgeperf.schedule.capture import capture
from pytest_edgeperf.schedule.sides import Side, check_software


class Rerun:
    """Each part is made once, when it is first needed. All raise CannotPair if they cannot be."""

    def __init__(self, project: Project, stored: Baseline, candidate: Candidate) -> None:
        if candidate.executor is None or stored.reference is None:
            raise CannotPair("it was recorded from a trace file")
        self._project = project
        self._stored = stored
        self._reference = stored.reference
        self._today = candidate.executor
        self._clock = candidate.clock

    @functools.cached_property
    def outline(self) -> Request:
        """Its request, with files that can only be compared. None has to be found for this."""
        return self._restore(file_by_hash_alone)

    @functools.cached_property
    def executor(self) -> Executor:
        request = self._restore(lambda file: self._project.find_file(file, self._today))
        return executor_for(self._today.board, request, self._project.registry)

    @property
    def side(self) -> Side:
        return Side(self.executor, self._clock, stored_software=self._stored.software)

    @property
    def borrowed(self) -> list[Withheld]:
        """The secrets for which it gets today's value, though its own may have been another."""
        withheld = withheld_values(self._reference, self._today.request)
        return [value for value in withheld if not value.is_same]

    @functools.cached_property
    def profile(self) -> Profile:
        """A capture of it today."""
        try:
            profile = capture(self.executor).profile
        except (RunnerError, TraceError) as error:
            raise CannotPair(str(error)) from error
        check_software(self._stored.software, profile.software)
        return profile.at_clock(self._clock)

    def _restore(self, find: FindFile) -> Request:
        return Restorer(self._project.registry, find).restore(self._reference, self._today.request)
