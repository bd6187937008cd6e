"""A TFLite delegate that takes no node, and so gets to see and time all of them.

TFLite's Python interpreter has no profiler, but hands any delegate the context of each subgraph.
"""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p
from time import perf_counter_ns
from typing import Any, Iterator, NamedTuple

from pytest_edgeperf.agent import Refusal

from .lite_messages import Slot
from .lite_structs import (
    ALLOWS_DYNAMIC_TENSORS,
    CUSTOM_ALLOCATION,
    CUSTOM_OP_CODE,
    STATUS_OK,
    Context,
    ContextFunction,
    Delegate,
    DelegateParams,
    GetNodeFunction,
    InitFunction,
    Node,
    Registration,
    Tensor,
    read_int_array,
)

#: TFLite's DELEGATE_OPERATOR_INVOKE_EVENT and DELEGATE_PROFILED_OPERATOR_INVOKE_EVENT.
_INNER_EVENT_TYPES = (4, 8)
#: A count of tensors that no model has.
_TOO_MANY_TENSORS = 2**24
_UNKNOWN_LAYOUT = (
    "this build of TFLite lays out its context in a way that the plugin does not know, "
    "so its ops cannot be timed: use a released ai-edge-litert or tflite-runtime"
)
#: Profiler::AddEvent(this, label, type, microseconds, two numbers of metadata)
_AddEventMethod = CFUNCTYPE(None, c_void_p, c_char_p, c_int, c_uint64, c_int64, c_int64)
#: A method of the profiler that ignores its arguments.
_IgnoredMethod = CFUNCTYPE(c_uint32, c_void_p)


class _PlannedNode(NamedTuple):
    """A node of an execution plan. Its structures are the interpreter's, not copies."""

    node_index: int
    node: Node
    registration: Registration


class _Subgraph:
    """A subgraph of the interpreter, reached through its context."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.context = Context.from_address(address)
        # These two may only be looked up while a delegate is prepared, but go on working.
        self._get_plan = ContextFunction(self.context.get_plan)
        self._get_node = GetNodeFunction(self.context.get_node)

    def planned_nodes(self) -> Iterator[_PlannedNode]:
        """Yield the nodes of the current execution plan."""
        plan = c_void_p()
        self._get_plan(self.address, ctypes.addressof(plan))
        for index in read_int_array(plan.value or 0):
            node = POINTER(Node)()
            registration = POINTER(Registration)()
            self._get_node(
                self.address, index, ctypes.addressof(node), ctypes.addressof(registration)
            )
            yield _PlannedNode(index, node.contents, registration.contents)


class Probe:
    """The delegate. It goes first in the interpreter's list, and must outlive the interpreter."""

    def __init__(
        self, threads: int, kernels: dict[str, int], inner_events: bool, has_opaque_api: bool
    ) -> None:
        """Make a probe for one interpreter.

        Args:
            threads: The interpreter's number of threads.
            kernels: By a custom op's name, the address of the registration to run it with.
            inner_events: Whether to record the ops that delegates report from inside themselves.
            has_opaque_api: Whether this release's registrations have the field `external`.
        """
        #: In the forms that ProbeTrace describes, but with each label as bytes.
        self.events: list[tuple[Any, ...]] = []
        #: The nodes that the events refer to.
        self.slots: list[Slot] = []
        self._threads = threads
        self._kernels = kernels
        self._has_opaque_api = has_opaque_api
        self._layout_is_unknown = False
        #: By the address of its context, each subgraph that the interpreter has shown.
        self._subgraphs: dict[int, _Subgraph] = {}
        #: By its address, each callback that TFLite may call, which must not be freed.
        self._callbacks: dict[int | None, Any] = {}
        self._profiler = self._make_profiler() if inner_events else None
        self._delegate = Delegate(
            prepare=ContextFunction(self._prepare), flags=ALLOWS_DYNAMIC_TENSORS
        )

    def _get_native_delegate_pointer(self) -> int:
        """Return the address of the TfLiteDelegate. The interpreter calls this by name."""
        return ctypes.addressof(self._delegate)

    def check(self) -> None:
        """Raise Refusal unless the interpreter has shown contexts of a known layout."""
        if self._layout_is_unknown or not self._subgraphs:
            raise Refusal(_UNKNOWN_LAYOUT)

    def delegated_nodes(self) -> list[int]:
        """Return the nodes of the first subgraph that a delegate took, in order."""
        first_subgraph = next(iter(self._subgraphs.values()))
        delegated: list[int] = []
        for planned in first_subgraph.planned_nodes():
            delegated.extend(_replaced_nodes(planned.node) or ())
        return sorted(delegated)

    def make_custom_allocation(self, index: int, address: int) -> c_void_p:
        """Make the caller the owner of a tensor's memory, which Python's interpreter cannot do.

        The tensor has this `index` in its subgraph, and its data at `address`. This returns its
        data pointer, for the caller to set.
        """
        for subgraph in self._subgraphs.values():
            context = subgraph.context
            if index >= context.tensor_count:
                continue
            tensor = Tensor.from_address(context.tensors + index * ctypes.sizeof(Tensor))
            if tensor.data == address:
                tensor.allocation_type = CUSTOM_ALLOCATION
                return c_void_p.from_buffer(tensor, Tensor.data.offset)
        raise Refusal(_UNKNOWN_LAYOUT)

    def install_timers(self) -> None:
        """Wrap each node of the plan in a timer. A resize can replace the plan: call this again."""
        for subgraph_number, subgraph in enumerate(self._subgraphs.values()):
            for planned in subgraph.planned_nodes():
                has_timer = planned.registration.invoke in self._callbacks
                if not has_timer:
                    self._add_slot(subgraph_number, planned)

    def _add_slot(self, subgraph_number: int, planned: _PlannedNode) -> None:
        """Describe a node in a new slot, and time it if that is possible."""
        node = planned.node
        registration = planned.registration
        # A kernel of the opaque API is not run through `invoke`.
        is_opaque = self._has_opaque_api and bool(registration.external)
        timed = bool(registration.invoke) and not is_opaque
        if timed:
            timer = self._make_timer(len(self.slots), registration.invoke)
            registration.invoke = self._keep_alive(timer)
        delegate_name = ""
        if node.delegate and registration.name:
            delegate_name = registration.name.decode(errors="replace")
        slot = Slot(
            subgraph=subgraph_number,
            node=planned.node_index,
            outputs=read_int_array(node.outputs),
            members=_replaced_nodes(node),
            name=delegate_name,
            timed=timed,
        )
        self.slots.append(slot)

    def _prepare(self, context_address: int, _delegate: int) -> int:
        """Take note of a subgraph. TFLite calls this to let a delegate choose its nodes."""
        context = Context.from_address(context_address)
        # `threads` lies after the pointers that are used here. If it matches, they are in place.
        if context.threads != self._threads or context.tensor_count >= _TOO_MANY_TENSORS:
            self._layout_is_unknown = True
            return STATUS_OK
        subgraph = _Subgraph(context_address)
        self._subgraphs[context_address] = subgraph
        if self._profiler:
            context.profiler = ctypes.addressof(self._profiler)
        if self._kernels:
            self._install_custom_kernels(subgraph)
        return STATUS_OK

    def _install_custom_kernels(self, subgraph: _Subgraph) -> None:
        """Put each custom op's kernel where TFLite left a placeholder for it."""
        for _, node, placeholder in subgraph.planned_nodes():
            if placeholder.code != CUSTOM_OP_CODE or placeholder.prepare:
                continue
            name = placeholder.name.decode()
            if name not in self._kernels:
                continue
            kernel = Registration.from_address(self._kernels[name])
            placeholder.init = kernel.init
            placeholder.free = kernel.free
            placeholder.prepare = kernel.prepare
            placeholder.invoke = kernel.invoke
            if kernel.init:
                init = InitFunction(kernel.init)
                node.user_data = init(subgraph.address, node.custom_data, node.custom_size)

    def _make_timer(self, slot_index: int, invoke_address: int) -> Any:
        """Return a C function that calls a kernel's `invoke` and records how long it took."""
        invoke = ContextFunction(invoke_address)
        record = self.events.append

        def invoke_timed(context: int, node: int) -> int:
            start = perf_counter_ns()
            status: int = invoke(context, node)
            end = perf_counter_ns()
            record((slot_index, start, end))
            return status

        return ContextFunction(invoke_timed)

    def _make_profiler(self) -> Any:
        """Return a tflite::Profiler, which starts with a pointer to its virtual methods."""

        def add_event(_this: int, label: bytes, event_type: int, us: int, *_metadata: int) -> None:
            if event_type in _INNER_EVENT_TYPES:
                self.events.append((label, us))

        ignore = self._keep_alive(_IgnoredMethod(lambda _this: 0))
        methods = (
            ignore,  # The two destructors
            ignore,
            ignore,  # BeginEvent
            ignore,  # The two forms of EndEvent
            ignore,
            self._keep_alive(_AddEventMethod(add_event)),
            ignore,  # AddEventWithData
        )
        self._virtual_methods = (c_void_p * len(methods))(*methods)
        # The object starts with the address of its methods. The second word is room to spare.
        return (c_void_p * 2)(ctypes.addressof(self._virtual_methods))

    def _keep_alive(self, callback: Any) -> int | None:
        """Hold a callback for as long as the probe lives, and return its address."""
        address = ctypes.cast(callback, c_void_p).value
        self._callbacks[address] = callback
        return address


def _replaced_nodes(node: Node) -> list[int] | None:
    """Return the nodes that a partition replaced, or None if `node` is no partition."""
    if not node.delegate:
        return None
    return read_int_array(DelegateParams.from_address(node.builtin_data).nodes_to_replace or 0)
