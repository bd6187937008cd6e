"""What a baseline keeps so that its capture can be run again, and finding its files by hash."""

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.baselines.git import TIMEOUT, git
from pytest_edgeperf.baselines.schema import ARGUMENT_TYPES, File
from pytest_edgeperf.baselines.store import Store, StoreError
from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.measure.pairing import CannotPair
from pytest_edgeperf.measure.request import ARGUMENTS, Request

#: The kind of each field of a Request, but for the runtimes' own arguments.
_KINDS = {"model": "file", "managed": "text", "runner_libraries": "files"}
_KINDS |= {name: argument.kind for name, argument in ARGUMENTS.items() if name != "inputs"}
_TODAYS = "today's"
_SECRET = re.compile(r"token|secret|passw|credential|licen[sc]e|auth|(^|_|api)key", re.IGNORECASE)


@dataclass(frozen=True)
class Reference:
    """A request as JSON. Values from the environment, and any that look secret, are left out."""

    data: Mapping[str, Any]

    @classmethod
    def of(cls, request: Request) -> Self:
        names = (*_KINDS, *(argument.name for argument in request.own))
        data = {name: _plain(getattr(request, name)) for name in names}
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
        """Raises one of DAMAGE if stored data is not a reference."""
        if not (data["model"] and data["runtime"]):
            raise ValueError("its reference has no model")
        types = {name: ARGUMENT_TYPES[kind] for name, kind in _KINDS.items()}
        types |= {name: File for name, value in data.items() if _is_file(value, name)}
        return cls({name: msgspec.convert(v, types.get(name, Any)) for name, v in data.items()})

    def runs_like(self, today: Request) -> bool:
        """Whether nothing that decides speed differs. No file has to be found for that."""
        named = self.restore(today, lambda file: Artifact(file.name, file.sha256, file.size, b""))
        return named.runs_like(today)

    def restore(self, today: Request, find: Callable[[File], Artifact]) -> Request:
        """The request again, taking what was left out from today's."""

        def restored(value: Any) -> Any:
            if isinstance(value, list):
                return tuple(map(restored, value))
            return find(value) if isinstance(value, File) else value

        known = {*_KINDS, *(argument.name for argument in today.own)}
        for name, value in self.data.items():
            if name not in known and value is not None and value is not False:
                raise CannotPair(f"it has the argument {name}, which nothing installed declares")
        env, kept = today.env, self.data.get("env", {})
        for name, fingerprint in kept.items():
            if fingerprint and (name not in env or _fingerprint(name, env[name]) != fingerprint):
                raise CannotPair(f"env[{name!r}] changed, and old values of env are not kept")
        data = {name: restored(value) for name, value in self.data.items() if name in known}
        data["env"] = {name: env[name] for name in kept if name in env}
        data["delegate_options"] = {
            name: today.delegate_options.get(name, "") if value is None else value
            for name, value in data.get("delegate_options", {}).items()
        }
        if data.get("runner") == _TODAYS:
            data["runner"] = today.runner
        if data.get("runner_args", ()) is None:
            data["runner_args"] = today.runner_args
        own = {argument: data.pop(argument.name, argument.unset) for argument in today.own}
        return Request(**data, own=own)


def _is_file(value: object, name: str) -> bool:
    """Whether an argument that only some runtime knows holds a file."""
    return name not in _KINDS and isinstance(value, dict) and "sha256" in value


def _plain(value: object) -> Any:
    if isinstance(value, Artifact):
        return File(value.name, value.sha256, value.size)
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _fingerprint(name: str, value: str) -> str:
    # Slow and short: it shows a change without confirming a guess.
    return hashlib.pbkdf2_hmac("sha256", value.encode(), name.encode(), 50_000).hex()[:5]


class Recovery:
    def __init__(self, store: Store, root: Path, scratch: Path) -> None:
        self._store = store
        self._root = root
        self._scratch = scratch
        self._trouble = ""

    def find(self, wanted: File, at_hand: Iterable[Artifact], board: Board) -> Artifact:
        for artifact in at_hand:
            if artifact.sha256 == wanted.sha256:
                return replace(artifact, name=wanted.name)
        for path in self._copies(wanted, board):
            with contextlib.suppress(UsageError):
                if (artifact := Artifact.from_path(path, wanted.name)).sha256 == wanted.sha256:
                    return artifact
        raise CannotPair(
            f"its {wanted.name} (sha256 {wanted.sha256[:12]}) is not in the store{self._trouble}, "
            "the working tree, git history or the board's cache. Share the store that was written "
            "with the baseline: "
            "point --edgeperf-store at a common folder or URL, or restore it from a cache"
        )

    def _copies(self, wanted: File, board: Board) -> Iterator[Path]:
        """Files that may be the wanted one, cheapest first."""
        copy = self._scratch / wanted.sha256
        yield copy
        try:
            yield from [copy] if self._store.fetch(wanted.sha256, copy) else []
        except StoreError as error:
            self._trouble = f" ({error})"
        yield from self._in_tree(wanted.size)
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            yield from self._in_git(wanted, copy)
        with contextlib.suppress(BoardError, UsageError):
            yield board.pull(board.cache.blob_path(wanted.sha256), copy)

    def _in_tree(self, size: int) -> Iterator[Path]:
        for folder, folders, files in os.walk(self._root):
            hidden = "pyvenv.cfg" in files
            folders[:] = [name for name in folders if not (hidden or name.startswith("."))]
            for path in (Path(folder, name) for name in files):
                with contextlib.suppress(OSError):
                    if path.is_file() and path.stat().st_size == size:
                        yield path

    def _in_git(self, wanted: File, copy: Path) -> Iterator[Path]:
        digest = wanted.sha256
        folder = self._root / git(self._root, "rev-parse", "--git-common-dir")
        yield folder / "lfs" / "objects" / digest[:2] / digest[2:4] / digest
        for line in git(
            self._root, "cat-file", "--batch-all-objects", "--batch-check"
        ).splitlines():
            if line.endswith(f" blob {wanted.size}"):
                with copy.open("wb") as file:
                    argv = ["git", "cat-file", "blob", line.split()[0]]
                    subprocess.run(argv, cwd=self._root, stdout=file, check=True, timeout=TIMEOUT)
                yield copy
