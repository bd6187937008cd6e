"""Loading a model with ONNX Runtime, on the execution provider that was asked for."""

from __future__ import annotations

import importlib
import os
import tempfile
from typing import Any, Callable, TypedDict

from pytest_edgeperf.agent import Job, Refusal, loaded_from, need_version

from .decoder import Cache, Decoder
from .session import CPU, QNN, QNN_FILE, Session

OLDEST = "1.8"
_WEBGPU = "WebGpuExecutionProvider"


class SessionOptions(TypedDict):
    #: Those of onnxruntime.SessionOptions. A string is the name of an enum's member.
    attributes: dict[str, bool | int | str]
    entries: dict[str, str]


class Options(TypedDict):
    """What the plan tells the driver."""

    #: In any case, and with or without "ExecutionProvider" at its end.
    provider: str
    #: Set if the model is to generate.
    cache: Cache | None
    session: SessionOptions


def is_webgpu(provider: str) -> bool:
    return provider.lower().startswith("webgpu")


def preload(job: Job) -> None:
    """Import ONNX Runtime, with its telemetry off."""
    # Whatever the job's env says: measuring a model must not report it to anyone.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    importlib.import_module("onnxruntime")


class Driver:
    """Loads the job's model."""

    #: The first inference notes what memory it needs, and the second touches that block first.
    fewest_warmups = 1

    def __init__(self, job: Job) -> None:
        import onnxruntime

        need_version("onnxruntime", onnxruntime.__version__, OLDEST)
        onnxruntime.disable_telemetry_events()
        # A model that draws random numbers, as a voice does, then does the same work each time.
        onnxruntime.set_seed(0)
        self.version = str(onnxruntime.__version__)
        self._onnxruntime = onnxruntime
        self._job = job
        self._options: Options = job["options"]
        is_qnn = self._options["provider"].lower() in ("qnn", QNN.lower())
        self._profiles_qnn = is_qnn and "profiling_level" not in job["delegate_options"]
        #: QNN's own profiler cannot be stopped.
        self.outlives_its_trace = not self._profiles_qnn
        # Set if the provider is a plugin, which is chosen by its device and not by its name.
        self._plugin_device = None
        if is_webgpu(self._options["provider"]):
            self._plugin_device = _register_webgpu_plugin(onnxruntime)

    @property
    def libraries(self) -> list[str]:
        """Return the files of ONNX Runtime that this process has loaded."""
        return loaded_from(os.path.dirname(self._onnxruntime.__file__))

    def load(self, traced: bool) -> Session:
        """Load the model. Raise Refusal if it would run without the provider."""
        settings = self._session_options(traced)
        provider = self._provider()
        provider_options = self._job["delegate_options"]
        qnn_folder = None
        if traced and self._profiles_qnn:
            # QNN appends to its file, so each session has a folder of its own.
            parent, prefix = os.path.split(self._job["scratch"])
            qnn_folder = tempfile.mkdtemp(prefix=prefix, dir=parent)
            provider_options = {
                **provider_options,
                "profiling_level": "detailed",
                "profiling_file_path": os.path.join(qnn_folder, QNN_FILE),
            }
        if self._plugin_device is not None:
            settings.add_provider_for_devices([self._plugin_device], provider_options)
            providers = None
        else:
            providers = [(provider, provider_options)]
            if provider != CPU:
                providers.append((CPU, {}))

        model = self._job["model"]
        session = self._onnxruntime.InferenceSession(model, settings, providers=providers)
        session.disable_fallback()
        if provider not in session.get_providers():
            raise Refusal(f"{provider} did not load, and the model would have run on the CPU")
        return Session(
            session, traced, compiles_when_run=provider == _WEBGPU, qnn_folder=qnn_folder
        )

    def load_decoder(self, traced: bool, called: Callable[[None], None]) -> Decoder:
        """Load the model to generate. It calls `called` before each of its runs."""
        cache = self._options["cache"]
        generation = self._job["generation"]
        assert cache is not None
        assert generation is not None
        on_cuda = self._options["provider"].lower().startswith(("cuda", "tensorrt"))
        return Decoder(
            self.load(traced),
            cache,
            device="cuda" if on_cuda else "cpu",
            most_tokens=len(generation["prompt"]) + generation["new_tokens"],
            called=called,
        )

    def _session_options(self, traced: bool) -> Any:
        settings = self._onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self._job["threads"]
        settings.inter_op_num_threads = 1
        settings.enable_profiling = traced
        settings.profile_file_prefix = self._job["scratch"]
        record_partitions = "1" if traced else "0"
        settings.add_session_config_entry(
            "session.record_ep_graph_assignment_info", record_partitions
        )
        for name, value in self._options["session"]["attributes"].items():
            if isinstance(value, str):
                value = getattr(type(getattr(settings, name)), value)
            setattr(settings, name, value)
        for key, text in self._options["session"]["entries"].items():
            settings.add_session_config_entry(key, text)
        for library in self._job["custom_ops"]:
            settings.register_custom_ops_library(library)
        return settings

    def _provider(self) -> str:
        """Return the provider's name as ONNX Runtime spells it. Raise Refusal if it has none."""
        if self._plugin_device is not None:
            return _WEBGPU
        asked = self._options["provider"]
        spellings = (asked.lower(), f"{asked.lower()}executionprovider")
        available: list[str] = self._onnxruntime.get_available_providers()
        for name in available:
            if name.lower() in spellings:
                return name
        raise Refusal(f"this ONNX Runtime has no provider {asked!r}, only {', '.join(available)}")


def _register_webgpu_plugin(onnxruntime: Any) -> Any:
    """Register WebGPU's plugin and return its first device, or None if WebGPU is built in."""
    if _WEBGPU in onnxruntime.get_available_providers():
        return None
    try:
        import onnxruntime_ep_webgpu as plugin
    except ImportError:
        raise Refusal(
            "WebGPU takes onnxruntime-webgpu, or the plugin onnxruntime-ep-webgpu"
        ) from None
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == plugin.get_ep_name():
            return device
    raise Refusal("WebGPU found no GPU, and the model would have run on the CPU")
