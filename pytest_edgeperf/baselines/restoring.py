"""Turns a baseline's reference back into a request. It always gets today's inputs."""

import contextlib
from collections.abc import Callable
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.fingerprints import fits
from pytest_edgeperf.baselines.reference import PLAIN_FIELDS, TODAYS_RUNNER
from pytest_edgeperf.baselines.schema import File, Reference
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.disclosure import PROJECT, TEMPORARY
from pytest_edgeperf.errors import CannotPair, UsageError
from pytest_edgeperf.request.argument import Argument
from pytest_edgeperf.request.request import NO_RUNTIME, PROGRAM, Request, Workload
from pytest_edgeperf.request.texts import FIELDS_WITH_TEXT, Text, with_texts_changed
from pytest_edgeperf.request.workloads import CallsOfScenario, Generation, Program, Scenario

#: Gets one of a reference's files, or raises CannotPair.
FindFile = Callable[[File], Artifact]


def file_by_hash_alone(file: File) -> Artifact:
    """Stand in for a file that is only to be compared, and never read."""
    return Artifact(file.name, file.sha256, file.size, b"")


class Restorer:
    """Turns references back into requests, taking what they left out from today's."""

    def __init__(self, registry: Registry, find: FindFile) -> None:
        self._registry = registry
        self._find = find
        #: Each place that got today's value though its own was another, with whether that is sure.
        self.borrowed: dict[str, bool] = {}

    def restore(self, reference: Reference, today: Request) -> Request:
        """Raises CannotPair if the request cannot be had as it was."""
        return self._request(reference, today, self._workload(reference, today))

    def _workload(self, reference: Reference, today: Request) -> Workload:
        if reference.generation:
            return Generation(today.generation or reference.generation)
        if reference.runtime == PROGRAM:
            return Program()
        if not (reference.models or reference.runtime == NO_RUNTIME):
            return Workload()
        parts = {}
        for name, model in reference.models.items():
            todays_part = today.workload.parts.get(name, today)
            parts[name] = self._request(model, todays_part, CallsOfScenario())
        return Scenario(parts)

    def _request(self, reference: Reference, today: Request, workload: Workload) -> Request:
        if reference.runtime not in (*self._registry.runtimes, NO_RUNTIME, PROGRAM):
            raise CannotPair(f"its runtime, {reference.runtime}, is no longer installed")
        fields, disclosed = self._with_texts(reference, today)
        added = fields.pop("added_arguments")
        fields |= {name: getattr(reference, name) for name in PLAIN_FIELDS}
        if today.samples or reference.inputs_digest:
            fields["shapes"] = today.shapes
        if not workload.calls_any_method:
            # Like the inputs, these are the conditions of the test, and the same for both sides.
            fields |= {"rate": today.rate, "cold": today.cold, "duration": today.duration}
        elif today.workload.calls_any_method:
            fields["duration"] = today.duration
        return Request(
            **{name: self._with_files(value) for name, value in fields.items()},
            workload=workload,
            samples=() if workload.calls_any_method else today.samples,
            beside=self._neighbours(reference, today),
            accepts_generated=True,
            added_arguments={} if workload.is_users_code else self._added(reference, added),
            disclosure=today.disclosure.with_known(() if reference.unvetted else disclosed),
        )

    def _neighbours(self, reference: Reference, today: Request) -> tuple[Request, ...]:
        """Restore what ran beside it. Each gets the inputs and the pace of today's in its place."""
        restored = []
        for place, stored in enumerate(reference.beside):
            if place < len(today.beside):
                restored.append(self.restore(stored, today.beside[place]))
                continue
            if stored.inputs_digest:
                raise CannotPair(f"it ran beside {stored.model.name}, whose inputs are not kept")
            stand_in = Request(
                model=today.model,
                runtime=today.runtime,
                rate=stored.rate,
                disclosure=today.disclosure,
            )
            restored.append(self.restore(stored, stand_in))
        return tuple(restored)

    def _with_texts(self, reference: Reference, today: Request) -> tuple[dict[str, Any], list[str]]:
        """Restore the fields that hold text. Also list the texts that the reference disclosed."""
        todays_texts = today.texts()
        disclosed = []

        def restored(stored: Text) -> str:
            todays = todays_texts.get(stored.place)
            if stored.place in reference.fingerprints:
                return self._withheld(stored, reference.fingerprints[stored.place], todays, today)
            disclosed.append(stored.value)
            return _on_this_machine(stored, todays, today)

        fields = {name: getattr(reference, name) for name in FIELDS_WITH_TEXT}
        fields["runner_args"] = reference.runner_args or ()
        fields["added_arguments"] = reference.added_arguments | reference.added_options
        fields = with_texts_changed(fields, restored, is_flag=lambda _: True)
        if reference.runner == TODAYS_RUNNER:
            fields["runner"] = today.runner
        if reference.runner_args is None:
            fields["runner_args"] = today.runner_args
            self.borrowed["runner_args"] = False
        else:
            disclosed += [word.partition("=")[0] for word in reference.runner_args]
        return fields, disclosed

    def _withheld(
        self, stored: Text, fingerprint: str | None, todays: Text | None, today: Request
    ) -> str:
        """Take today's value for one that was not kept, if it is the same or may change."""
        value = todays.value if todays else ""
        if fingerprint is None:
            self.borrowed[stored.place] = False
            return value
        spellings = {value, today.disclosure.portable(value)}
        if todays and any(fits(fingerprint, stored.name, spelling) for spelling in spellings):
            return value
        if not today.disclosure.lists(stored.name, value):
            raise CannotPair(
                f"{stored.place} changed, and its old value is not kept, as the test's own files "
                "do not spell it out. If it is a credential that may change, add its name to the "
                "setting secrets"
            )
        self.borrowed[stored.place] = True
        return value

    def _added(self, reference: Reference, stored: dict[str, Any]) -> dict[Argument, Any]:
        """Restore the arguments that the reference's runtime adds."""
        declared = self._registry.terms_of(reference.runtime).added
        unknown = stored.keys() - {argument.name for argument in declared}
        if unknown:
            raise CannotPair(
                f"it has the argument {min(unknown)}, which nothing installed declares"
            )
        values = {}
        for argument in declared:
            value = stored.get(argument.name, argument.unset)
            if argument.name in reference.reduced and isinstance(value, File):
                values[argument] = self._reduced_or_whole(reference.reduced[argument.name], value)
            else:
                values[argument] = self._with_files(value)
        return values

    def _reduced_or_whole(self, reduced: File, whole: File) -> Artifact:
        """Find either: the store has the reduced file, and git or the working tree the whole."""
        try:
            return self._find(reduced)
        except (CannotPair, UsageError):
            with contextlib.suppress(CannotPair, UsageError):
                return self._find(whole)
            raise

    def _with_files(self, stored: Any) -> Any:
        if isinstance(stored, File):
            return self._find(stored)
        if isinstance(stored, tuple):
            return tuple(map(self._with_files, stored))
        return stored


def _on_this_machine(stored: Text, todays: Text | None, today: Request) -> str:
    """Put this machine's folders in place of their marks."""
    disclosure = today.disclosure
    if todays and disclosure.portable(todays.value) == stored.value:
        return todays.value
    if TEMPORARY in stored.value:
        raise CannotPair(f"its {stored.place} was in a temporary folder")
    if disclosure.root is None:
        return stored.value
    return stored.value.replace(PROJECT, disclosure.root.as_posix())
