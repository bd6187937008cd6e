import pytest

from pytest_edgeperf.reports.blocks import kind_of


@pytest.mark.parametrize(
    ("layer", "kind"),
    [
        ("/lm_head/MatMulNBits", "lm_head"),
        ("/model/layers.14/mlp/up_proj/MatMul_Q4", "model.layers.*.mlp"),
        ("/encoder/layer.3/attention/self/query/MatMul_quant", "encoder.layer.*.attention"),
        ("/layer1/layer1.0/conv2/Conv", "layer*.*.conv*"),
        ("features.3.conv.1.0", "features.*.conv"),
        ("resnet50_1/conv4_block3_2_conv_1/BiasAdd;other/Relu", "resnet*_*.conv*_block*_*_conv_*"),
        ("p2o.Conv.12", "p2o.Conv.*"),
        ("conv2d_3", "conv2d_*"),
        ("block2a_project", "block*a_project"),
        ("stem", "stem"),
        ("11", "11"),
    ],
)
def test_a_kind_of_block_holds_neither_a_number_nor_the_name_of_an_op(layer, kind):
    assert kind_of(layer) == kind
