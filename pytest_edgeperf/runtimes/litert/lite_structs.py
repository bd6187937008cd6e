"""The start of each structure in TFLite's C header common.h, which keeps their layout stable."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_void_p
from typing import Any

#: A function of a context and one more pointer that returns a status, such as a kernel's `invoke`.
ContextFunction = CFUNCTYPE(c_int, c_void_p, c_void_p)
#: GetNodeAndRegistration(context, index, &node, &registration)
GetNodeFunction = CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, c_void_p)
#: A kernel's init(context, options, size of the options)
InitFunction = CFUNCTYPE(c_void_p, c_void_p, c_void_p, ctypes.c_size_t)

STATUS_OK = 0
#: The operator code of a custom op.
CUSTOM_OP_CODE = 32
#: The allocation type of a tensor whose memory is not the interpreter's.
CUSTOM_ALLOCATION = 6
#: A flag of a delegate.
ALLOWS_DYNAMIC_TENSORS = 1


def _pointers(names: str) -> list[tuple[str, Any]]:
    """Return a pointer field for each word of `names`."""
    return [(name, c_void_p) for name in names.split()]


class Context(ctypes.Structure):
    """TfLiteContext, of which each subgraph has one."""

    _fields_ = (
        ("tensor_count", ctypes.c_size_t),
        *_pointers("get_plan tensors impl resize report_error add_tensors get_node replace_nodes"),
        ("threads", c_int),
        *_pointers("get_external set_external"),
        ("allow_fp16", ctypes.c_bool),
        ("profiler", c_void_p),
    )


class Tensor(ctypes.Structure):
    """TfLiteTensor, whole, as a context holds an array of them."""

    _fields_ = (
        ("type", c_int),
        *_pointers("data dims"),
        ("scale", ctypes.c_float),
        ("zero_point", c_int),
        ("allocation_type", c_int),
        *_pointers("bytes allocation name delegate"),
        ("buffer_handle", c_int),
        ("flags", ctypes.c_bool * 2),
        ("quantization", c_int),
        *_pointers("quantization_parameters sparsity dims_signature"),
    )


class Node(ctypes.Structure):
    """TfLiteNode."""

    _fields_ = (
        *_pointers("inputs outputs intermediates temporaries user_data builtin_data custom_data"),
        ("custom_size", c_int),
        ("delegate", c_void_p),
    )


class Registration(ctypes.Structure):
    """TfLiteRegistration: a node's kernel. Before the opaque API, it ended ahead of `external`."""

    _fields_ = (
        *_pointers("init free prepare invoke profiling_string"),
        ("code", ctypes.c_int32),
        ("name", c_char_p),
        ("version", c_int),
        ("external", c_void_p),
    )


class Delegate(ctypes.Structure):
    """TfLiteDelegate, with room for the fields that later releases add."""

    _fields_ = (
        ("data", c_void_p),
        ("prepare", ContextFunction),
        *_pointers("copy_from copy_to free_buffer"),
        ("flags", c_int64),
        ("later_fields", c_void_p * 8),
    )


class DelegateParams(ctypes.Structure):
    """TfLiteDelegateParams, which is the `builtin_data` of a partition's node."""

    _fields_ = _pointers("delegate nodes_to_replace")


def read_int_array(address: int) -> list[int]:
    """Return the items of a TfLiteIntArray, which follow its length."""
    length = c_int.from_address(address).value
    return list((c_int * length).from_address(address + ctypes.sizeof(c_int)))
