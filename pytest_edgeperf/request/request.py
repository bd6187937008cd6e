"""Everything that decides what a capture runs, and the one table of `profile()`'s arguments."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import PurePosixPath
from typing import Any

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.masking import flags, secrets_in

#: The value of `delegate` that leaves the choice to the runtime.
DEFAULT = "default"
#: A library to deploy, or the name or path of one that is already on the board.
Library = Artifact | str
#: The kinds of value that a runtime's own argument can take.
OWN_KINDS = ("switch", "count", "text", "file")


@dataclass(frozen=True)
class Argument:
    """An argument of `profile()`. Its check, its option and its stored form follow from this."""

    name: str
    kind: str
    help: str
    #: For a file: whether the board needs it, and the suffix by which it is found beside the model.
    deployed: bool = True
    beside: str | None = None
    #: Whether `load()` takes it too, to explain a trace.
    for_traces: bool = False
    #: The smallest value of a count.
    least: int = 0
    #: Its command-line option, where that is not made from its name; empty if it has none.
    option: str | None = None
    #: Whether a runtime has to say that it honours it.
    optional: bool = True
    #: For a file that is not deployed: gives a smaller one that the runtime reads in the same way.
    reduce: Callable[[Artifact], Artifact] | None = field(default=None, compare=False)

    @property
    def unset(self) -> bool | None:
        """The value of a runtime's own argument that was not given."""
        return False if self.kind == "switch" else None


def _argument(kind: str, help: str, default: Any = MISSING, **details: Any) -> Any:
    metadata = {"kind": kind, "help": help, **details}
    # Options and the environment can hold secrets.
    shown = kind not in ("options", "words")
    if isinstance(default, dict):
        return field(default_factory=dict, repr=shown, metadata=metadata)
    return field(default=default, repr=shown, metadata=metadata)


def _common(kind: str, help: str, default: Any = MISSING, **details: Any) -> Any:
    return _argument(kind, help, default, optional=False, **details)


@dataclass(frozen=True)
class Generation:
    """The arguments of `generate()`."""

    prompt_tokens: int
    new_tokens: int
    #: Empty for a seeded one.
    prompt: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `profile()`, checked, with each file known by its content."""

    model: Artifact
    runtime: str = _common("text", "default: by the model's suffix")
    method: str | None = _argument("text", "the method, signature or function", None)
    threads: int = _common("count", "threads for the runtime", 1, least=1)
    rounds: int = _common("count", "processes in a capture", 5, least=1)
    warmup: int | None = _common("count", "inferences to leave out first", None)
    iterations: int | None = _common("count", "timed inferences in a round", None, least=1)
    timeout: float = _common("seconds", "for each round", 300.0)
    #: In seconds.
    duration: float | None = _common("duration", "run for this long, as in 10min", None)
    #: One .npz for each set of inputs.
    samples: tuple[Artifact, ...] = _common("inputs", "sets of inputs", (), option="")
    #: From an input's name or position to its shape, or from a dimension's name to its size.
    shapes: Mapping[str, int | list[int]] = _common(
        "shapes", "for a dynamic input", {}, option="--shape"
    )
    files: tuple[Artifact, ...] = _common("files", "another file to deploy", (), option="--file")
    custom_ops: tuple[Library, ...] = _argument("libraries", "a library of custom ops", ())
    delegate: Library | None = _argument("library", "a name, a library, or none", DEFAULT)
    delegate_options: Mapping[str, str] = _argument(
        "options", "an option of the delegate", {}, option="--delegate-option"
    )
    env: Mapping[str, str] = _common("options", "environment variables", {}, option="")
    dissect: bool = _argument("switch", "estimate the layers inside delegates", False)
    native: bool = _argument("switch", "add a native call profile", False)
    runner: Library | None = _argument("library", "a native tool, its folder or its archive", None)
    runner_args: tuple[str, ...] = _argument(
        "words", "one more argument for the runner", (), option="--runner-arg"
    )
    generation: Generation | None = None
    #: For a scenario, whose script is `model`: a request for each of its models, by name.
    models: Mapping[str, "Request"] = field(default_factory=dict)
    #: Whether it is one of those, so that any of its methods may be called.
    in_scenario: bool = False
    #: The libraries that came in the runner's folder or archive.
    runner_libraries: tuple[Artifact, ...] = ()
    #: The version that the plugin installs, or None for whatever the board's Python has.
    managed: str | None = None
    #: The arguments that runtimes declare, with their values. Each is an attribute too.
    own: Mapping[Argument, Any] = field(default_factory=dict, repr=False)
    #: By name, what is kept of each argument that has a `reduce`.
    reduced: Mapping[str, Artifact] = field(default_factory=dict, compare=False, repr=False)
    #: The `secrets` setting.
    secrets: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __getattr__(self, name: str) -> Any:
        return own_value(self, name)

    @property
    def workload(self) -> str:
        return "scenario" if self.models else "generation" if self.generation else "inference"

    def secret_values(self) -> dict[str, str]:
        """From each text that no output may hold to the name that it has."""
        named = [*self.env.items(), *self.delegate_options.items()]
        named += [(flag, value) for flag, _, value in flags(self.runner_args)]
        named += [(own.name, value) for own, value in self.own.items() if isinstance(value, str)]
        found = (secrets_in(name, value, self.secrets) for name, value in named)
        return {value: name for each in found for value, name in each.items()}

    def deployed(self) -> Iterator[Artifact]:
        """The files that the board needs."""
        libraries = (*self.custom_ops, self.delegate, self.runner, *self.runner_libraries)
        own = (value for argument, value in self.own.items() if argument.deployed)
        for item in (self.model, *self.files, *self.samples, *libraries, *own):
            if isinstance(item, Artifact):
                yield item

    @property
    def model_size(self) -> int:
        models = [own.model for own in self.models.values()] or [self.model]
        data = {file for own in (self, *self.models.values()) for file in own.files}
        return size_of(models, data)

    def undeployed(self) -> list[Artifact]:
        """The files that only the host reads, less what it has no use for."""
        own = (self.reduced.get(a.name, value) for a, value in self.own.items() if not a.deployed)
        theirs = (file for part in self.models.values() for file in part.undeployed())
        return [*(value for value in own if isinstance(value, Artifact)), *theirs]

    def artifacts(self) -> list[Artifact]:
        """All that has to be kept to run this again."""
        theirs = (file for part in self.models.values() for file in part.deployed())
        return [*self.deployed(), *theirs, *self.undeployed()]

    def runs_like(self, other: "Request") -> bool:
        """Whether nothing that decides speed differs. The model's own name does not."""
        return self._deciding() == other._deciding()

    def _deciding(self) -> "Request":
        model = replace(self.model, name=PurePosixPath(self.model.name).suffix)
        own = {a: value for a, value in self.own.items() if a.deployed or not a.for_traces}
        return replace(
            self,
            model=model,
            own=own,
            models={name: part._deciding() for name, part in self.models.items()},
            rounds=1,
            iterations=1,
            timeout=1,
            dissect=False,
            native=False,
        )

    def refuse(self, who: str, *names: str) -> None:
        """Raise UsageError if any of these arguments was given."""
        own = {argument: argument.unset for argument in self.own}
        plain = Request(runtime=self.runtime, model=self.model, own=own)
        for name in names:
            if getattr(self, name) != getattr(plain, name):
                shown = "inputs or samples" if name == "samples" else name
                raise UsageError(f"{who} cannot honour the argument {shown}")


#: Those that belong to no one runtime. `inputs` is `samples` with one set.
ARGUMENTS = {
    own.name: Argument(own.name, **own.metadata) for own in fields(Request) if own.metadata
}
ARGUMENTS["inputs"] = Argument("inputs", "inputs", "a .npy or .npz file", optional=False)


def own_value(holder: object, name: str) -> Any:
    """The value in `holder.own` of the argument that some runtime declares by this name."""
    for argument, value in vars(holder).get("own", {}).items():
        if argument.name == name:
            return value
    raise AttributeError(f"{type(holder).__name__} has no {name}, and no runtime declares one")


def size_of(models: Iterable[Any], files: Iterable[Any]) -> int:
    """Each has a name and a size. A file counts as a part of the model, unless it is code."""
    data = (file for file in files if not is_code(file.name))
    return sum(file.size for file in (*models, *data))


def is_code(name: str) -> bool:
    return re.search(r"\.(so[.\d]*|dylib|dll|py)$", name) is not None


def local_name(library: Library) -> str:
    """What a tool that runs among the deployed files calls a library."""
    return f"./{library.name}" if isinstance(library, Artifact) else library
