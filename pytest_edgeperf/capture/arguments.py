"""The arguments of `profile()`, checked and turned into a Request."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.capture.inputs import pack_inputs, read_shapes
from pytest_edgeperf.capture.runner_files import runner_files
from pytest_edgeperf.errors import UsageError, suggest
from pytest_edgeperf.runtimes.base import Runtime, ToolRuntime
from pytest_edgeperf.runtimes.request import Library, Request
from pytest_edgeperf.settings import BoardSettings

#: Those that every runtime honours, and those that a runtime has to declare.
COMMON = (
    "runtime",
    "threads",
    "warmup",
    "iterations",
    "rounds",
    "timeout",
    "inputs",
    "samples",
    "shapes",
    "files",
    "env",
)
OPTIONAL = (
    "method",
    "etrecord",
    "custom_ops",
    "delegate",
    "delegate_options",
    "dissect",
    "native",
    "driver_log",
    "runner",
    "runner_args",
)
_LEAST = {"threads": 1, "warmup": 0, "iterations": 1, "rounds": 1}
_ON_BOARD = "board:"


def build_request(
    model: str | os.PathLike[str],
    given: Mapping[str, Any],
    folder: Path,
    board: BoardSettings,
    runtimes: Mapping[str, Runtime],
) -> Request:
    """`given` holds only the arguments that were passed. Relative paths start at `folder`."""
    for key in board.defaults:
        if key not in COMMON + OPTIONAL:
            raise UsageError(
                f"the defaults of {board.name} have {key!r}, which is no argument of profile(). "
                + suggest(key, COMMON + OPTIONAL)
            )
    for key in board.runtimes:
        _runtime_called(key, runtimes)
    arguments = {**board.defaults, **given}
    path = folder / Path(model).expanduser()
    name = arguments.pop("runtime", None)
    runtime = _runtime_called(name, runtimes) if name else _runtime_for(path, board, runtimes)
    for key in arguments:
        if key in OPTIONAL and key not in runtime.arguments and arguments[key] is not False:
            origin = "" if key in given else f", which the defaults of {board.name} set"
            raise UsageError(f"{runtime.name} cannot honour the argument {key}{origin}")

    def file(name: str | os.PathLike[str]) -> Artifact:
        return Artifact.from_path(folder / Path(name).expanduser())

    def library(name: str | os.PathLike[str]) -> Library:
        text = os.fspath(name)
        on_host = not isinstance(name, str) or (folder / text).is_file()
        return file(name) if on_host else text.removeprefix(_ON_BOARD)

    def host_tool(name: str | os.PathLike[str]) -> str:
        return str(folder / name) if (folder / name).is_file() else os.fspath(name)

    readers: dict[str, Callable[[Any], Any]] = {
        "etrecord": file,
        "files": lambda names: tuple(map(file, _listed(names))),
        "custom_ops": lambda names: tuple(map(library, _listed(names))),
        "delegate": lambda name: None if name is None else library(name),
        "delegate_options": _texts,
        "env": _texts,
        "shapes": read_shapes,
        "runner": library if isinstance(runtime, ToolRuntime) else host_tool,
        "runner_args": _words,
    }
    samples = pack_inputs(arguments.pop("inputs", None), arguments.pop("samples", None), folder)
    if samples and arguments.get("shapes"):
        raise UsageError("shapes= is for generated inputs: real inputs bring their own shapes")
    if "etrecord" in runtime.arguments and path.with_suffix(".etrecord").is_file():
        arguments.setdefault("etrecord", path.with_suffix(".etrecord"))
    fields: dict[str, Any] = {}
    managed = board.runtimes.get(runtime.name)
    if runner := arguments.get("runner"):
        managed, place = None, folder / Path(runner).expanduser()
        if isinstance(runtime, ToolRuntime) and _on_host(runner, place):
            fields["runner"], fields["runner_libraries"] = runner_files(place, runtime.program)
    fields |= {key: _read(key, v, readers) for key, v in arguments.items() if key not in fields}
    return Request(
        runtime=runtime.name,
        model=Artifact.from_path(path),
        managed=managed,
        samples=samples,
        **fields,
    )


def _read(key: str, value: Any, readers: Mapping[str, Callable[[Any], Any]]) -> Any:
    if key in _LEAST and (type(value) is not int or value < _LEAST[key]):
        raise UsageError(f"{key} must be a whole number, at least {_LEAST[key]}, not {value!r}")
    if key == "timeout" and not (isinstance(value, int | float) and 0 < value < 1e6):
        raise UsageError(f"timeout must be a positive number of seconds, not {value!r}")
    try:
        return readers[key](value) if key in readers else value
    except (TypeError, AttributeError) as error:
        raise UsageError(f"{key} cannot be a {type(value).__name__} like this: {error}") from error


def _runtime_for(model: Path, board: BoardSettings, runtimes: Mapping[str, Runtime]) -> Runtime:
    """By suffix; where two runtimes share one, that which the board has installed for it."""
    fitting = [each for each in runtimes.values() if model.suffix.lower() in each.suffixes]
    if not fitting:
        suffixes = sorted({suffix for each in runtimes.values() for suffix in each.suffixes})
        raise UsageError(
            f"no runtime is known for {model.name}: pass runtime=, or use one of the suffixes "
            + ", ".join(suffixes)
        )
    return next((each for each in fitting if each.name in board.runtimes), fitting[0])


def _runtime_called(name: str, runtimes: Mapping[str, Runtime]) -> Runtime:
    if name not in runtimes:
        raise UsageError(f"no runtime is called {name!r}. {suggest(name, runtimes)}")
    return runtimes[name]


def _on_host(runner: str | os.PathLike[str], place: Path) -> bool:
    """A string that names nothing on the host is a program on the board."""
    return not isinstance(runner, str) or place.exists()


def _words(arguments: Any) -> tuple[str, ...]:
    if isinstance(arguments, str):
        raise UsageError('runner_args takes a list, such as ["--flag", "value"]')
    return tuple(map(str, arguments))


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value)


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {
        str(key): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in sorted(values.items())
    }
