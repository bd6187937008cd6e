"""What the labels of XNNPACK's events say, and which nodes of a graph each can stand for.

An anchor is a convolution or a matrix product. Other events and nodes belong to a family, such as
"add" or "max pool".
"""

import functools
import re
from typing import NamedTuple


class _Family(NamedTuple):
    """The patterns by which the members of a family are known."""

    #: Matches the start of an event's label, in any case.
    label: str
    #: Matches the whole plain name of a node, in any framework.
    node: str


#: An anchor is a node with weights, by which events are lined up with the graph. These are the
#: kernels that can run each kind.
KERNELS_BY_ANCHOR = {
    "conv": {"conv"},
    "pointwise": {"conv", "dense"},
    "depthwise": {"depthwise", "conv"},
    "deconv": {"deconv"},
    "dense": {"dense"},
    "bmm": {"bmm", "dense"},
}
#: XNNPACK adds events of these families by itself, and folds their nodes into a neighbour.
GLUE = frozenset({"transpose", "convert", "copy"})

# In both tables, the first pattern that matches decides.
_KERNEL_LABELS = {
    "depthwise": r"^Convolution.*(DWConv|VMulCAddC)",
    "conv": r"^Convolution",
    "deconv": r"^Deconvolution",
    "dense": r"^(Dynamic )?Fully Connected",
    "bmm": r"^Batch Matrix Multiply",
}
_FAMILIES = {
    "add": _Family(r"Add", r"add"),
    "subtract": _Family(r"Subtract", r"sub"),
    "multiply": _Family(r"Multiply|Square(?! Root)", r"mul|square|pow"),
    "divide": _Family(r"Divide", r"div"),
    "squared difference": _Family(r"Squared Difference", r"squared_difference"),
    "root": _Family(r"(Reciprocal )?Square Root", r"r?sqrt"),
    "max pool": _Family(r"(Arg)?Max Pooling", r"max_pool_?2d.*"),
    "mean": _Family(r"Mean|Sum|(Global )?Average Pooling", r"mean|sum|(avg|average)_pool_?2d"),
    "softmax": _Family(r"Softmax", r"softmax"),
    "sigmoid": _Family(r"Sigmoid", r"sigmoid|logistic"),
    "tanh": _Family(r"Tanh", r"tanh"),
    "hardswish": _Family(r"HardSwish", r"hard_?swish"),
    "gelu": _Family(r"(Approx)?GELU", r"gelu"),
    "leaky relu": _Family(r"Leaky ?ReLU", r"leaky_relu"),
    "prelu": _Family(r"PReLU", r"prelu"),
    "resize": _Family(r"Resize Bilinear", r"upsample_bilinear2d|resize_bilinear"),
    "pad": _Family(r"Constant Pad", r"constant_pad_nd|pad"),
    "clamp": _Family(
        r"Clamp|Minimum|Maximum", r"relu6?|relu_n1_to_1|hardtanh|clamp|minimum|maximum"
    ),
    "negate": _Family(r"Negate", r"neg"),
    "sine": _Family(r"Sine|Cosine", r"sin|cos"),
    "exp": _Family(r"Exp", r"exp"),
    "log": _Family(r"Log", r"log"),
    "abs": _Family(r"Abs", r"abs"),
    "elu": _Family(r"ELU", r"elu"),
    "slice": _Family(r"Slice", r"(strided_)?slice"),
    "transpose": _Family(r"Transpose", r"permute|transpose|t"),
    "convert": _Family(r"Convert", r"(de)?quantize.*|choose_qparams.*"),
    "copy": _Family(
        r"Copy(?! Sign)|Static (Reshape|Expand)|(Fuse|Split) Dims",
        r"view|reshape|(un)?squeeze|expand_dims|clone.*|cat|concatenation|split",
    ),
}
# Convolution (NHWC, F32) IGEMM #3
_LABEL = re.compile(r"(?P<operator>.*?) \(N\w*,? ?(?P<types>.*)\) ?(?P<microkernel>.*?) ?(#\d+)?")


def plain_name(op: str) -> str:
    """Return an operator's name without namespace, case or variant: view for aten::view_copy."""
    name = op.rpartition("::")[2]
    return name.lower().strip("_").removesuffix("_copy")


def conv_anchor(kernel_area: int, groups: int, channels_per_group: int) -> str:
    """Return the kind of anchor that a convolution is."""
    if groups > 1 and channels_per_group == 1:
        return "depthwise"
    if kernel_area == 1:
        return "pointwise"
    return "conv"


@functools.lru_cache(maxsize=4096)
def kernel_of(label: str) -> str | None:
    """Return the kind of convolution or matrix product that an event ran, or None for another."""
    for kernel, pattern in _KERNEL_LABELS.items():
        if re.search(pattern, label):
            return kernel
    return None


@functools.lru_cache(maxsize=4096)
def family_of_event(label: str) -> str | None:
    """Return the family of the event with this label, if it has one."""
    for name, family in _FAMILIES.items():
        if re.match(rf"({family.label})\b", label, re.IGNORECASE):
            return name
    return None


@functools.lru_cache(maxsize=4096)
def family_of_node(op: str) -> str | None:
    """Return the family of a node with this operator, if it has one."""
    operator = plain_name(op)
    for name, family in _FAMILIES.items():
        if re.fullmatch(family.node, operator):
            return name
    return None


@functools.lru_cache(maxsize=4096)
def short_label(label: str) -> str:
    """Return a label's short form: "IGEMM (F32)" for "Convolution (NHWC, F32) IGEMM #3"."""
    match = _LABEL.fullmatch(label)
    if not match:
        return re.sub(r" #\d+$", "", label)
    name = match["microkernel"] or match["operator"]
    if match["types"]:
        return f"{name} ({match['types']})"
    return name
