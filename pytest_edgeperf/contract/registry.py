"""The runtimes, trace readers and metrics that are installed."""

import pkgutil
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

from pytest_edgeperf import runtimes
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.contract.runtime import Runtime, ToolRuntime
from pytest_edgeperf.contract.trace import TraceFile
from pytest_edgeperf.contract.vetting import metric_fault, runtime_fault
from pytest_edgeperf.errors import UsageError, suggest
from pytest_edgeperf.hookspecs import gathered, load_hooks
from pytest_edgeperf.profile.metric import Metric
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.request.argument import Argument
from pytest_edgeperf.request.building import RuntimeTerms


class Registry:
    def __init__(self, plugins: Iterable[object] = ()) -> None:
        """Gather what is built in, what has an entry point, and what `plugins` add."""
        folders = pkgutil.iter_modules(runtimes.__path__, f"{runtimes.__name__}.")
        # The last to register is asked first.
        built_in = sorted((folder.name for folder in folders), reverse=True)
        self._hooks = load_hooks(built_in, plugins)
        self.runtimes: dict[str, Runtime] = {}
        #: By name, the arguments that runtimes add.
        self.added_arguments: dict[str, Argument] = {}
        #: By name, the metrics that extensions add.
        self.metrics: dict[str, Metric] = {}
        for runtime in gathered(self._hooks.edgeperf_runtimes):
            self._add_runtime(runtime)
        for metric in gathered(self._hooks.edgeperf_metrics):
            self._add_metric(metric)

    def terms_of(self, name: str) -> RuntimeTerms:
        """Say what a runtime takes. Raises UsageError unless there is one of that name."""
        if name not in self.runtimes:
            near = suggest(str(name), sorted(self.runtimes))
            raise UsageError(f"no runtime is called {name!r}. {near}")
        runtime = self.runtimes[name]
        added = _added_by(runtime)
        honoured = {argument.name for argument in added}
        honoured.update(listed for listed in runtime.arguments if isinstance(listed, str))
        return RuntimeTerms(
            name=name,
            honoured=frozenset(honoured),
            added=added,
            program=runtime.program if isinstance(runtime, ToolRuntime) else None,
            files_beside=getattr(runtime, "files_beside", _no_files),
        )

    def name_for(self, model: Path, preferred: Container[str]) -> str:
        """Choose a runtime by the model's suffix. Where several fit, a preferred one wins."""
        fitting = self.names_for_suffix(model.suffix.lower())
        if not fitting:
            raise UsageError(
                f"no runtime is known for {model.name}: pass runtime=, or use one of the suffixes "
                + ", ".join(sorted(self.suffixes))
            )
        for name in fitting:
            if name in preferred:
                return name
        return fitting[0]

    def names_for_suffix(self, suffix: str) -> list[str]:
        return [name for name, runtime in self.runtimes.items() if suffix in runtime.suffixes]

    @property
    def suffixes(self) -> set[str]:
        """The suffixes of all the models that can be run."""
        suffixes: set[str] = set()
        for runtime in self.runtimes.values():
            suffixes.update(runtime.suffixes)
        return suffixes

    def read_trace(self, trace: TraceFile) -> Profile | None:
        """Have the first reader that knows a trace's format read it."""
        profile: Profile | None = self._hooks.edgeperf_read_trace(trace=trace)
        return profile

    def _add_runtime(self, runtime: Any) -> None:
        if fault := runtime_fault(runtime, self.added_arguments):
            kind = runtime if isinstance(runtime, type) else type(runtime)
            raise UsageError(
                f"the runtime {kind.__module__}.{kind.__qualname__} is refused: {fault}"
            )
        self.runtimes[runtime.name] = runtime
        for argument in _added_by(runtime):
            self.added_arguments[argument.name] = argument

    def _add_metric(self, metric: object) -> None:
        if not isinstance(metric, Metric):
            raise UsageError(f"edgeperf_metrics must list Metrics, and one lists {metric!r}")
        if fault := metric_fault(metric, self.metrics):
            raise UsageError(f"the metric {metric.name!r} is refused: {fault}")
        self.metrics[metric.name] = metric


def _added_by(runtime: Runtime) -> list[Argument]:
    return [listed for listed in runtime.arguments if isinstance(listed, Argument)]


def _no_files(model: Path, generating: bool) -> list[Artifact]:
    return []
