"""The runtimes, transports and trace readers that are installed."""

import importlib
import os
from collections.abc import Iterable
from urllib.parse import urlsplit

import pluggy

from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.hookspecs import PROJECT, Hooks
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.runtimes.base import Runtime
from pytest_edgeperf.runtimes.trace import TraceFile
from pytest_edgeperf.settings import BoardSettings

PathLike = str | os.PathLike[str]

_BUILT_IN = (
    "boards.local",
    "boards.ssh",
    "boards.adb",
    "boards.labgrid",
    "runtimes.executorch",
    "runtimes.litert",
    "runtimes.onnxruntime",
    "runtimes.tvm",
    "runtimes.armnn",
    "runtimes.vela",
    "runtimes.mlia",
    "runtimes.modelrunner",
    "runtimes.vivante",
    "runtimes.stacks",
)


class Registry:
    def __init__(self, plugins: Iterable[object] = ()) -> None:
        manager = pluggy.PluginManager(PROJECT)
        manager.add_hookspecs(Hooks)
        for name in _BUILT_IN:
            manager.register(importlib.import_module(f"pytest_edgeperf.{name}"))
        manager.load_setuptools_entrypoints(PROJECT)
        for index, plugin in enumerate(plugins):
            if not manager.is_registered(plugin):
                manager.register(plugin, f"local-{index}")
        manager.check_pending()
        self._hook = manager.hook
        # The last to register answers first, and so replaces a built-in runtime of its name.
        self.runtimes: dict[str, Runtime] = {
            runtime.name: runtime
            for found in reversed(manager.hook.edgeperf_runtimes())
            for runtime in found
        }

    def transport(self, settings: BoardSettings) -> Transport:
        scheme = urlsplit(settings.url).scheme
        found: Transport | None = self._hook.edgeperf_transport(scheme=scheme, settings=settings)
        if found is None:
            raise UsageError(f"no kind of board is reached by {scheme}://; try ssh://user@host")
        return found

    def read_trace(self, trace: TraceFile) -> Profile | None:
        profile: Profile | None = self._hook.edgeperf_read_trace(trace=trace)
        return profile
