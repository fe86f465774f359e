"""Paddle's ops, in both of its formats."""

KINDS = {
    "linear": """
        addmm baddbmm bilinear bmm dot einsum fc fusedgemmepilogue fusedmatmul linear matmul
        matrixpower multidot mv""",
    "conv": "conv convtranspose deformableconv depthwiseconv depthwiseconvtranspose fusedconv",
    "attention": "flashattn fusedattention memoryefficientattention multiheadmatmul",
    "recurrent": "cudnnlstm fusiongru fusionlstm gru gruunit lstm lstmp lstmunit rnn",
    "norm": "affinechannel batchnorm groupnorm instancenorm layernorm lrn rmsnorm syncbatchnorm",
    "activation": """
        brelu celu elu gelu gumbelsoftmax hardshrink hardsigmoid hardswish hardtanh leakyrelu
        logsigmoid logsoftmax maxout mish prelu relu relu6 rrelu selu sigmoid silu softmax
        softplus softshrink softsign swiglu swish tanh tanhshrink thresholdedrelu""",
    "pool": "lppool maxpool maxpoolwithindex pool roialign roipool sequencepool",
    "resample": """
        bicubicinterp bilinearinterp gridsample gridsampler linearinterp nearestinterp
        trilinearinterp""",
    "fft": "fftc2c fftc2r fftr2c stft",
    "embedding": "embedding lookuptable",
    "elementwise": """
        abs acos acosh add addn asin asinh atan atan2 atanh bitwiseand bitwisenot bitwiseor
        bitwisexor ceil clip cos cosh dequantizelinear digamma divide dropout elementwiseadd
        elementwisediv elementwisefloordiv elementwisemax elementwisemin elementwisemod
        elementwisemul elementwisepow elementwisesub equal erf erfinv exp expm1
        fakechannelwisedequantizemaxabs fakechannelwisequantizeabsmax
        fakechannelwisequantizedequantizeabsmax fakedequantizemaxabs fakequantizeabsmax
        fakequantizedequantizeabsmax fakequantizedequantizemovingaverageabsmax
        fakequantizemovingaverageabsmax fakequantizerangeabsmax floor floordivide greaterequal
        greaterthan increment indexadd isfinite isinf isnan lerp lessequal lessthan lgamma log
        log10 log1p log2 logicaland logicalnot logicalor logicalxor logit maskedfill maximum
        minimum mul multiply notequal pow quantizelinear reciprocal remainder round rsqrt scale
        sign sin sinh sqrt square subtract tan trunc where""",
    "reduce": """
        all amax amin any argmax argmin argsort bincount cummax cummin cumprod cumsum
        frobeniusnorm logcumsumexp logsumexp max mean min nansum norm pnorm prod reduceall
        reduceany reducemax reducemean reducemin reduceprod reducesum std sum topk var""",
    "shape": """
        arange arraylength arrayread arraytotensor arraywrite assign assignout assignvalue
        asstrided broadcasttensors cast combine concat createarray data diagonal empty emptylike
        expand expandas eye feed fetch fill fillanylike fillconstant fillconstantbatchsizelike
        fillzeroslike flatten flatten2 flattencontiguousrange flip full fullbatchsizelike
        fullintarray fulllike fullwithtensor gather gathernd imag indexput indexselect
        lodarraylength lodreset maskedselect meshgrid nonzero numel onehot pad parameter
        pixelshuffle pixelunshuffle range readfromarray real repeatinterleave reshape reshape2
        roll scatter setvalue shadowoutput shape shape64 sharedata shufflechannel size slice
        split splitwithnum squeeze squeeze2 stack stridedslice takealongaxis tensorarraytotensor
        tile transpose transpose2 tril triu unbind unfold unsqueeze unsqueeze2 unstack
        writetoarray""",
    "control": "conditionalblock if recurrent selectinput selectoutput while yield",
    "loss": """
        crossentropy crossentropy2 crossentropywithsoftmax linearchaincrf
        sigmoidcrossentropywithlogits softmaxwithcrossentropy squareerrorcost warpctc""",
    "optimizer": """
        adadelta adagrad adam adamax adamw ftrl lamb larsmomentum mergedadam mergedmomentum
        momentum nadam radam rmsprop sgd""",
}

COSTS = {
    "einsum": "einsum",
    "chain": "multidot",
    "matrix_power": "matrixpower",
    "flattened_product": "fc mul",
    "added_product": "addmm baddbmm",
    "bilinear": "bilinear",
    "sequence_first": "flashattn memoryefficientattention",
    "projected_attention": "multiheadmatmul",
    "per_update": "indexadd",
    "data_dependent": "conditionalblock if recurrent while",
    "stft": "stft",
}
