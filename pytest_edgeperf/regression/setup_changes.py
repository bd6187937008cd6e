"""The options, files and runtime that differ between two requests, as causes of a change."""

from collections.abc import Mapping

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.compare.comparison import Cause
from pytest_edgeperf.masking import masked
from pytest_edgeperf.request.request import Request, is_code

_OPTIONS = ("method", "threads", "delegate", "custom_ops", "runner", "runner_args", "duration")
_VARIABLE = "env."
_UNSET = "unset"
_SHORT_HASH = 8


def setup_changes(before: Request, after: Request) -> list[Cause]:
    """List each difference. No secret, and no value from the environment, is shown."""
    causes = []
    if _runtime(before) != _runtime(after):
        causes.append(Cause("runtime", _runtime(before), _runtime(after)))
    secrets = before.secret_values() | after.secret_values()
    old_options = _options(before, after)
    new_options = _options(after, before)
    for name in old_options | new_options:
        old = old_options.get(name)
        new = new_options.get(name)
        if old == new:
            continue
        old_text = _shown(old, secrets)
        new_text = _shown(new, secrets)
        if old_text == new_text or name.startswith(_VARIABLE):
            old_text = _UNSET if old is None else "one value"
            new_text = _UNSET if new is None else "another value"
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


def _shown(value: str | None, secrets: Mapping[str, str]) -> str:
    return _UNSET if value is None else masked(value, secrets)


def _options(request: Request, other: Request) -> dict[str, str]:
    """Give each option as text. One that only the other's runtime adds counts as not given."""
    values = {name: getattr(request, name) for name in _OPTIONS}
    for argument in {**other.added_arguments, **request.added_arguments}:
        if not argument.for_traces:
            values[argument.name] = request.added_arguments.get(argument, argument.unset)
    values |= request.delegate_options
    for name, value in request.env.items():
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
