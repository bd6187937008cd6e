"""The runtimes and trace readers that are installed."""

import os
import pkgutil
from collections.abc import Collection, Container, Iterable
from pathlib import Path
from typing import Any

from pytest_edgeperf import runtimes
from pytest_edgeperf.contract.plans import Runtime
from pytest_edgeperf.contract.trace import TraceFile
from pytest_edgeperf.errors import UsageError, suggest
from pytest_edgeperf.hookspecs import gathered, load_hooks
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.request.request import ARGUMENTS, OWN_KINDS, Argument, Request

PathLike = str | os.PathLike[str]
# Names that profile(), load() or the command line use for something else.
_RESERVED = {"name", "clock", "board", "json", "help", "trace", "unit", "tolerance", "op_tolerance"}
_RESERVED |= {*ARGUMENTS, *Request.__annotations__, *vars(Request), *TraceFile.__annotations__}


class Registry:
    def __init__(self, plugins: Iterable[object] = ()) -> None:
        folders = pkgutil.iter_modules(runtimes.__path__, f"{runtimes.__name__}.")
        # The last to register is asked first.
        self._hooks = load_hooks(sorted((folder.name for folder in folders), reverse=True), plugins)
        self.runtimes: dict[str, Runtime] = {}
        #: The arguments that runtimes declare.
        self.own_arguments: dict[str, Argument] = {}
        for runtime in gathered(self._hooks.edgeperf_runtimes):
            if fault := self._fault(runtime):
                kind = runtime if isinstance(runtime, type) else type(runtime)
                raise UsageError(
                    f"the runtime {kind.__module__}.{kind.__qualname__} is refused: {fault}"
                )
            self.runtimes[runtime.name] = runtime

    def runtime_called(self, name: str) -> Runtime:
        if name not in self.runtimes:
            known = sorted(self.runtimes)
            raise UsageError(f"no runtime is called {name!r}. {suggest(str(name), known)}")
        return self.runtimes[name]

    def runtime_for(self, model: Path, installed: Container[str]) -> Runtime:
        """By suffix; where two runtimes share one, that which the board has installed for it."""
        known = self.runtimes.values()
        if not (fitting := [each for each in known if model.suffix.lower() in each.suffixes]):
            raise UsageError(
                f"no runtime is known for {model.name}: pass runtime=, or use one of the suffixes "
                + ", ".join(sorted({suffix for each in known for suffix in each.suffixes}))
            )
        return next((each for each in fitting if each.name in installed), fitting[0])

    def read_trace(self, trace: TraceFile) -> Profile | None:
        profile: Profile | None = self._hooks.edgeperf_read_trace(trace=trace)
        return profile

    def _fault(self, runtime: Any) -> str | None:
        """Also takes in the runtime's own arguments."""
        if isinstance(runtime, type):
            return "edgeperf_runtimes must list an instance of it, and not the class"
        for part in ("name", "suffixes", "arguments", "plan"):
            if not hasattr(runtime, part):
                return f"it has no {part}"
        if not (isinstance(runtime.name, str) and runtime.name and callable(runtime.plan)):
            return "its name must be a string, and its plan a method"
        if not _several(runtime.suffixes) or not all(
            isinstance(suffix, str) and suffix[:1] == "." and suffix == suffix.lower()
            for suffix in runtime.suffixes
        ):
            return f'its suffixes must be like (".npz",), in lower case, not {runtime.suffixes!r}'
        if not _several(runtime.arguments):
            return "its arguments must be a set of names and Arguments"
        return next(filter(None, map(self._argument_fault, runtime.arguments)), None)

    def _argument_fault(self, argument: object) -> str | None:
        if not isinstance(argument, Argument):
            known = ARGUMENTS | self.own_arguments
            if argument in list(known):
                return None
            return (
                f"it honours {argument!r}, which is no argument of profile(). "
                f"{suggest(str(argument), known)} Declare a new one as an Argument."
            )
        name = argument.name
        if argument.kind not in OWN_KINDS or not str(name).isidentifier():
            return f"its argument {name!r} needs a Python name, and one of the kinds {OWN_KINDS}"
        if name in _RESERVED or self.own_arguments.setdefault(name, argument) != argument:
            return f"its argument {name!r} has a meaning already"
        return None


def honoured(runtime: Runtime) -> set[str]:
    """The names of the optional arguments that a runtime takes."""
    return {each.name if isinstance(each, Argument) else str(each) for each in runtime.arguments}


def _several(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)
