import pytest

from pytest_edgeperf.profile.category import categorise

NAMES = {
    "conv": ["aten::convolution", "DEPTHWISE_CONV_2D", "FusedConv", "fused_conv2d1_add_relu"],
    "matmul": [
        "aten::addmm",
        "FULLY_CONNECTED",
        "Gemm",
        "MatMul",
        "Fully Connected (NC, F32) GEMM",
    ],
    "pool": ["aten::max_pool2d_with_indices", "GlobalAveragePool", "MEAN"],
    "norm": ["aten::native_group_norm", "LOCAL_RESPONSE_NORMALIZATION", "LayerNormalization"],
    "elementwise": ["aten::add", "HARD_SWISH", "Relu", "QuantizeLinear", "DequantizeLinear"],
    "layout": ["aten::permute_copy", "Transpose (ND, X32) #1", "ReorderOutput", "CONCATENATION"],
    "bookkeeping": ["aten::sym_size", "executorch_prim::mul"],
    "other": ["aten::cumsum", "aten::embedding", "NonMaxSuppression", "WHILE"],
}


@pytest.mark.parametrize(("category", "names"), NAMES.items())
def test_every_runtimes_names_fall_into_the_same_categories(category, names):
    assert {name: categorise(name) for name in names} == dict.fromkeys(names, category)
