"""What the labels of XNNPACK's events say, and which nodes of a graph each can stand for."""

import functools
import re

#: The kernels that can run each kind of anchor.
ANCHORS = {
    "conv": {"conv"},
    "pointwise": {"conv", "dense"},
    "depthwise": {"depthwise", "conv"},
    "deconv": {"deconv"},
    "dense": {"dense"},
    "bmm": {"bmm", "dense"},
}
_KERNELS = {
    "depthwise": r"^Convolution.*(DWConv|VMulCAddC)",
    "conv": r"^Convolution",
    "deconv": r"^Deconvolution",
    "dense": r"^(Dynamic )?Fully Connected",
    "bmm": r"^Batch Matrix Multiply",
}
# For each family: the label of its events, and the names of its nodes in any framework.
_FAMILIES = {
    "add": (r"Add", r"add"),
    "subtract": (r"Subtract", r"sub"),
    "multiply": (r"Multiply|Square(?! Root)", r"mul|square|pow"),
    "divide": (r"Divide", r"div"),
    "squared difference": (r"Squared Difference", r"squared_difference"),
    "root": (r"(Reciprocal )?Square Root", r"r?sqrt"),
    "max pool": (r"(Arg)?Max Pooling", r"max_pool_?2d.*"),
    "mean": (r"Mean|Sum|(Global )?Average Pooling", r"mean|sum|(avg|average)_pool_?2d"),
    "softmax": (r"Softmax", r"softmax"),
    "sigmoid": (r"Sigmoid", r"sigmoid|logistic"),
    "tanh": (r"Tanh", r"tanh"),
    "hardswish": (r"HardSwish", r"hard_?swish"),
    "gelu": (r"(Approx)?GELU", r"gelu"),
    "leaky relu": (r"Leaky ?ReLU", r"leaky_relu"),
    "prelu": (r"PReLU", r"prelu"),
    "resize": (r"Resize Bilinear", r"upsample_bilinear2d|resize_bilinear"),
    "pad": (r"Constant Pad", r"constant_pad_nd|pad"),
    "clamp": (r"Clamp|Minimum|Maximum", r"relu6?|relu_n1_to_1|hardtanh|clamp|minimum|maximum"),
    "negate": (r"Negate", r"neg"),
    "sine": (r"Sine|Cosine", r"sin|cos"),
    **{name: (name, name) for name in ("exp", "log", "abs", "elu")},
    "slice": (r"Slice", r"(strided_)?slice"),
    "transpose": (r"Transpose", r"permute|transpose|t"),
    "convert": (r"Convert", r"(de)?quantize.*|choose_qparams.*"),
    "copy": (
        r"Copy(?! Sign)|Static (Reshape|Expand)|(Fuse|Split) Dims",
        r"view|reshape|(un)?squeeze|expand_dims|clone.*|cat|concatenation|split",
    ),
}
#: XNNPACK adds events of these families on its own, and folds their nodes into a neighbour.
GLUE = frozenset({"transpose", "convert", "copy"})


def plain_name(op: str) -> str:
    """An operator's name without namespace, case or variant suffix."""
    return op.rpartition("::")[2].lower().strip("_").removesuffix("_copy")


def conv_anchor(kernel_area: int, groups: int, channels_per_group: int) -> str:
    if groups > 1 and channels_per_group == 1:
        return "depthwise"
    return "pointwise" if kernel_area == 1 else "conv"


@functools.lru_cache(maxsize=4096)
def kernel_of(label: str) -> str | None:
    """For a convolution or a matrix product, its kind."""
    return next((kernel for kernel, text in _KERNELS.items() if re.search(text, label)), None)


@functools.lru_cache(maxsize=4096)
def family_of_event(label: str) -> str | None:
    fitting = (k for k, (text, _) in _FAMILIES.items() if re.match(rf"({text})\b", label, re.I))
    return next(fitting, None)


@functools.lru_cache(maxsize=4096)
def family_of_node(op: str) -> str | None:
    name = plain_name(op)
    return next((key for key, (_, text) in _FAMILIES.items() if re.fullmatch(text, name)), None)


@functools.lru_cache(maxsize=4096)
def short_kernel(label: str) -> str:
    """IGEMM (F32), from Convolution (NHWC, F32) IGEMM #3."""
    found = re.fullmatch(r"(.*?) \(N\w*,? ?(.*)\) ?(.*?) ?(#\d+)?", label)
    if not found:
        return re.sub(r" #\d+$", "", label)
    return (found[3] or found[1]) + f" ({found[2]})" * bool(found[2])
