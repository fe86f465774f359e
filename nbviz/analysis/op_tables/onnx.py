"""ONNX's own ops."""

KINDS = {
    "linear": "einsum gemm groupedmatmul matmul matmulinteger qlinearmatmul",
    "conv": "conv convinteger convtranspose deformconv qlinearconv",
    "attention": "attention flexattention linearattention",
    "recurrent": "gru lstm rnn",
    "norm": """
        batchnormalization groupnormalization instancenormalization layernormalization
        lpnormalization lrn meanvariancenormalization rmsnormalization""",
    "activation": """
        celu elu geglu gelu hardmax hardsigmoid hardswish leakyrelu logsoftmax mish prelu relu
        selu shrink sigmoid softmax softplus softsign swiglu swish tanh thresholdedrelu""",
    "pool": """
        averagepool globalaveragepool globallppool globalmaxpool lppool maxpool maxroipool
        roialign""",
    "resample": "gridsample resize upsample",
    "fft": "dft stft",
    "elementwise": """
        abs acos acosh add and asin asinh atan atanh bitshift bitwiseand bitwisenot bitwiseor
        bitwisexor ceil clip cos cosh dequantizelinear div dropout dynamicquantizelinear equal
        erf exp expm1 floor greater greaterorequal isinf isnan less lessorequal log log1p mod
        mul neg not or pow quantizelinear reciprocal rotaryembedding round sign sin sinh sqrt
        sub tan where xor""",
    "reduce": """
        argmax argmin cumprod cumsum logcumsumexp max mean min reducel1 reducel2 reducelogsum
        reducelogsumexp reducemax reducemean reducemin reduceprod reducesum reducesumsquare sum
        topk""",
    "shape": """
        bitcast cast castlike concat concatfromsequence constant constantofshape depthtospace
        expand eyelike flatten gather gatherelements gathernd identity nonzero onehot pad range
        reshape scatter scatterelements scatternd sequenceat sequenceconstruct sequenceempty
        sequenceinsert shape size slice spacetodepth split splittosequence squeeze tile
        transpose trilu unsqueeze""",
    "control": "if loop scan",
    "optimizer": "adagrad adam momentum",
}

COSTS = {
    "einsum": "einsum",
    "cached_attention": "attention",
    "data_dependent": "if loop",
    "dft": "dft",
    "stft": "stft",
}
