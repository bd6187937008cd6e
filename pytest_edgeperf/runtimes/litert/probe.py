"""A TFLite delegate that takes no node, and so gets to see and time all of them.

TFLite's Python interpreter has no profiler, but hands any delegate its context. The structures
below are the start of those in TFLite's C header common.h, which keeps their layout stable.
"""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p
from time import perf_counter_ns
from typing import Any, Callable, Iterator

from pytest_edgeperf.agent import Refusal

_Call = CFUNCTYPE(c_int, c_void_p, c_void_p)
_GetNode = CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, c_void_p)
_Init = CFUNCTYPE(c_void_p, c_void_p, c_void_p, ctypes.c_size_t)
_CUSTOM = 32
_CUSTOM_ALLOCATION = 6
_ALLOWS_DYNAMIC_TENSORS = 1
# The event types of an op inside a delegate.
_INNER_EVENTS = (4, 8)
_FOREIGN = (
    "this build of TFLite lays out its context in a way that the plugin does not know, "
    "so its ops cannot be timed: use a released ai-edge-litert or tflite-runtime"
)


def _pointers(names: str) -> list[tuple[str, Any]]:
    return [(name, c_void_p) for name in names.split()]


class _Context(ctypes.Structure):
    _fields_ = (
        ("tensor_count", ctypes.c_size_t),
        *_pointers("get_plan tensors impl resize report_error add_tensors get_node replace_nodes"),
        ("threads", c_int),
        *_pointers("get_external set_external"),
        ("allow_fp16", ctypes.c_bool),
        ("profiler", c_void_p),
    )


class _Tensor(ctypes.Structure):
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


class _Node(ctypes.Structure):
    _fields_ = (
        *_pointers("inputs outputs intermediates temporaries user_data builtin_data custom_data"),
        ("custom_size", c_int),
        ("delegate", c_void_p),
    )


class _Registration(ctypes.Structure):
    _fields_ = (
        *_pointers("init free prepare invoke profiling_string"),
        ("code", ctypes.c_int32),
        ("name", c_char_p),
        ("version", c_int),
        ("external", c_void_p),
    )


class _Delegate(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("prepare", _Call),
        *_pointers("copy_from copy_to free_buffer"),
        ("flags", c_int64),
        ("later_fields", c_void_p * 8),
    )


class Probe:
    """Goes first in the interpreter's list of delegates, and must outlive the interpreter."""

    def __init__(
        self, threads: int, kernels: dict[str, int], inner_events: bool, opaque_api: bool
    ) -> None:
        """Before `opaque_api` came, a registration ended ahead of its field `external`."""
        self._opaque_api = opaque_api
        #: (slot, start, end) for a node; (label, microseconds) for an op inside a delegate.
        self.events: list[tuple[Any, ...]] = []
        #: What each slot is.
        self.slots: list[dict[str, Any]] = []
        self._threads = threads
        self._kernels = kernels
        self._subgraphs: dict[int, tuple[Any, Any]] = {}
        self._callbacks: dict[int | None, Any] = {}
        self._profiler = self._make_profiler() if inner_events else None
        self._delegate = _Delegate(prepare=_Call(self._prepare), flags=_ALLOWS_DYNAMIC_TENSORS)
        self._foreign = False

    def _get_native_delegate_pointer(self) -> int:
        return ctypes.addressof(self._delegate)

    def check(self) -> None:
        if self._foreign or not self._subgraphs:
            raise Refusal(_FOREIGN)

    def delegated(self) -> list[int]:
        """The nodes of the first subgraph that a delegate took."""
        plan = (entry for subgraph, *entry in self._plan() if subgraph == 0)
        return sorted(index for _, node, _ in plan for index in _members(node) or ())

    def take_over(self, index: int, address: int) -> c_void_p:
        """The pointer to the data of a tensor, which is at `address` and is ours to move.

        The Python interpreter has no call for a custom allocation.
        """
        for context in map(_Context.from_address, self._subgraphs):
            if index < context.tensor_count:
                tensor = _Tensor.from_address(context.tensors + index * ctypes.sizeof(_Tensor))
                if tensor.data == address:
                    tensor.allocation_type = _CUSTOM_ALLOCATION
                    return c_void_p.from_buffer(tensor, _Tensor.data.offset)
        raise Refusal(_FOREIGN)

    def hook(self) -> None:
        """Wrap each node of the plan in a timer. A resize can replace the plan: call this again."""
        for subgraph, index, node, registration in self._plan():
            if registration.invoke in self._callbacks:
                continue
            # A kernel of the opaque API is not run through `invoke`.
            timed = bool(registration.invoke) and not (self._opaque_api and registration.external)
            if timed:
                registration.invoke = self._keep(self._timer(len(self.slots), registration.invoke))
            self.slots.append(
                {
                    "subgraph": subgraph,
                    "node": index,
                    "outputs": _ints(node.outputs),
                    "members": _members(node),
                    "name": (registration.name or b"").decode(errors="replace")
                    if node.delegate
                    else "",
                    "timed": timed,
                }
            )

    def _prepare(self, address: int, _: int) -> int:
        context = _Context.from_address(address)
        # A known value beyond all the pointers used here shows that they are where we think.
        if context.threads != self._threads or not 0 <= context.tensor_count < 2**24:
            self._foreign = True
            return 0
        # These two may only be looked up now, but go on working.
        self._subgraphs[address] = _Call(context.get_plan), _GetNode(context.get_node)
        if self._profiler:
            context.profiler = ctypes.addressof(self._profiler)
        for _, node, registration in self._nodes(address) if self._kernels else ():
            name = registration.name.decode() if registration.code == _CUSTOM else ""
            if name in self._kernels and not registration.prepare:
                _resolve(address, node, registration, self._kernels[name])
        return 0

    def _plan(self) -> Iterator[tuple[int, int, Any, Any]]:
        for subgraph, address in enumerate(self._subgraphs):
            for index, node, registration in self._nodes(address):
                yield subgraph, index, node, registration

    def _nodes(self, address: int) -> Iterator[tuple[int, Any, Any]]:
        get_plan, get_node = self._subgraphs[address]
        plan = c_void_p()
        get_plan(address, ctypes.addressof(plan))
        for index in _ints(plan.value or 0):
            node, registration = POINTER(_Node)(), POINTER(_Registration)()
            get_node(address, index, ctypes.addressof(node), ctypes.addressof(registration))
            yield index, node.contents, registration.contents

    def _timer(self, slot: int, original: int) -> Any:
        invoke, record = _Call(original), self.events.append

        def timed(context: int, node: int) -> int:
            start = perf_counter_ns()
            status: int = invoke(context, node)
            end = perf_counter_ns()
            record((slot, start, end))
            return status

        return _Call(timed)

    def _make_profiler(self) -> Any:
        """A tflite::Profiler: a pointer to a table of its virtual methods, destructors first."""

        def add_event(_: int, label: bytes, kind: int, us: int, *metadata: int) -> None:
            if kind in _INNER_EVENTS:
                self.events.append((label, us))

        def method(body: Callable[..., int | None], *types: Any) -> int | None:
            return self._keep(CFUNCTYPE(types[0], c_void_p, *types[1:])(body))

        ignore = method(lambda _: 0, c_uint32)
        add = method(add_event, None, c_char_p, c_int, c_uint64, c_int64, c_int64)
        # BeginEvent and the two EndEvents come before AddEvent, and AddEventWithData after it.
        self._methods = (c_void_p * 7)(*[ignore] * 5, add, ignore)
        return (c_void_p * 2)(ctypes.addressof(self._methods))

    def _keep(self, callback: Any) -> int | None:
        address = ctypes.cast(callback, c_void_p).value
        self._callbacks[address] = callback
        return address


def _ints(address: int) -> list[int]:
    """A TfLiteIntArray: its length, then its items."""
    return list((c_int * c_int.from_address(address).value).from_address(address + 4))


def _members(node: Any) -> list[int] | None:
    """The nodes that a partition replaced: the second pointer of its TfLiteDelegateParams."""
    return _ints((c_void_p * 2).from_address(node.builtin_data)[1] or 0) if node.delegate else None


def _resolve(context: int, node: Any, placeholder: Any, address: int) -> None:
    """Put a custom op's kernel where TFLite left a placeholder for it."""
    kernel = _Registration.from_address(address)
    for function in ("init", "free", "prepare", "invoke"):
        setattr(placeholder, function, getattr(kernel, function))
    if kernel.init:
        node.user_data = _Init(kernel.init)(context, node.custom_data, node.custom_size)
