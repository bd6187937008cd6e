"""Turns a request into the reference that a baseline keeps, and that back into a request."""

import contextlib
from collections.abc import Callable
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.fingerprints import (
    delegate_place,
    fingerprint,
    options_by_place,
    secret_fingerprints,
    withheld_values,
    words_by_place,
)
from pytest_edgeperf.baselines.schema import File, Reference
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.errors import CannotPair, UsageError
from pytest_edgeperf.masking import is_credential
from pytest_edgeperf.request.argument import Argument
from pytest_edgeperf.request.request import Request, Workload
from pytest_edgeperf.request.workloads import CallsOfScenario, Generation, Scenario

#: Gets one of a reference's files, or raises CannotPair.
FindFile = Callable[[File], Artifact]

# Stands for a server's address, which belongs to the lab and not to the model.
_TODAYS_RUNNER = "today's"
_SECRET = "<secret>"
# The fields that a request and a reference both hold as they are, but for the form of their files.
_PLAIN_FIELDS = (
    *("model", "runtime", "managed", "method", "threads", "rounds", "warmup", "iterations"),
    *("timeout", "duration", "samples", "shapes", "files", "custom_ops", "delegate", "dissect"),
    *("native", "runner_libraries"),
)


def reference_of(request: Request) -> Reference:
    """Describe a request with each file by its hash, and without its secrets."""
    fingerprints = secret_fingerprints(request)
    delegate_options: dict[str, str | None] = {}
    for name, value in request.delegate_options.items():
        delegate_options[name] = None if delegate_place(name) in fingerprints else value
    runner_args = []
    for place, word in words_by_place(request.runner_args).items():
        runner_args.append(word.start + (_SECRET if place in fingerprints else word.value))
    added = {}
    for argument, value in request.added_arguments.items():
        if value is not argument.unset:
            added[argument.name] = _SECRET if argument.name in fingerprints else _stored(value)
    is_server = isinstance(request.runner, str) and "://" in request.runner
    return Reference(
        **{name: _stored(getattr(request, name)) for name in _PLAIN_FIELDS},
        delegate_options=delegate_options,
        env={name: fingerprint(name, value) for name, value in request.env.items()},
        runner=_TODAYS_RUNNER if is_server else _stored(request.runner),
        runner_args=tuple(runner_args),
        added_arguments=added,
        reduced={name: _stored(file) for name, file in request.reduced.items()},
        fingerprints=fingerprints,
        generation=request.generation,
        models={name: reference_of(part) for name, part in request.workload.parts.items()},
    )


def _stored(value: Any) -> Any:
    if isinstance(value, Artifact):
        return File(value.name, value.sha256, value.size)
    if isinstance(value, tuple):
        return tuple(map(_stored, value))
    return value


def file_by_hash_alone(file: File) -> Artifact:
    """Stand in for a file that is only to be compared, and never read."""
    return Artifact(file.name, file.sha256, file.size, b"")


class Restorer:
    """Turns references back into requests, taking what they left out from today's."""

    def __init__(self, registry: Registry, find: FindFile) -> None:
        self._registry = registry
        self._find = find

    def restore(self, reference: Reference, today: Request) -> Request:
        """Raises CannotPair if the request cannot be had as it was."""
        return self._request(reference, today, self._workload(reference, today))

    def _workload(self, reference: Reference, today: Request) -> Workload:
        if reference.generation:
            return Generation(reference.generation)
        if not reference.models:
            return Workload()
        parts = {}
        for name, model in reference.models.items():
            todays_part = today.workload.parts.get(name, today)
            parts[name] = self._request(model, todays_part, CallsOfScenario())
        return Scenario(parts)

    def _request(self, reference: Reference, today: Request, workload: Workload) -> Request:
        if reference.runtime not in self._registry.runtimes:
            raise CannotPair(f"its runtime, {reference.runtime}, is no longer installed")
        for withheld in withheld_values(reference, today):
            # Credentials get rotated, and do not decide speed.
            if withheld.is_same is False and not is_credential(withheld.name):
                raise CannotPair(f"{withheld.place} changed, and its old value is not kept")
        delegate_options = {}
        for name, value in reference.delegate_options.items():
            delegate_options[name] = (
                today.delegate_options.get(name, "") if value is None else value
            )
        is_server = reference.runner == _TODAYS_RUNNER
        return Request(
            **{name: self._value(getattr(reference, name)) for name in _PLAIN_FIELDS},
            workload=workload,
            delegate_options=delegate_options,
            env={name: today.env[name] for name in reference.env if name in today.env},
            runner=today.runner if is_server else self._value(reference.runner),
            runner_args=_runner_args(reference, today),
            added_arguments={} if reference.models else self._added(reference, today),
            secrets=today.secrets,
        )

    def _added(self, reference: Reference, today: Request) -> dict[Argument, Any]:
        """Restore the arguments that the reference's runtime adds."""
        declared = self._registry.terms_of(reference.runtime).added
        declared_names = {argument.name for argument in declared}
        for name in reference.added_arguments:
            if name not in declared_names:
                raise CannotPair(f"it has the argument {name}, which nothing installed declares")
        values = {}
        for argument in declared:
            stored = reference.added_arguments.get(argument.name, argument.unset)
            if argument.name in reference.fingerprints:
                values[argument] = today.added_arguments.get(argument, argument.unset)
            elif argument.name in reference.reduced and isinstance(stored, File):
                values[argument] = self._reduced_or_whole(reference.reduced[argument.name], stored)
            else:
                values[argument] = self._value(stored)
        return values

    def _reduced_or_whole(self, reduced: File, whole: File) -> Artifact:
        """Find either: the store has the reduced file, and git or the working tree the whole."""
        try:
            return self._find(reduced)
        except (CannotPair, UsageError):
            with contextlib.suppress(CannotPair, UsageError):
                return self._find(whole)
            raise

    def _value(self, stored: Any) -> Any:
        if isinstance(stored, File):
            return self._find(stored)
        if isinstance(stored, tuple):
            return tuple(map(self._value, stored))
        return stored


def _runner_args(reference: Reference, today: Request) -> tuple[str, ...]:
    """Restore a runner's arguments, with today's value for each secret."""
    if reference.runner_args is None:
        return today.runner_args
    todays_options = options_by_place(today)
    arguments = []
    for place, word in words_by_place(reference.runner_args).items():
        value = word.value
        if place in reference.fingerprints:
            value = todays_options[place].value if place in todays_options else ""
        arguments.append(word.start + value)
    return tuple(arguments)


def options_of(reference: Reference | None) -> dict[str, object]:
    """Return the options by which two tests of one model differ. Files and lists are left out."""
    if reference is None:
        return {}
    values = {name: getattr(reference, name) for name in reference.__struct_fields__}
    for name in ("reduced", "models", "added_arguments"):
        del values[name]
    options: dict[str, object] = {}
    for name, value in (values | reference.added_arguments).items():
        if value and isinstance(value, int | str | dict):
            options[name] = value
    return options
