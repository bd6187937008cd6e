"""Ops for TVM's kernel calls, which have generated names and nothing else to go by."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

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
_PREFIX = re.compile(r"^(tvmgen_default_|vm_mod_)")


def kernel_ops(calls: Iterable[tuple[str, Shapes]], back_ends: Sequence[str] = ()) -> Iterator[Op]:
    """An op for each call of one inference. Identical layers share a kernel: `#2` is its second."""
    names = "|".join(re.escape(name.replace("-", "_")) for name in (*back_ends, *BACK_ENDS))
    byoc = re.compile(rf"(?:^|_)({names})(?:_main)?_?\d*$")
    seen: Counter[str] = Counter()
    for name, shapes in calls:
        seen[name] += 1
        layer = _PREFIX.sub("", name) + (f"#{seen[name]}" if seen[name] > 1 else "")
        back_end = byoc.search(name)
        yield Op(
            id=f"{name}#{seen[name]}",
            kind=DELEGATE_CALL if back_end else OPERATOR_CALL,
            op=name,
            category=categorise(name),
            layer=layer,
            shapes=shapes,
            delegate=back_end[1] if back_end else None,
            hidden_because="a BYOC back end reports no times inside a call" if back_end else None,
        )
