"""The driver for TFLite's interpreter, from ai-edge-litert or tflite-runtime."""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import warnings
from typing import Any, Callable

from pytest_edgeperf.agent import (
    Job,
    Refusal,
    installed_version,
    loaded,
    loaded_from,
    need_version,
    numbers_in,
)

from .decoder import Decoder
from .lite_custom_ops import load_custom_ops
from .lite_messages import Options
from .lite_prefix import cut
from .lite_session import Session
from .probe import Probe

OLDEST_VERSIONS = {"ai_edge_litert": "1.0.1", "tflite_runtime": "2.7"}
#: The release of tflite-runtime that brought the opaque kernel API.
_FIRST_WITH_OPAQUE_API = (2, 10)


def preload(job: Job) -> None:
    """Import the runtime, before the agent forks."""
    warnings.simplefilter("ignore")
    options: Options = job["options"]
    _import_interpreter(options["packages"])


class Driver:
    """The loader of one job's model, with its delegate and its custom ops."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._options: Options = job["options"]
        self._lite = _import_interpreter(self._options["packages"])
        folder = os.path.dirname(self._lite.__file__)
        package = os.path.basename(folder)
        version = installed_version(folder, package)
        need_version(package, version, OLDEST_VERSIONS[package])
        self.version = f"{package} {version}"
        self._has_opaque_api = _has_opaque_api(package, version)
        self._runtime_libraries = loaded_from(folder)
        self._loaded_at_start = set(loaded())
        self._custom_ops = load_custom_ops(
            job["custom_ops"], self._options["custom_op_names"], folder
        )

    @property
    def libraries(self) -> list[str]:
        """Return the runtime's libraries, and whatever a delegate or a custom op brought."""
        libraries = list(self._runtime_libraries)
        if self._options["loads_delegate"] or self._job["custom_ops"]:
            for path in loaded():
                is_python_module = ".cpython-" in path
                if path not in self._loaded_at_start and not is_python_module:
                    libraries.append(path)
        return libraries

    def load(self, traced: bool) -> Session:
        """Load the model. Untraced, it has a probe only if that must put custom kernels in."""
        probe = None
        if traced or self._custom_ops.kernels:
            probe = self._make_probe(inner_events=traced)
        return self._load_session(probe, traced)

    def load_decoder(self, traced: bool, called: Callable[[str], None]) -> Decoder:
        """Load the model to generate. `called` is told the name of each signature that runs."""
        decoder_options = self._options["decoder"]
        assert decoder_options is not None
        probe = self._make_probe(inner_events=traced)
        return Decoder(self._load_session(probe, traced), probe, decoder_options, called)

    def load_prefix(self, count: int, delegated: list[int]) -> Session | None:
        """Load the graph's first `count` nodes.

        Return None if they do not load, or unless the delegate takes just those of them that are in
        `delegated`.
        """
        with open(self._job["model"], "rb") as model_file:
            model = bytearray(model_file.read())
        with open(self._options["cutting_file"]) as cutting_file:
            cut(model, json.load(cutting_file), count)
        # The cut makes the method's subgraph the first.
        method = self._options["method"].copy()
        method["subgraph"] = 0
        probe = self._make_probe(inner_events=False)
        try:
            interpreter = self._make_interpreter(probe, model_content=bytes(model))
            session = Session(interpreter, method, self._options["methods"], probe, traced=True)
        except (RuntimeError, ValueError):
            return None
        # A delegate that turns down a short graph would have the CPU's times pass for its own.
        expected = [node for node in delegated if node < count]
        if probe.delegated_nodes() != expected:
            return None
        return session

    def _load_session(self, probe: Probe | None, traced: bool) -> Session:
        interpreter = self._make_interpreter(probe, model_path=self._job["model"])
        options = self._options
        return Session(interpreter, options["method"], options["methods"], probe, traced)

    def _make_probe(self, inner_events: bool) -> Probe:
        threads = self._job["threads"]
        return Probe(threads, self._custom_ops.kernels, inner_events, self._has_opaque_api)

    def _make_interpreter(
        self, probe: Probe | None, model_path: str | None = None, model_content: bytes | None = None
    ) -> Any:
        delegates: list[object] = []
        if probe:
            delegates.append(probe)
        if self._options["loads_delegate"]:
            delegates.append(self._load_delegate())
        if self._options["uses_xnnpack"]:
            resolver_type = self._lite.OpResolverType.AUTO
        else:
            resolver_type = self._lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return self._lite.InterpreterWithCustomOps(
            model_path=model_path,
            model_content=model_content,
            custom_op_registerers=self._custom_ops.registerers,
            num_threads=self._job["threads"],
            experimental_delegates=delegates,
            experimental_op_resolver_type=resolver_type,
        )

    def _load_delegate(self) -> Any:
        library = self._job["delegate"]
        assert library is not None
        try:
            ctypes.CDLL(library)
            return self._lite.load_delegate(library, self._job["delegate_options"])
        except (OSError, ValueError, AttributeError) as error:
            raise Refusal(
                f"the delegate {os.path.basename(library)} did not load: {error}"
            ) from error


def _import_interpreter(packages: list[str]) -> Any:
    """Return the module `interpreter` of the first of these packages that is installed."""
    for package in packages:
        try:
            return importlib.import_module(f"{package}.interpreter")
        except ModuleNotFoundError as error:
            if error.name != package:
                raise
    raise ImportError(f"there is no module {' or '.join(packages)}")


def _has_opaque_api(package: str, version: str) -> bool:
    """Return whether a release has the opaque kernel API. One of unknown version is taken to."""
    if package != "tflite_runtime":
        return True
    numbers = numbers_in(version)
    return not numbers or numbers >= _FIRST_WITH_OPAQUE_API
