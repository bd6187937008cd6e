"""The options and the runtime that differ between two requests, as causes of a change."""

from collections.abc import Mapping

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.compare.comparison import Cause
from pytest_edgeperf.masking import masked
from pytest_edgeperf.request.request import Request

_OPTIONS = ("method", "threads", "delegate", "custom_ops", "runner", "runner_args", "duration")


def setup_changes(before: Request, after: Request) -> list[Cause]:
    runtimes = (" ".join(filter(None, [r.runtime, r.managed])) for r in (before, after))
    causes = [Cause("runtime", *runtimes)]
    secrets = before.secret_values() | after.secret_values()
    was, now = _options(before), _options(after)
    for name in {**was, **now}:
        old, new = (masked(side.get(name, "unset"), secrets) for side in (was, now))
        if was.get(name) != now.get(name) and (old == new or name.startswith("env.")):
            # No value of the environment is ever shown.
            old, new = (
                words if name in side else "unset"
                for side, words in ((was, "one value"), (now, "another value"))
            )
        causes.append(Cause("option", f"{name}={old}", f"{name}={new}"))
    return [cause for cause in causes if cause.before != cause.after]


def _options(request: Request) -> dict[str, str]:
    values = {name: getattr(request, name) for name in _OPTIONS}
    values |= {a.name: value for a, value in request.own.items() if not a.for_traces}
    groups: dict[str, Mapping[str, str]] = {"": request.delegate_options, "env.": request.env}
    values |= {start + name: own for start, group in groups.items() for name, own in group.items()}
    return {name: _text(value) for name, value in values.items()}


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_text, value)) or "none"
    if isinstance(value, Artifact):
        return f"{value.name} ({value.sha256[:8]})"
    return "none" if value is None else str(value)
