"""Ops for TVM's kernel calls, which have generated names and nothing else to go by."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_edgeperf.extend import DELEGATE_CALL, OPERATOR_CALL, Op, Shapes, categorise

#: Nothing marks a call into a BYOC back end but that back end's name at the end of its own.
BACK_ENDS = (
    "arm_compute_lib",
    "bnns",
    "clml",
    "cmsis_nn",
    "coreml",
    "cublas",
    "cudnn",
    "cutlass",
    "dnnl",
    "ethos_n",
    "ethos_u",
    "hipblas",
    "mrvl",
    "nnapi",
    "openclml",
    "tensorrt",
    "tidl",
    "vitis_ai",
    "vsi_npu",
)
_MODULE_PREFIX = re.compile(r"^(tvmgen_default_|vm_mod_)")


def as_in_kernel_names(back_end: str) -> str:
    """Return a back end's name as its kernels have it: cmsis_nn for cmsis-nn."""
    return back_end.replace("-", "_")


def kernel_ops(calls: Iterable[tuple[str, Shapes]], back_end: str | None = None) -> Iterator[Op]:
    """Yield an op for each call of one inference, given its kernel's name and its shapes.

    Identical layers share a kernel, so the layer of its second call ends in `#2`. `back_end` is
    one to look for beside the known ones.
    """
    back_end_call = _back_end_pattern(back_end)
    call_counts: Counter[str] = Counter()
    for kernel, shapes in calls:
        call_counts[kernel] += 1
        layer = _MODULE_PREFIX.sub("", kernel)
        if call_counts[kernel] > 1:
            layer += f"#{call_counts[kernel]}"
        op = Op(
            id=f"{kernel}#{call_counts[kernel]}",
            kind=OPERATOR_CALL,
            op=kernel,
            category=categorise(kernel),
            layer=layer,
            shapes=shapes,
        )
        match = back_end_call.search(kernel)
        if match:
            op = replace(
                op,
                kind=DELEGATE_CALL,
                delegate=match["back_end"],
                hidden_because="a BYOC back end reports no times inside a call",
            )
        yield op


def _back_end_pattern(back_end: str | None) -> re.Pattern[str]:
    """Return a pattern for names like fused_conv2d_dnnl, tensorrt_0 and tvmgen_cmsis_nn_main_0."""
    names = list(BACK_ENDS)
    if back_end is not None:
        names.insert(0, as_in_kernel_names(back_end))
    any_name = "|".join(re.escape(name) for name in names)
    return re.compile(rf"(?:^|_)(?P<back_end>{any_name})(?:_main)?_?\d*$")
