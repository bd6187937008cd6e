"""One set of categories for every runtime's operator names."""

import functools
import re

CATEGORIES = ("conv", "matmul", "pool", "norm", "elementwise", "layout", "bookkeeping", "other")

# Whole words or runs of words, tried in this order: a fused conv + add + relu is a conv.
_WORDS = {
    "bookkeeping": "sym_size sym_numel executorch_prim et_view getitem alloc shape_func",
    "conv": "conv convolution deconvolution",
    "matmul": "linear addmm mm bmm baddbmm matmul mat_mul gemm dense fully_connected einsum "
    "matrix_multiply",
    "pool": "pool pooling avgpool maxpool mean",
    "norm": "norm normalization normalize lrn",
    "layout": "transpose permute reshape view squeeze unsqueeze expand flatten cat concat "
    "concatenate concatenation split slice select pad reorder clone dim_order pack unpack tile "
    "aten_copy alias depth_to_space space_to_depth pixel_shuffle",
    "elementwise": "add sub subtract mul multiply div divide relu prelu gelu elu silu sigmoid "
    "logistic tanh hardtanh hardswish hard_swish hardsigmoid clamp clip exp log sqrt rsqrt pow "
    "abs neg sin cos erf floor ceil round minimum maximum square where gt ge lt le eq ne less "
    "greater equal logical quantize dequantize convert cast to_copy elementwise",
}
# Each is searched for in a name like "_aten_max_pool_d_", which has "_" around every word.
_PATTERNS = {
    category: re.compile(f"_({'|'.join(words.split())})_") for category, words in _WORDS.items()
}
# A run of capitals, or a word in lower or title case: "LRN", "Max" and "Pool" in "LRNMaxPool2".
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@functools.lru_cache(maxsize=4096)
def categorise(op: str) -> str:
    """Return the category of an operator, which is "other" if its name has no known word.

    Args:
        op: The operator's name in snake, camel or title case.
    """
    words = "_".join(_WORD.findall(op)).lower()
    # QuantizeLinear and DequantizeLinear are not linear layers.
    name = f"_{words}_".replace("quantize_linear", "quantize")
    for category, pattern in _PATTERNS.items():
        if pattern.search(name):
            return category
    return "other"
