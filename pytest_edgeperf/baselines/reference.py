"""What a baseline keeps so that its capture can be run again."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.schema import ARGUMENT_TYPES, File
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.masking import flags, is_credential, secrets_in
from pytest_edgeperf.request.request import ARGUMENTS, Generation, Request, size_of
from pytest_edgeperf.schedule.pairing import CannotPair

#: The kind of each field of a Request, but for the runtimes' own arguments.
_KINDS = {"model": "file", "managed": "text", "runner_libraries": "files"}
_KINDS |= {name: argument.kind for name, argument in ARGUMENTS.items() if name != "inputs"}
_TODAYS = "today's"
#: Stands for a value that is not stored, among a runner's arguments or as a runtime's own.
_HIDDEN = "<secret>"
_FINGERPRINTS, _REDUCED, _MODELS = "fingerprints", "reduced", "models"
#: Keys that are only there if they are set.
_MORE = {
    _FINGERPRINTS: dict[str, str],
    _REDUCED: dict[str, File],
    _MODELS: dict[str, dict[str, Any]],
    "generation": Generation,
    "in_scenario": bool,
}


@dataclass(frozen=True)
class Reference:
    """A request as JSON. Secrets, and all values from the environment, are only fingerprinted."""

    data: Mapping[str, Any]

    @classmethod
    def of(cls, request: Request) -> Self:
        names = (*_KINDS, *(argument.name for argument in request.own))
        data = {name: _plain(getattr(request, name)) for name in names}
        data["env"] = {name: _fingerprint(name, value) for name, value in request.env.items()}
        hidden = {
            place: _fingerprint(name, value)
            for place, (name, value) in _options(request).items()
            if secrets_in(name, value, request.secrets)
        }
        data["delegate_options"] = {
            name: None if f"delegate_options[{name!r}]" in hidden else value
            for name, value in request.delegate_options.items()
        }
        data["runner_args"] = [
            start + (_HIDDEN if place in hidden else value)
            for place, (_, start, value) in _words(request.runner_args).items()
        ]
        data |= {own.name: _HIDDEN for own in request.own if own.name in hidden}
        if isinstance(request.runner, str) and "://" in request.runner:
            # A server's address belongs to the lab, not to the model.
            data["runner"] = _TODAYS
        reduced = {name: _plain(file) for name, file in request.reduced.items()}
        more: dict[str, Any] = {
            _FINGERPRINTS: hidden,
            _REDUCED: reduced,
            "duration": data.pop("duration"),
        }
        more |= {"generation": request.generation, "in_scenario": request.in_scenario}
        more |= {_MODELS: {name: cls.of(own).data for name, own in request.models.items()}}
        return cls(data | {key: value for key, value in more.items() if value})

    @property
    def model(self) -> File:
        model: File = self.data["model"]
        return model

    @property
    def options(self) -> dict[str, object]:
        """Those that are set, and are no files."""
        items = ((name, own) for name, own in self.data.items() if name not in (_REDUCED, _MODELS))
        return {name: own for name, own in items if own and isinstance(own, int | str | dict)}

    @property
    def model_size(self) -> int:
        parts = list(self.data.get(_MODELS, {}).values())
        files = {file for own in (self.data, *parts) for file in own.get("files", ())}
        return size_of([own["model"] for own in parts] or [self.model], files)

    @classmethod
    def checked(cls, data: Mapping[str, Any]) -> Self:
        """Raises one of DAMAGE if stored data is not a reference."""
        if not (data["model"] and data["runtime"]):
            raise ValueError("its reference has no model")
        types = {name: ARGUMENT_TYPES[kind] for name, kind in _KINDS.items()}
        types |= {name: File for name, value in data.items() if _is_file(value, name)}
        types |= _MORE
        own = {name: msgspec.convert(v, types.get(name, Any)) for name, v in data.items()}
        parts = {name: cls.checked(part).data for name, part in own.get(_MODELS, {}).items()}
        return cls(own | ({_MODELS: parts} if parts else {}))

    def runs_like(self, today: Request) -> bool:
        """Whether nothing that decides speed differs. No file has to be found for that."""
        return self.without_files(today).runs_like(today)

    def without_files(self, today: Request) -> Request:
        """As `restore`, with files that have only their names and hashes."""
        return self.restore(today, lambda file: Artifact(file.name, file.sha256, file.size, b""))

    def restore(self, today: Request, find: Callable[[File], Artifact]) -> Request:
        """The request again, taking what was left out from today's."""

        def restored(value: Any) -> Any:
            if isinstance(value, list):
                return tuple(map(restored, value))
            return find(value) if isinstance(value, File) else value

        known = {*_KINDS, *_MORE, *(argument.name for argument in today.own)}
        for name, value in self.data.items():
            if name not in known and value is not None and value is not False:
                raise CannotPair(f"it has the argument {name}, which nothing installed declares")
        for place, (name, same) in self._left_out(today).items():
            if same is False and not is_credential(name):
                raise CannotPair(f"{place} changed, and its old value is not kept")
        now = {place: value for place, (_, value) in _options(today).items()}
        reduced = self.data.get(_REDUCED, {})
        data: dict[str, Any] = {
            name: _either(find, reduced[name], value) if name in reduced else restored(value)
            for name, value in self.data.items()
            if name in known and name != _REDUCED
        }
        hidden = data.pop(_FINGERPRINTS, {})
        parts = data.get(_MODELS, {}).items()
        data[_MODELS] = {name: Reference(own).restore(today, find) for name, own in parts}
        data["env"] = {name: today.env[name] for name in data.get("env", ()) if name in today.env}
        data["delegate_options"] = {
            name: today.delegate_options.get(name, "") if value is None else value
            for name, value in data.get("delegate_options", {}).items()
        }
        if data.get("runner") == _TODAYS:
            data["runner"] = today.runner
        words = data.get("runner_args", ())
        data["runner_args"] = tuple(
            start + (now.get(place, "") if place in hidden else value)
            for place, (_, start, value) in _words(
                today.runner_args if words is None else words
            ).items()
        )
        data |= {own.name: value for own, value in today.own.items() if own.name in hidden}
        own = {argument: data.pop(argument.name, argument.unset) for argument in today.own}
        return Request(**data, own=own, secrets=today.secrets)

    def borrowed(self, today: Request) -> dict[str, bool]:
        """Where it runs with today's value, though that may differ: and whether it surely does."""
        places = self._left_out(today).items()
        return {place: same is False for place, (_, same) in places if not same}

    def _left_out(self, today: Request) -> dict[str, tuple[str, bool | None]]:
        """The name of each value that is not stored, and whether today's is the same, if known."""
        now, data = _options(today), self.data
        now |= {f"env[{name!r}]": (name, value) for name, value in today.env.items()}
        names = {f"env[{name!r}]": name for name in data.get("env", ())}
        for name, value in data.get("delegate_options", {}).items():
            names |= {f"delegate_options[{name!r}]": name} if value is None else {}
        if (words := data.get("runner_args", ())) is None:
            names["runner_args"], words = "runner_args", ()
        prints = {f"env[{name!r}]": own for name, own in data.get("env", {}).items()}
        prints |= data.get(_FINGERPRINTS, {})
        flag_at = {place: flag for place, (flag, _, _) in _words(words).items()}
        names = {place: flag_at.get(place, place) for place in prints} | names

        def same(place: str) -> bool | None:
            if not (own := prints.get(place)):
                return None
            return place in now and own.startswith(_fingerprint(*now[place]))

        return {place: (name, same(place)) for place, name in names.items()}


def _either(find: Callable[[File], Artifact], reduced: File, whole: File) -> Artifact:
    """The store has the reduced file, while git or the working tree may have the whole one."""
    try:
        return find(reduced)
    except (CannotPair, UsageError) as error:
        with contextlib.suppress(CannotPair, UsageError):
            return find(whole)
        raise error


def _options(request: Request) -> dict[str, tuple[str, str]]:
    """The name and the value of each option that is text, by its place among the arguments."""
    found = {
        f"delegate_options[{n!r}]": (n, value) for n, value in request.delegate_options.items()
    }
    found |= {
        place: (flag, value) for place, (flag, _, value) in _words(request.runner_args).items()
    }
    return found | {a.name: (a.name, v) for a, v in request.own.items() if isinstance(v, str)}


def _words(words: Sequence[str]) -> dict[str, tuple[str, str, str]]:
    """A place is named by its flag, so that it stays the same when another flag is added."""
    found: dict[str, tuple[str, str, str]] = {}
    for word in flags(words):
        place = f"runner_args[{word[0]!r}]"
        while place in found:
            place += "'"
        found[place] = word
    return found


def _is_file(value: object, name: str) -> bool:
    """Whether an argument that only some runtime knows holds a file."""
    return name not in _KINDS | _MORE and isinstance(value, dict) and "sha256" in value


def _plain(value: object) -> Any:
    if isinstance(value, Artifact):
        return File(value.name, value.sha256, value.size)
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _fingerprint(name: str, value: str) -> str:
    # Slow and short: it shows a change without confirming a guess, least of all at a password.
    return _slow_hash(name, value)[: 3 if is_credential(name) else 5]


@functools.cache
def _slow_hash(name: str, value: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", value.encode(), name.encode(), 50_000).hex()
