"""The arguments of `profile()`, checked and turned into a Request."""

import os
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.disclosure import Disclosure
from pytest_edgeperf.errors import UsageError, suggest
from pytest_edgeperf.request.argument import Argument
from pytest_edgeperf.request.inputs import GENERATED, pack_inputs
from pytest_edgeperf.request.kinds import (
    PathLike,
    check_path,
    one_or_several,
    path_from,
    read_added,
    read_value,
)
from pytest_edgeperf.request.program_arguments import arguments_on_board
from pytest_edgeperf.request.request import ARGUMENTS, NO_RUNTIME, PROGRAM, Request, Workload
from pytest_edgeperf.request.runner_files import runner_files
from pytest_edgeperf.request.samples import pack_samples
from pytest_edgeperf.request.workloads import CallsOfScenario, Program, Scenario

# The arguments of a scenario that only its own request holds, and those that shape its process.
_OF_THE_WHOLE = {"rate", "beside", "cold", "packages"}
_OF_A_PROCESS = {"rounds", "warmup", "iterations", "timeout", "duration", "env", "native"}
_OF_A_PROGRAM = {"files", "rate", *_OF_A_PROCESS} - {"native"}


@dataclass(frozen=True)
class RuntimeTerms:
    """What a runtime takes, as far as that shapes a request."""

    name: str
    #: The names of the optional arguments that it honours, with those that it adds.
    honoured: frozenset[str]
    added: Sequence[Argument]
    #: The name of its native tool, if it has one.
    program: str | None
    #: Given a model and whether it is to generate, finds the other files that belong to it.
    files_beside: Callable[[Path, bool], Iterable[Artifact]]


class Runtimes(Protocol):
    """The runtimes that are installed."""

    #: By name, the arguments that any of them adds.
    added_arguments: dict[str, Argument]

    def terms_of(self, name: str) -> RuntimeTerms:
        """Raise UsageError unless there is a runtime of that name."""

    def name_for(self, model: Path, preferred: Container[str]) -> str:
        """Choose a runtime by the model's suffix."""


@dataclass(frozen=True)
class RequestBuilder:
    """Builds the requests of one test on one board."""

    runtimes: Runtimes
    board: BoardSettings
    #: Where relative paths start.
    folder: Path
    disclosure: Disclosure

    def for_model(self, model: PathLike, given: Mapping[str, Any], workload: Workload) -> Request:
        """Build the request for one model. `given` holds only the arguments that were passed."""
        self._check_names(given)
        check_path("the model", model)
        path = path_from(self.folder, model)
        arguments = {**self.board.defaults, **given}
        if workload.calls_any_method:
            for name in (*_OF_THE_WHOLE, "inputs", "samples"):
                arguments.pop(name, None)
        runtime = self._choose_runtime(path, arguments.pop("runtime", None))
        self._check_honoured(runtime, arguments, given)

        values = self._read_inputs(arguments) | self._read_runner(arguments, runtime)
        added = {}
        for argument in runtime.added:
            added[argument] = read_added(argument, arguments, self.folder, path)
        values |= self._read(arguments, ARGUMENTS.keys() - values.keys())
        _check_rounds(values, given)

        request = Request(
            model=Artifact.from_path(path),
            workload=workload,
            runtime=runtime.name,
            added_arguments=added,
            reduced=_reduced(added),
            disclosure=self.disclosure,
            **values,
        )
        workload.check(request)
        return _with_files(request, runtime.files_beside(path, workload.tokens is not None))

    def for_scenario(self, script: PathLike, models: Any, given: Mapping[str, Any]) -> Request:
        """Build the request for a script and its models, to each of which the arguments apply."""
        self._check_names(given)
        check_path("the scenario", script)
        arguments = {**self.board.defaults, **given}
        samples = pack_samples(arguments.get("inputs"), arguments.get("samples"), self.folder)
        own_values = self._read(arguments, _OF_THE_WHOLE | {"files"})
        parts = {}
        for name, settings in _settings_of_models(models).items():
            model = settings.pop("model")
            of_model = self._with_plain_files(given) | settings
            parts[name] = self.for_model(model, of_model, CallsOfScenario())
        script_file = Artifact.from_path(path_from(self.folder, script))
        shared = parts[min(parts)] if parts else self._without_models(script_file, given)
        return replace(
            shared,
            model=script_file,
            workload=Scenario(parts),
            samples=samples,
            added_arguments={},
            reduced={},
            **{"files": (), **own_values},
        )

    def for_program(self, program: PathLike, args: object, given: Mapping[str, Any]) -> Request:
        """Build the request for a native program. Of a board's defaults, it takes what applies."""
        self._check_names(given)
        check_path("the program", program)
        values = self._read({**self.board.defaults, **given}, _OF_A_PROGRAM)
        _check_rounds(values, given)
        files = values.get("files", ())
        return Request(
            model=Artifact.from_path(path_from(self.folder, program)),
            workload=Program(),
            runtime=PROGRAM,
            runner_args=arguments_on_board(args, files, self.folder),
            # A baseline has the names of the files in any case.
            disclosure=self.disclosure.with_known(file.name for file in files),
            **values,
        )

    def _without_models(self, script: Artifact, given: Mapping[str, Any]) -> Request:
        misplaced = given.keys() - _OF_THE_WHOLE - _OF_A_PROCESS - {"files", "inputs", "samples"}
        if misplaced:
            name = min(misplaced)
            raise UsageError(f"{name}= is for the models of a scenario, and this one has none")
        values = self._read({**self.board.defaults, **given}, _OF_A_PROCESS)
        _check_rounds(values, given)
        return Request(
            model=script,
            runtime=NO_RUNTIME,
            python=self.board.python_build,
            script_runtimes=dict(self.board.runtimes),
            disclosure=self.disclosure,
            **values,
        )

    def _with_plain_files(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Leave the folders out of `files`. They are the script's, and no model needs a copy."""
        names = one_or_several(given.get("files", self.board.defaults.get("files", ())))
        plain = [name for name in names if not path_from(self.folder, name).is_dir()]
        return {**given, "files": plain}

    def _read(self, arguments: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
        """Check those of these arguments that are given, and return them in a request's form."""
        given_names = [name for name in arguments if name in names]
        return {
            name: read_value(ARGUMENTS[name], arguments[name], self.folder) for name in given_names
        }

    def _check_names(self, given: Mapping[str, Any]) -> None:
        known = ARGUMENTS | self.runtimes.added_arguments
        for name in (*given, *self.board.defaults):
            if name in known:
                continue
            subject = repr(name)
            if name not in given:
                subject = f"the defaults of {self.board.name} have {name!r}, which"
            raise UsageError(f"{subject} is no argument of profile(). {suggest(name, known)}")
        for name in self.board.runtimes:
            self.runtimes.terms_of(name)

    def _choose_runtime(self, model: Path, named: object) -> RuntimeTerms:
        if named:
            return self.runtimes.terms_of(read_value(ARGUMENTS["runtime"], named, self.folder))
        return self.runtimes.terms_of(self.runtimes.name_for(model, self.board.runtimes))

    def _check_honoured(
        self, runtime: RuntimeTerms, arguments: Mapping[str, Any], given: Container[str]
    ) -> None:
        known = ARGUMENTS | self.runtimes.added_arguments
        for name, value in arguments.items():
            if not known[name].optional or name in runtime.honoured or value is False:
                continue
            problem = f"{runtime.name} cannot honour the argument {name}"
            if name not in given:
                problem += f", which the defaults of {self.board.name} set"
            raise UsageError(problem)

    def _read_inputs(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Take `inputs` and `samples` out of the arguments, and return them as a request's."""
        inputs = arguments.pop("inputs", None)
        samples = arguments.pop("samples", None)
        accepts_generated = isinstance(inputs, str) and inputs == GENERATED
        packed = pack_inputs(None if accepts_generated else inputs, samples, self.folder)
        if packed and arguments.get("shapes"):
            raise UsageError("shapes= is for generated inputs: real inputs bring their own shapes")
        return {"samples": packed, "accepts_generated": accepts_generated}

    def _read_runner(self, arguments: Mapping[str, Any], runtime: RuntimeTerms) -> dict[str, Any]:
        """Return the fields that say what runs the model: a runner, or an installed runtime."""
        runner = arguments.get("runner")
        if not (isinstance(runner, str | os.PathLike) and runner):
            managed = self.board.runtimes.get(runtime.name)
            return {"managed": managed, "python": self.board.python_build}
        path = path_from(self.folder, runner)
        if runtime.program is None:
            # It is a program on the host, or a server's address.
            return {"runner": str(path) if path.is_file() else os.fspath(runner)}
        if isinstance(runner, str) and not path.exists():
            # It is a program on the board, and is read like the name of a library there.
            return {}
        program, libraries = runner_files(path, runtime.program)
        return {"runner": program, "runner_libraries": libraries}


def _check_rounds(values: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    if values.get("duration") and given.get("rounds", 1) != 1:
        raise UsageError("duration= is one long process, so it takes no rounds=")


def _settings_of_models(models: Any) -> dict[str, dict[str, Any]]:
    """Give each model of a scenario as a dict of its own arguments, with its file under "model"."""
    if models is None:
        return {}
    if not (isinstance(models, Mapping) and all(isinstance(name, str) and name for name in models)):
        raise UsageError('models= names each model of the scenario, as in {"encoder": "enc.onnx"}')
    by_name = {}
    for name in sorted(models):
        given = models[name]
        settings = dict(given) if isinstance(given, Mapping) else {"model": given}
        if "model" not in settings:
            raise UsageError(
                f'the settings of {name!r} need its file, as in {{"model": "enc.onnx"}}'
            )
        misplaced = settings.keys() & {*_OF_THE_WHOLE, *_OF_A_PROCESS, "inputs", "samples"}
        if misplaced:
            raise UsageError(
                f"{min(misplaced)} is for the whole scenario, and cannot be set for {name!r} alone"
            )
        by_name[name] = settings
    return by_name


def _reduced(added: Mapping[Argument, Any]) -> dict[str, Artifact]:
    reduced = {}
    for argument, file in added.items():
        if argument.reduce and file:
            reduced[argument.name] = argument.reduce(file)
    return reduced


def _with_files(request: Request, found: Iterable[Artifact]) -> Request:
    """Add the files that were found beside the model, unless the test gives one of that name."""
    given_names = {file.name for file in request.files}
    more = [file for file in found if file.name not in given_names]
    return replace(request, files=(*request.files, *more))
