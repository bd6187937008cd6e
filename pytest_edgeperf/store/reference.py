"""What a baseline keeps so that its capture can be run again: options, and files by hash."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import PurePosixPath
from typing import Any, Self

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.runtimes.request import Request

_FILE_FIELDS = (
    "model",
    "etrecord",
    "files",
    "custom_ops",
    "samples",
    "delegate",
    "runner",
    "runner_libraries",
)
_TODAYS = "today's"
_SECRET = re.compile(r"token|secret|passw|credential|licen[sc]e|auth|(^|_|api)key", re.IGNORECASE)


class CannotPair(Exception):
    """The reference cannot be run as it was recorded."""


@dataclass(frozen=True)
class Wanted:
    name: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Reference:
    """A request as JSON. Values from the environment, and any that look secret, are left out."""

    data: Mapping[str, Any]

    @classmethod
    def of(cls, request: Request) -> Self:
        data = {field.name: _plain(getattr(request, field.name)) for field in fields(request)}
        data["env"] = {
            name: None if _SECRET.search(name) else _fingerprint(name, value)
            for name, value in request.env.items()
        }
        data["delegate_options"] = {
            name: None if _SECRET.search(name) else value
            for name, value in request.delegate_options.items()
        }
        if any(map(_SECRET.search, request.runner_args)):
            data["runner_args"] = None
        if isinstance(request.runner, str) and "://" in request.runner:
            # A server's address belongs to the lab, not to the model.
            data["runner"] = _TODAYS
        return cls(data)

    @classmethod
    def checked(cls, data: Mapping[str, Any]) -> Self:
        """Raises ValueError or TypeError if stored data is not a reference."""
        Request(**data)
        for wanted in cls(data).wanted():
            name = PurePosixPath(wanted.name)
            if (
                not re.fullmatch(r"[0-9a-f]{64}", wanted.sha256)
                or name.is_absolute()
                or ".." in name.parts
            ):
                raise ValueError(f"{wanted.name} is not a file that a reference can have")
        return cls(data)

    def wanted(self) -> Iterator[Wanted]:
        for key in _FILE_FIELDS:
            value = self.data[key]
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    yield Wanted(item["name"], item["sha256"], int(item["size"]))

    def restore(self, today: Request | None, find: Callable[[Wanted], Artifact]) -> Request:
        """The request again, taking what was left out from today's."""

        def restored(value: Any) -> Any:
            if isinstance(value, list):
                return tuple(map(restored, value))
            return find(Wanted(**value)) if isinstance(value, dict) else value

        env, options = (today.env, today.delegate_options) if today else ({}, {})
        for name, fingerprint in self.data["env"].items():
            if fingerprint and (name not in env or _fingerprint(name, env[name]) != fingerprint):
                raise CannotPair(f"env[{name!r}] changed, and old values of env are not kept")
        data = {key: restored(v) if key in _FILE_FIELDS else v for key, v in self.data.items()}
        data["env"] = {name: env[name] for name in self.data["env"] if name in env}
        data["delegate_options"] = {
            name: options.get(name, "") if value is None else value
            for name, value in self.data["delegate_options"].items()
        }
        if self.data["runner"] == _TODAYS:
            data["runner"] = today.runner if today else None
        words = self.data["runner_args"]
        data["runner_args"] = today.runner_args if words is None and today else tuple(words or ())
        return Request(**data)


def _plain(value: object) -> Any:
    if isinstance(value, Artifact):
        return {"name": value.name, "sha256": value.sha256, "size": value.size}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _fingerprint(name: str, value: str) -> str:
    # Slow and short: it shows a change without confirming a guess.
    return hashlib.pbkdf2_hmac("sha256", value.encode(), name.encode(), 50_000).hex()[:5]
