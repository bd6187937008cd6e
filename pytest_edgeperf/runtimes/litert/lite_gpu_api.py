"""A model compiled for the GPU, through the C API of ai-edge-litert: Python's has no profiler."""

from __future__ import annotations

import ctypes
import glob
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_edgeperf.agent import Job, Refusal

from .lite_messages import GpuEvent, GpuOptions

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

# The bits of LiteRtHwAcceleratorSet
_CPU = 1
_GPU = 2
# The modes of LiteRtLockTensorBuffer
_LOCK_TO_READ = 0
_LOCK_TO_WRITE = 1
# The profiler's event types for a node of the plan, and for a kernel inside a delegate
_NODE_EVENT = 2
_KERNEL_EVENT = 8
#: More bytes than a LiteRtRankedTensorType takes. It is only passed on, never read.
_TENSOR_TYPE_ROOM = 256


class LiteRtError(Exception):
    """A call of the C API failed. LiteRT's log says why."""


class _ProfiledEvent(ctypes.Structure):
    """An event as LiteRtGetProfilerEvents writes it."""

    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start", c_uint64),
        ("us", c_uint64),
        ("memory", c_size_t * 6),
        ("index", c_uint64),
        ("subgraph", c_uint64),
        ("source", c_int),
    )


class Api:
    """LiteRT's C library. Functions are named here without their prefix LiteRt."""

    def __init__(self, package_folder: str) -> None:
        folder = glob.escape(package_folder)
        # LiteRT opens these by their bare names, which finds them only once they are loaded.
        for path in glob.glob(f"{folder}/libLiteRt*Accelerator.*"):
            ctypes.CDLL(path)
        self._library = ctypes.CDLL(glob.glob(f"{folder}/libLiteRt.*")[0])

    def call(self, name: str, *arguments: object) -> None:
        """Call a function, and raise LiteRtError if it fails."""
        status = getattr(self._library, f"LiteRt{name}")(*arguments)
        if status:
            raise LiteRtError(
                f"{name} gave status {status}. The board may have no GPU that it can use."
            )

    def get(self, name: str, *arguments: object, result_type: Any = c_void_p) -> Any:
        """Call a function that gives its result through one last argument, and return that."""
        result = result_type()
        self.call(name, *arguments, byref(result))
        return result

    def destroy(self, type_name: str, handle: c_void_p) -> None:
        getattr(self._library, f"LiteRtDestroy{type_name}")(handle)


class CompiledModel:
    """A job's model, compiled for the GPU, with a buffer for each input and output."""

    def __init__(self, api: Api, job: Job, profiled: bool, xnnpack: bool = True) -> None:
        """Compile the model. `xnnpack` says whether XNNPACK may take what the GPU leaves."""
        self._api = api
        #: Each object to destroy, with the name of its type, oldest first.
        self._owned: list[tuple[str, c_void_p]] = []
        self._options: GpuOptions = job["options"]
        self._signature_index = c_size_t(self._options["signature_index"])

        self._environment = self._own("Environment", api.get("CreateEnvironment", 0, None))
        compile_options = self._make_compile_options(job["threads"], profiled, xnnpack)
        path = os.fsencode(job["model"])
        model = self._own("Model", api.get("CreateModelFromFile", self._environment, path))
        compiled = api.get("CreateCompiledModel", self._environment, model, compile_options)
        self._handle = self._own("CompiledModel", compiled)

        self._signature = api.get("GetModelSignature", model, self._signature_index)
        self._input_buffers = self._make_buffers("Input")
        self._output_buffers = self._make_buffers("Output")
        self._run_arguments = (
            *_count_and_array(self._input_buffers),
            *_count_and_array(self._output_buffers),
        )
        self._profiler = api.get("CompiledModelGetProfiler", self._handle) if profiled else None

    def __del__(self) -> None:
        for type_name, handle in reversed(self._owned):
            self._api.destroy(type_name, handle)

    def write_inputs(self, arrays: list[Array]) -> None:
        """Copy the inputs to their buffers."""
        for spec, array in zip(self._options["inputs"], arrays):
            if list(array.shape) != spec["stored_shape"]:
                raise Refusal(
                    f"on the GPU, input {spec['name']!r} must keep the shape {spec['stored_shape']}"
                )
            contiguous = np.ascontiguousarray(array)
            buffer = self._input_buffers[spec["tensor"]]
            address = self._lock(buffer, contiguous.nbytes, _LOCK_TO_WRITE)
            ctypes.memmove(address, contiguous.ctypes.data, contiguous.nbytes)
            self._api.call("UnlockTensorBuffer", buffer)

    def read_outputs(self) -> list[Array]:
        """Wait for the work that a run has only queued, and return copies of the outputs."""
        arrays = []
        for result in self._options["results"]:
            array = np.empty(result["stored_shape"], result["dtype"])
            buffer = self._output_buffers[result["tensor"]]
            address = self._lock(buffer, array.nbytes, _LOCK_TO_READ)
            ctypes.memmove(array.ctypes.data, address, array.nbytes)
            self._api.call("UnlockTensorBuffer", buffer)
            arrays.append(array)
        return arrays

    def run(self) -> list[Array]:
        """Run one inference, and return its outputs."""
        self._api.call(
            "RunCompiledModel", self._handle, self._signature_index, *self._run_arguments
        )
        return self.read_outputs()

    def run_profiled(self) -> list[GpuEvent]:
        """Run one inference, and return the events of its nodes and kernels."""
        api = self._api
        api.call("StartProfiler", self._profiler)
        self.run()
        api.call("StopProfiler", self._profiler)
        count = api.get("GetNumProfilerEvents", self._profiler, result_type=c_int).value
        records = (_ProfiledEvent * count)()
        api.call("GetProfilerEvents", self._profiler, count, records)
        events = []
        for record in records:
            if record.type in (_NODE_EVENT, _KERNEL_EVENT):
                event = GpuEvent(
                    is_node=record.type == _NODE_EVENT,
                    number=record.index,
                    microseconds=record.us,
                    tag=record.tag.decode(errors="replace"),
                )
                events.append(event)
        return events

    def _own(self, type_name: str, handle: c_void_p) -> c_void_p:
        """Have an object destroyed with this model, and return it."""
        self._owned.append((type_name, handle))
        return handle

    def _make_compile_options(self, threads: int, profiled: bool, xnnpack: bool) -> c_void_p:
        options = self._own("Options", self._api.get("CreateOptions"))
        self._api.call("SetOptionsHardwareAccelerators", options, _CPU | _GPU)
        cpu_toml = f"num_threads = {threads}\n"
        if not xnnpack:
            cpu_toml += 'kernel_mode = "builtin"\n'
        self._add_option_group(options, b"cpu_options", cpu_toml)
        if profiled:
            self._add_option_group(options, b"runtime_options_string", "enable_profiling = true\n")
        return options

    def _add_option_group(self, options: c_void_p, key: bytes, toml: str) -> None:
        # LiteRT keeps the text, and frees it with the function that it is given.
        libc = ctypes.CDLL(None)
        libc.strdup.restype = c_void_p
        text = c_void_p(libc.strdup(toml.encode()))
        group = self._api.get("CreateOpaqueOptions", key, text, libc.free)
        self._api.call("AddOpaqueOptions", options, group)

    def _make_buffers(self, side: str) -> dict[str, c_void_p]:
        """Return a buffer for each tensor of the side "Input" or "Output", by the tensor's name."""
        api = self._api
        count = api.get(f"GetNumSignature{side}s", self._signature, result_type=c_size_t).value
        buffers = {}
        for position in range(count):
            index = c_size_t(position)
            tensor = api.get(f"GetSignature{side}TensorByIndex", self._signature, index)
            tensor_type = ctypes.create_string_buffer(_TENSOR_TYPE_ROOM)
            api.call("GetRankedTensorType", tensor, tensor_type)
            requirements = api.get(
                f"GetCompiledModel{side}BufferRequirements",
                self._handle,
                self._signature_index,
                index,
            )
            buffer = api.get(
                "CreateManagedTensorBufferFromRequirements",
                self._environment,
                tensor_type,
                requirements,
            )
            name = api.get("GetTensorName", tensor, result_type=c_char_p).value
            buffers[name.decode(errors="replace")] = self._own("TensorBuffer", buffer)
        return buffers

    def _lock(self, buffer: c_void_p, size: int, mode: int) -> int:
        """Lock a buffer that should hold `size` bytes, and return the address of its memory."""
        if self._api.get("GetTensorBufferPackedSize", buffer, result_type=c_size_t).value != size:
            raise Refusal("the GPU gave a tensor another size than the model states")
        memory = c_void_p()
        self._api.call("LockTensorBuffer", buffer, byref(memory), mode)
        return memory.value or 0


def _count_and_array(buffers: dict[str, c_void_p]) -> tuple[c_size_t, Any]:
    """Return the two arguments by which the C API takes a list of buffers."""
    return c_size_t(len(buffers)), (c_void_p * len(buffers))(*buffers.values())
