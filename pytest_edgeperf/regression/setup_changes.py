"""The options, files and runtime that differ between two requests, as causes of a change."""

from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.compare.comparison import Cause
from pytest_edgeperf.request.request import Request, is_code
from pytest_edgeperf.request.texts import NAMING, Text, with_texts_changed

_VARIABLE = "env."
_UNSET = "unset"
_HIDDEN = "<withheld>"
_SHORT_HASH = 8


def setup_changes(before: Request, after: Request) -> list[Cause]:
    """List each difference. No text is shown that may not be disclosed."""
    causes = []
    if _runtime(before) != _runtime(after):
        causes.append(Cause("runtime", _runtime(before), _runtime(after)))
    old_options = _options(before, before.fields_with_text(), after)
    new_options = _options(after, after.fields_with_text(), before)
    old_texts = _options(before, _disclosed_fields(before), after)
    new_texts = _options(after, _disclosed_fields(after), before)
    for name in old_options | new_options:
        if old_options.get(name) == new_options.get(name):
            continue
        old_text = old_texts.get(name, _UNSET)
        new_text = new_texts.get(name, _UNSET)
        if old_text == new_text:
            old_text = "one value"
            new_text = "another value"
        causes.append(Cause("option", f"{name}={old_text}", f"{name}={new_text}"))
    return causes + _file_changes(before, after)


def _file_changes(before: Request, after: Request) -> list[Cause]:
    """List the changes in a scenario's script, and in the files that go with a model or script."""
    old_files = _hashes_by_name(before)
    new_files = _hashes_by_name(after)
    causes = []
    for name in old_files | new_files:
        old = old_files.get(name, "absent")
        new = new_files.get(name, "absent")
        if old != new:
            causes.append(Cause("file", f"{name}={old}", f"{name}={new}"))
    return causes


def _hashes_by_name(request: Request) -> dict[str, str]:
    if request.workload.parts:
        files = [request.model, *request.files]
    else:
        # A model's other files are mostly its weights, which change with every training.
        files = [file for file in request.files if is_code(file.name)]
    return {file.name: file.sha256[:_SHORT_HASH] for file in files}


def _runtime(request: Request) -> str:
    return f"{request.runtime} {request.managed}" if request.managed else request.runtime


def _disclosed_fields(request: Request) -> dict[str, Any]:
    def shown(text: Text) -> str:
        is_allowed = request.disclosure.allows(text.name, text.value)
        return request.disclosure.portable(text.value) if is_allowed else _HIDDEN

    return with_texts_changed(request.fields_with_text(), shown, request.is_flag)


def _options(request: Request, fields: dict[str, Any], other: Request) -> dict[str, str]:
    """Give each option as text. One that only the other's runtime adds counts as not given."""
    values = {name: fields[name] for name in (*NAMING, "runner_args")}
    values |= {"threads": request.threads, "duration": request.duration}
    for argument in {**other.added_arguments, **request.added_arguments}:
        if not argument.for_traces:
            values[argument.name] = fields["added_arguments"].get(argument.name, argument.unset)
    values |= fields["delegate_options"]
    for name, value in fields["env"].items():
        values[_VARIABLE + name] = value
    return {name: _as_text(value) for name, value in values.items()}


def _as_text(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, tuple):
        return " ".join(map(_as_text, value)) or "none"
    if isinstance(value, Artifact):
        return f"{value.name} ({value.sha256[:_SHORT_HASH]})"
    return str(value)
