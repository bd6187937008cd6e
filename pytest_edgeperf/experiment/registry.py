"""The runtimes, transports and trace readers that are installed."""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

import pluggy

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import TraceError, UsageError
from pytest_edgeperf.hookspecs import PROJECT, Hooks
from pytest_edgeperf.profile.profile import Profile
from pytest_edgeperf.runtimes.base import Runtime, TraceFile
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
)
MAX_TRACE_BYTES = 2 * 2**30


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

    def read(
        self,
        folder: Path,
        trace: PathLike,
        model: PathLike | None,
        etrecord: PathLike | None,
        method: str | None,
        warmup: int,
    ) -> Profile:
        if type(warmup) is not int or warmup < 0:
            raise UsageError(f"warmup must be a whole number, at least 0, not {warmup!r}")
        path = folder / trace
        try:
            if path.stat().st_size > MAX_TRACE_BYTES:
                raise TraceError(
                    f"{path.name} is over {MAX_TRACE_BYTES >> 30} GiB: trace fewer runs"
                )
            with path.open("rb") as file:
                head = file.read(8192)
        except OSError as error:
            raise TraceError(f"cannot read {path}: {error.strerror}") from error
        if (
            model
            and not etrecord
            and (beside := (folder / model).with_suffix(".etrecord")).is_file()
        ):
            etrecord = beside
        files = [Artifact.from_path(folder / name) if name else None for name in (model, etrecord)]
        profile: Profile | None = self._hook.edgeperf_read_trace(
            trace=TraceFile(path, head, files[0], files[1], method, warmup)
        )
        if profile is None:
            why = "is truncated or empty" if len(head) < 16 else "is not a trace in a known format"
            raise TraceError(f"{path.name} {why}")
        return profile
