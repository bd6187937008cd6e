"""Print each node's fastest time in us as LiteRT's own C profiler has it, with built-in kernels."""

import ctypes
import importlib.util
import json
import sys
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


def buffer(side):
    tensor = get(f"GetSignature{side}TensorByIndex", get("GetModelSignature", model, FIRST), FIRST)
    tensor_type = ctypes.create_string_buffer(256)
    call("GetRankedTensorType", tensor, tensor_type)
    needs = get(f"GetCompiledModel{side}BufferRequirements", compiled, FIRST, FIRST)
    made = get("CreateManagedTensorBufferFromRequirements", environment, tensor_type, needs)
    memory, size = c_void_p(), get("GetTensorBufferPackedSize", made, kind=c_size_t).value
    call("LockTensorBuffer", made, byref(memory), 1)
    ctypes.memset(memory, 0x3F, size)
    call("UnlockTensorBuffer", made)
    return c_size_t(1), byref(made)


environment = get("CreateEnvironment", 0, None)
model = get("CreateModelFromFile", environment, sys.argv[1].encode())
options = get("CreateOptions")
call("SetOptionsHardwareAccelerators", options, CPU)
for key, toml in {
    b"runtime_options_string": b"enable_profiling = true\n",
    b"cpu_options": b'num_threads = 1\nkernel_mode = "builtin"\n',
}.items():
    opaque = get("CreateOpaqueOptions", key, c_void_p(libc.strdup(toml)), libc.free)
    call("AddOpaqueOptions", options, opaque)
compiled = get("CreateCompiledModel", environment, model, options)
profiler, buffers = get("CompiledModelGetProfiler", compiled), (*buffer("Input"), *buffer("Output"))
fastest = {}
for _ in range(200):
    call("StartProfiler", profiler)
    call("RunCompiledModel", compiled, FIRST, *buffers)
    call("StopProfiler", profiler)
    events = (Event * get("GetNumProfilerEvents", profiler, kind=ctypes.c_int).value)()
    call("GetProfilerEvents", profiler, len(events), events)
    for event in (event for event in events if event.type == CPU_OP):
        key = event.node, event.tag.decode()
        fastest[key] = min(event.us, fastest.get(key, event.us))
print(json.dumps([[tag, us] for (_, tag), us in sorted(fastest.items())]))
