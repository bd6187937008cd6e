"""LiteRT's C API, from the ai-edge-litert wheel."""

import ctypes
import importlib.util
from ctypes import byref, c_size_t, c_uint64, c_void_p

folder = importlib.util.find_spec("ai_edge_litert").submodule_search_locations[0]
litert, libc = ctypes.CDLL(f"{folder}/libLiteRt.so"), ctypes.CDLL(None)
libc.strdup.restype = c_void_p
CPU, CPU_OP, FIRST = 1, 2, c_size_t(0)


class Event(ctypes.Structure):
    _fields_ = (
        ("tag", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("start", c_uint64),
        ("us", c_uint64),
        ("memory", c_size_t * 6),
        ("node", c_uint64),
        ("subgraph", c_uint64),
        ("source", ctypes.c_int),
    )


def call(name, *arguments):
    assert getattr(litert, f"LiteRt{name}")(*arguments) == 0, name


def get(name, *arguments, kind=c_void_p):
    result = kind()
    call(name, *arguments, byref(result))
    return result


class Compiled:
    """A model with one input and one output. `options` holds a TOML text for each group."""

    def __init__(self, path, options, accelerators=CPU):
        self._environment = get("CreateEnvironment", 0, None)
        self._model = get("CreateModelFromFile", self._environment, path.encode())
        own = get("CreateOptions")
        call("SetOptionsHardwareAccelerators", own, accelerators)
        for key, toml in options.items():
            text = c_void_p(libc.strdup(toml.encode()))
            call("AddOpaqueOptions", own, get("CreateOpaqueOptions", key.encode(), text, libc.free))
        self.handle = get("CreateCompiledModel", self._environment, self._model, own)
        self._buffers = *self._buffer("Input"), *self._buffer("Output")

    def run(self):
        call("RunCompiledModel", self.handle, FIRST, *self._buffers)

    def _buffer(self, side):
        signature = get("GetModelSignature", self._model, FIRST)
        tensor_type = ctypes.create_string_buffer(256)
        call(
            "GetRankedTensorType",
            get(f"GetSignature{side}TensorByIndex", signature, FIRST),
            tensor_type,
        )
        needs = get(f"GetCompiledModel{side}BufferRequirements", self.handle, FIRST, FIRST)
        made = get(
            "CreateManagedTensorBufferFromRequirements", self._environment, tensor_type, needs
        )
        memory, size = c_void_p(), get("GetTensorBufferPackedSize", made, kind=c_size_t).value
        call("LockTensorBuffer", made, byref(memory), 1)
        ctypes.memset(memory, 0x3F, size)
        call("UnlockTensorBuffer", made)
        return c_size_t(1), byref(made)
