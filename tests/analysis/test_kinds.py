import typing

import pytest

import nbviz
from nbviz.analysis import Kind, op_kind
from nbviz.analysis.cost.flops import RULES
from nbviz.formats.common import COMMON, FRAMEWORK_DIALECTS
from nbviz.ir import Op, Var

SPELLINGS = {
    "linear": "matmul_v2 MatMul Gemm addmm dot_general fc matmul_grad AddmmBackward0 Linear",
    "conv": "conv2d Conv conv_transpose3d conv2d_transpose depthwise_conv2d conv_general_dilated",
    "attention": "scaled_dot_product_attention Attention flash_attn",
    "recurrent": "LSTM gru lstm_cell rnn",
    "norm": "batch_norm_ BatchNormalization BatchNorm2d native_layer_norm rms_norm",
    "activation": "relu_ Relu relu6 hard_swish logistic _softmax",
    "pool": "pool2d MaxPool adaptive_avg_pool2d reduce_window_max",
    "resample": "interpolate Resize nearest_interp_v2 upsample_bilinear2d grid_sample",
    "fft": "fft fft_rfft2 fft_r2c DFT stft",
    "embedding": "lookup_table_v2 embedding",
    "elementwise": "elementwise_add Add add_ mul Mul Max scale select_n scatter_add_ scatter-add",
    "reduce": "reduce_mean ReduceMean mean reduce_sum",
    "shape": "reshape2 Reshape view broadcast_in_dim getitem nonzero NonZero masked_scatter",
    "control": "while If scan",
    "loss": "softmax_with_cross_entropy mse_loss NegativeLogLikelihoodLoss",
    "optimizer": "sgd_ adamw_ Adam",
    "other": "my_custom_op",
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_every_frameworks_spelling(kind):
    names = SPELLINGS[kind].split()
    assert {name: op_kind(Op(name)) for name in names} == dict.fromkeys(names, kind)


def test_formats_agree_on_a_name():
    for dialect in FRAMEWORK_DIALECTS:
        assert dialect.kind_of.items() <= COMMON.kind_of.items()
        assert dialect.cost_rule_of.items() <= COMMON.cost_rule_of.items()
    assert set(COMMON.kind_of.values()) == set(typing.get_args(Kind)) - {"other"}


def test_each_cost_rule_is_one_of_its_ops_kind():
    rules = COMMON.cost_rule_of.items()
    strays = {name for name, rule in rules if rule not in RULES[COMMON.kind_of[name]]}
    assert strays == {"mul"}  # A product only in Paddle's oldest programs


def test_names_that_mean_different_things():
    def kind(op_type, operand, result_shape):
        return op_kind(Op(op_type, {"x": [operand]}, {"out": [Var("out", result_shape)]}))

    assert op_kind(Op("mul", attrs={"x_num_col_dims": 1})) == "linear"
    assert kind("max", Var("x", (2, 3)), (2, 3)) == "elementwise"
    assert kind("max", Var("x", (2, 3)), (2,)) == "reduce"
    assert kind("Gather", Var("table", (9, 3), role="parameter"), (3,)) == "embedding"
    assert kind("Gather", Var("x", (9, 3)), (3,)) == "shape"


def test_published_paddle_programs_have_few_ops_of_no_kind(corpus):
    folders = [folder for folder in corpus.iterdir() if folder.is_dir()]
    types = {op.type for f in folders for op in nbviz.load(f).ops if op_kind(op) == "other"}
    detection = {"prior_box", "box_coder", "multiclass_nms"}
    assert types == {*detection, "crf_decoding", "gap"}
