"""A baseline's model, made ready to run again beside today's, and on today's inputs."""

import functools
from dataclasses import replace
from pathlib import Path

from pytest_edgeperf.baselines.baseline import Baseline
from pytest_edgeperf.baselines.fingerprints import digest_of_inputs
from pytest_edgeperf.baselines.restoring import FindFile, Restorer, file_by_hash_alone
from pytest_edgeperf.errors import CannotPair, RunnerError, TraceError
from pytest_edgeperf.executors.base import Executor
from pytest_edgeperf.executors.choice import executor_for
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.candidate import Candidate
from pytest_edgeperf.regression.imports import check_pinned, imports_to_pin
from pytest_edgeperf.request.inputs import arrays_in, pack_inputs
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
        self._todays_request = candidate.request
        self._clock = candidate.clock
        restorer = Restorer(project.registry, file_by_hash_alone)
        #: Its request, with files that can only be compared. None has to be found for this.
        self.outline = self._restore(restorer, file_by_hash_alone)
        project.secrets |= self.outline.secret_values()
        #: What it takes from today, though its own was another, with whether that is sure.
        self.borrowed = restorer.borrowed
        if self._reference.imports is None and self._today.imports:
            self.borrowed["what the script imports"] = False

    @property
    def is_identical(self) -> bool:
        """Whether nothing that decides speed differs from today's."""
        return self.outline.runs_like(self._todays_request)

    @property
    def has_other_inputs(self) -> bool:
        """Whether today's inputs may not be those that its stored figures are of."""
        is_same = self._reference.inputs_digest == digest_of_inputs(self._todays_request)
        return self._reference.had_lengths_of_one or not is_same

    @functools.cached_property
    def executor(self) -> Executor:
        project = self._project
        find = functools.partial(project.find_file, today=self._today)
        request = self._restore(Restorer(project.registry, find), find)
        executor = executor_for(self._today.board, request, project.registry)
        has_arrays = request.samples and request.workload.is_one_call
        if has_arrays and _input_names(executor) != _input_names(self._today):
            request = self._with_inputs_by_position(request, set(_input_names(executor)))
            executor = executor_for(self._today.board, request, project.registry)
        if request.pinned_imports:
            check_pinned(executor, self._reference)
        return executor

    @property
    def side(self) -> Side:
        return Side(self.executor, self._clock, stored_software=self._stored.software)

    @functools.cached_property
    def profile(self) -> Profile:
        """A capture of it today."""
        try:
            profile = capture(self._today if self.is_identical else self.executor).profile
        except (RunnerError, TraceError) as error:
            raise CannotPair(str(error)) from error
        check_software(self._stored.software, profile.software)
        return profile.at_clock(self._clock)

    def _restore(self, restorer: Restorer, find: FindFile) -> Request:
        request = restorer.restore(self._reference, self._todays_request)
        pinned = imports_to_pin(self._reference, self._today.imports, find)
        return replace(request, pinned_imports=pinned)

    def _with_inputs_by_position(self, request: Request, own_names: set[str]) -> Request:
        """Take the names off today's inputs, if they are not those of the old model."""
        todays_names = _input_names(self._today)
        samples: list[object] = []
        for arrays in map(arrays_in, request.samples):
            if arrays.keys() == set(todays_names) and arrays.keys() != own_names:
                samples.append([arrays[name] for name in todays_names])
            else:
                samples.append(arrays)
        return replace(request, samples=pack_inputs(None, samples, Path()))


def _input_names(executor: Executor) -> list[str]:
    tensors = executor.outputs.input_tensors if executor.outputs else ()
    return [tensor.name for tensor in tensors]
