"""The arguments of `profile()`, checked and turned into a Request."""

import contextlib
import operator
import os
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.contract.plans import ToolRuntime
from pytest_edgeperf.contract.registry import PathLike, Registry, honoured
from pytest_edgeperf.errors import CheckFailed, UsageError, suggest
from pytest_edgeperf.profile.quantity import Quantity
from pytest_edgeperf.request.inputs import pack_inputs, read_shapes
from pytest_edgeperf.request.request import ARGUMENTS, Argument, Generation, Library, Request
from pytest_edgeperf.request.runner_files import runner_files

_ON_BOARD = "board:"
_TAKES = {
    "file": "a path",
    "files": "a list of paths",
    "library": "a name or a path",
    "libraries": "a list of names or paths",
    "options": "a dict",
    "shapes": "a shape, or a dict of shapes and sizes",
    "words": "a list of strings",
    "switch": "True or False",
}
_MOST_TOKENS = 2**20
_LONGEST_DURATION = 7 * 24 * 3600


def build_request(
    model: PathLike,
    given: Mapping[str, Any],
    folder: Path,
    board: BoardSettings,
    registry: Registry,
    generation: Generation | None = None,
) -> Request:
    """`given` holds only the arguments that were passed. Relative paths start at `folder`."""
    table = ARGUMENTS | registry.own_arguments
    arguments = {**board.defaults, **given}
    for key in arguments.keys() - table.keys():
        start = (
            f"{key!r} is"
            if key in given
            else f"the defaults of {board.name} have {key!r}, which is"
        )
        raise UsageError(f"{start} no argument of profile(). {suggest(key, table)}")
    for key in board.runtimes:
        registry.runtime_called(key)
    check_path("the model", model)
    path = folder / Path(model).expanduser()
    name = arguments.pop("runtime", None)
    name = name and _read(ARGUMENTS["runtime"], name, folder)
    runtime = registry.runtime_called(name) if name else registry.runtime_for(path, board.runtimes)
    for key, value in arguments.items():
        if table[key].optional and key not in honoured(runtime) and value is not False:
            origin = "" if key in given else f", which the defaults of {board.name} set"
            raise UsageError(f"{runtime.name} cannot honour the argument {key}{origin}")

    values: dict[str, Any] = {"managed": board.runtimes.get(runtime.name)}
    inputs, samples = arguments.pop("inputs", None), arguments.pop("samples", None)
    if inputs is not None or samples is not None:
        values["samples"] = pack_inputs(inputs, samples, folder)
        if arguments.get("shapes"):
            raise UsageError("shapes= is for generated inputs: real inputs bring their own shapes")
    if isinstance(runner := arguments.get("runner"), str | os.PathLike) and runner:
        values["managed"], place = None, folder / Path(runner).expanduser()
        if not isinstance(runtime, ToolRuntime):
            values["runner"] = str(place) if place.is_file() else os.fspath(runner)
        # A string that names nothing on the host is a program on the board.
        elif place.exists() or not isinstance(runner, str):
            values["runner"], values["runner_libraries"] = runner_files(place, runtime.program)
    own = {
        argument: read_own(argument, arguments, folder, path if key in honoured(runtime) else None)
        for key, argument in registry.own_arguments.items()
    }
    for key in arguments.keys() & ARGUMENTS.keys() - values.keys():
        values[key] = _read(ARGUMENTS[key], arguments[key], folder)
    values["reduced"] = {a.name: a.reduce(file) for a, file in own.items() if a.reduce and file}
    artifact, files = Artifact.from_path(path), values.get("files", ())
    beside = getattr(runtime, "files_beside", lambda *_: ())(path, generation is not None)
    values["files"] = (*files, *(f for f in beside if f.name not in {each.name for each in files}))
    if values.get("duration") and given.get("rounds", 1) != 1:
        raise UsageError("duration= is one long process, so it takes no rounds=")
    request = Request(
        runtime=runtime.name, model=artifact, own=own, generation=generation, **values
    )
    if generation:
        request.refuse("generate()", "samples", "shapes", "dissect", "method")
    return request


def build_scenario(
    script: PathLike,
    models: Mapping[str, PathLike],
    given: Mapping[str, Any],
    folder: Path,
    board: BoardSettings,
    registry: Registry,
) -> Request:
    """The arguments apply to each model."""
    if not (
        isinstance(models, Mapping) and models and all(isinstance(n, str) and n for n in models)
    ):
        raise UsageError('models= names each model of the scenario, as in {"encoder": "enc.onnx"}')
    parts = {
        name: replace(build_request(path, given, folder, board, registry), in_scenario=True)
        for name, path in sorted(models.items())
    }
    first = next(iter(parts.values()))
    first.refuse("scenario()", "samples", "shapes", "dissect", "method", "runner")
    files = _read(ARGUMENTS["files"], {**board.defaults, **given}.get("files", ()), folder)
    own = {argument: argument.unset for argument in first.own}
    check_path("the scenario", script)
    source = Artifact.from_path(folder / Path(script).expanduser())
    return replace(first, model=source, models=parts, files=files, own=own, reduced={})


def check_path(name: str, value: object) -> None:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{name} must be the path of a file, not {reprlib.repr(value)}")


def read_generation(prompt: Any, prompt_tokens: Any, new_tokens: Any) -> Generation:
    if prompt is not None and prompt_tokens is not None:
        raise UsageError("pass prompt= or prompt_tokens=, not both")
    try:
        ids = () if prompt is None else tuple(map(operator.index, prompt))
    except TypeError:
        raise UsageError("prompt= is a list of token ids: tokenise the text first") from None
    counts = {
        "prompt_tokens": len(ids) if prompt is not None else prompt_tokens,
        "new_tokens": new_tokens,
    }
    for name, count in counts.items():
        if type(count) is not int or not 1 <= count <= _MOST_TOKENS:
            raise UsageError(
                f"{name} must be a whole number from 1 to {_MOST_TOKENS}, not {count!r}"
            )
    return Generation(**counts, prompt=ids)


def read_own(argument: Argument, given: Mapping[str, Any], folder: Path, model: Path | None) -> Any:
    """The value of a runtime's own argument: as given, or else the file beside the model."""
    if given.get(argument.name) is False:
        return argument.unset
    if (value := given.get(argument.name)) is not None:
        return _read(argument, value, folder)
    beside = model.with_suffix(argument.beside) if model and argument.beside else None
    return Artifact.from_path(beside) if beside and beside.is_file() else argument.unset


def _read(argument: Argument, value: Any, folder: Path) -> Any:
    key, kind, least = argument.name, argument.kind, argument.least
    if kind == "count" and (type(value) is not int or value < least):
        raise UsageError(f"{key} must be a whole number, at least {least}, not {value!r}")
    if kind == "seconds" and not (isinstance(value, int | float) and 0 < value < 1e6):
        raise UsageError(f"{key} must be a positive number of seconds, not {value!r}")
    if kind == "text" and not isinstance(value, str):
        raise UsageError(f"{key} must be a string, not {value!r}")
    if kind == "words" and isinstance(value, str):
        raise UsageError(f'{key} takes a list, such as ["--flag", "value"]')

    def file(name: PathLike) -> Artifact:
        return Artifact.from_path(folder / Path(name).expanduser())

    def library(name: PathLike) -> Library:
        text = os.fspath(name)
        on_host = not isinstance(name, str) or (folder / text).is_file()
        return file(name) if on_host else text.removeprefix(_ON_BOARD)

    readers: dict[str, Callable[[Any], Any]] = {
        "switch": bool,
        "duration": _seconds,
        "file": file,
        "files": lambda names: tuple(map(file, _listed(names))),
        "library": lambda name: None if name is None else library(name),
        "libraries": lambda names: tuple(map(library, _listed(names))),
        "options": _texts,
        "shapes": read_shapes,
        "words": lambda words: tuple(map(str, words)),
    }
    try:
        return readers[kind](value) if kind in readers else value
    except (TypeError, AttributeError, ValueError) as error:
        raise UsageError(
            f"{key} cannot be {reprlib.repr(value)}: it takes {_TAKES[kind]}"
        ) from error


def _seconds(text: object) -> float:
    with contextlib.suppress(CheckFailed):
        if 0 < (seconds := Quantity.parse(text, "us").s) <= _LONGEST_DURATION:
            return seconds
    raise UsageError(f'duration is a time of up to a week, such as "10 min", not {text!r}')


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value)


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {
        str(key): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in sorted(values.items())
    }
