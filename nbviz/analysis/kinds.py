"""The one table of op kinds, for Paddle, ONNX, PyTorch and JAX."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

from nbviz.program import Op

Kind = Literal[
    "linear",
    "conv",
    "attention",
    "recurrent",
    "norm",
    "activation",
    "pool",
    "embedding",
    "elementwise",
    "reduce",
    "shape",
    "control",
    "loss",
    "optimizer",
    "other",
]

# Names are spelled as `family` returns them: `Conv2D`, `conv3d` and `conv_` are all `conv`.
_NAMES: dict[Kind, str] = {
    "linear": """
        addbmm addmm addmv baddbmm bilinear bmm chainmatmul dot dotgeneral einsum fc fusedgemm
        fusedgemmepilogue fusedmatmul gemm groupedmatmul groupedmm inner intmm linalgmatmul
        linalgmatrixpower linalgmultidot linear matmul matmulinteger matmulnbits matrixpower mm
        multidot mv qlinearmatmul rmatmul scaledmm tensordot vdot""",
    "conv": """
        conv convgeneraldilated convinteger convolution convtranspose deformableconv deformconv
        depthwiseconv depthwiseconvtranspose fusedconv qlinearconv""",
    "attention": """
        attention dotproductattention flashattn flexattention fusedattention
        groupqueryattention linearattention multiheadattention multiheadattentionforward
        multiheadmatmul nativemultiheadattention scaleddotproductattention
        scaleddotproductcudnnattention scaleddotproductefficientattention
        scaleddotproductflashattention scaleddotproductflashattentionforcpu
        transformerencoderlayerfwd""",
    "recurrent": """
        cudnnlstm gru grucell gruunit lstm lstmcell lstmunit mkldnnrnnlayer rnn rnnrelu
        rnnrelucell rnntanh rnntanhcell""",
    "norm": """
        affinechannel batchnorm batchnormalization groupnorm groupnormalization instancenorm
        instancenormalization layernorm layernormalization localresponsenorm lpnormalization
        lrn meanvariancenormalization nativebatchnorm nativebatchnormlegit
        nativebatchnormlegitfunctional nativebatchnormlegitnotraining nativegroupnorm
        nativelayernorm normalize rmsnorm rmsnormalization simplifiedlayernormalization
        skiplayernormalization syncbatchnorm weightnorm""",
    "activation": """
        biasgelu brelu celu elu fastgelu geglu gelu glu gumbelsoftmax hardmax hardshrink
        hardsigmoid hardswish hardtanh leakyrelu logistic logsigmoid logsoftmax maxout mish
        prelu quickgelu relu relu6 rrelu safesoftmax selu shrink sigmoid silu softmax softmin
        softplus softshrink softsign swiglu swish tanh tanhshrink threshold thresholdedrelu""",
    "pool": """
        adaptiveavgpool adaptivemaxpool averagepool avgpool globalaveragepool globallppool
        globalmaxpool lppool maxpool maxpoolwithindex maxpoolwithindices maxroipool pool
        reducewindow reducewindowmax reducewindowmin reducewindowsum roialign roipool
        sequencepool""",
    "embedding": "embedding embeddingbag embedlayernormalization lookuptable",
    "elementwise": """
        abs acos acosh add addany addcdiv addcmul addn alphadropout and asin asinh atan atan2
        atanh bitshift bitwiseand bitwisenot bitwiseor bitwisexor cbrt ceil clamp clampmax
        clampmin clip cos cosh dequantizelinear diff digamma div divide dropout
        dynamicquantizelinear elementwiseadd elementwisediv elementwisefloordiv elementwisemax
        elementwisemin elementwisemod elementwisemul elementwisepow elementwisesub eq equal erf
        erfc erfinv exp exp2 expm1 fakedequantizemaxabs fakequantizeabsmax
        fakequantizemovingaverageabsmax fakequantizerangeabsmax floor floordiv floordivide fmod
        ge greater greaterequal greaterorequal greaterthan gt increment indexadd integerpow
        invert isfinite isinf isnan le lerp less lessequal lessorequal lessthan lgamma log
        log10 log1p log2 logaddexp logicaland logicalnot logicalor logicalxor logit lshift lt
        maskedfill maximum minimum mod mul multiply nantonum nativedropout ne neg negative not
        notequal or polar pow quantizelinear rdiv reciprocal rem remainder rfloordiv rmod round
        rpow rshift rsqrt rsub scale scatteradd scatterreduce selectn shiftleft
        shiftrightarithmetic shiftrightlogical sign sin sinh sqrt square sub subtract tan
        truedivide trunc where xlogy xor""",
    "reduce": """
        all amax amin any argmax argmin argsort bincount countnonzero cumlogsumexp cummax
        cummin cumprod cumsum frobeniusnorm histc isalltrue linalgnorm linalgvectornorm
        logcumsumexp logsumexp max mean min nanmean nansum norm pnorm prod reduceall reduceand
        reduceany reducel1 reducel2 reducelogsum reducelogsumexp reducemax reducemean reducemin
        reduceor reduceprod reducesum reducesumsquare sort std stdmean sum topk var varmean""",
    "shape": """
        alias arange arraylength arrayread arraytotensor arraywrite asserttensormetadata assign
        assignout assignvalue asstrided astensor bfloat16 bitcast bitcastconverttype bool
        broadcastindim broadcasttensors broadcastto cast castlike cat chunk clone combine
        concat concatenate concatfromsequence constant constantofshape constantpadnd contiguous
        convertelementtype copy cpu createarray cuda data depthtospace detach deviceput
        diagonal double dynamicslice dynamicupdateslice empty emptylike emptystrided expand
        expandas eye eyelike feed fetch fill fillanylike fillconstant fillconstantbatchsizelike
        fillzeroslike flatten flatten2 flattencontiguousrange flip float full fullbatchsizelike
        fullintarray fulllike fullwithtensor gather gatherelements gathernd getitem half hstack
        identity imag index indexcopy indexput indexselect int iota item liftfreshcopy
        lodarraylength lodreset long maskedscatter maskedselect meshgrid movedim mt narrow
        nestedtensorfrommask topaddedtensor
        newempty newfull newones newtensor newzeros nonzero numel onehot ones oneslike
        packpaddedsequence pad padpackedsequence parameter permute pixelshuffle pixelunshuffle
        range readfromarray real repeat repeatinterleave reshape reshape2 reshapeas rev roll
        scalartensor scatter scatterelements scatternd select selectscatter sequenceat
        sequenceconstruct sequenceempty sequenceinsert setitem setvalue shadowoutput shape
        shape64 sharedata shufflechannel size slice slicescatter spacetodepth split
        splittosequence splitwithnum splitwithsizes squeeze squeeze2 stack stopgradient
        stridedslice swapaxes symsize t take takealongaxis takealongdim tensor
        tensorarraytotensor tensorsplit tile to tocopy tolist transpose transpose2 tril trilu
        triu type typeas unbind unflatten unfold unsafeview unsqueeze unsqueeze2 unstack view
        viewas viewascomplex viewasreal vstack writeback writetoarray zero zeros zeroslike""",
    "control": """
        cond conditionalblock if loop recurrent scan selectinput selectoutput while whileloop
        yield""",
    "loss": """
        binarycrossentropy binarycrossentropywithlogits crossentropy crossentropy2
        crossentropywithsoftmax kldiv linearchaincrf sigmoidcrossentropywithlogits
        softmaxwithcrossentropy squareerrorcost warpctc""",
    "optimizer": """
        adadelta adagrad adam adamax adamw ftrl lamb larsmomentum mergedadam mergedmomentum
        momentum nadam radam rmsprop sgd""",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

_GRADIENT = re.compile(r"(_grad|_backward|Backward\d*)$")
_DECORATION = re.compile(r"_v\d$|[123]d|[_-]")


@lru_cache(maxsize=4096)
def family(op_type: str) -> str:
    """The type without case, underscores, version and number of dimensions."""
    return _DECORATION.sub("", op_type.lower())


@lru_cache(maxsize=4096)
def is_gradient(op_type: str) -> bool:
    return _GRADIENT.search(op_type) is not None


@lru_cache(maxsize=4096)
def _kind_of_type(op_type: str) -> Kind:
    name = family(_GRADIENT.sub("", op_type))
    return _KINDS.get(name, "loss" if name.endswith("loss") else "other")


def op_kind(op: Op) -> Kind:
    """What sort of work the op does. A gradient op has the kind of its forward op."""
    if op.blocks:
        return "control"
    match op.type:
        case "mul" | "mul_grad" if "x_num_col_dims" in op.attrs:
            return "linear"  # Paddle's oldest matrix product
        case "Max" | "Min" | "Sum" | "Mean":
            return "elementwise"  # ONNX reduces with ReduceMax and its kin
        case "max" | "min" | "sum" if _keeps_shape(op):
            return "elementwise"
        case "Gather" if _reads_table(op):
            return "embedding"
    return _kind_of_type(op.type)


def _keeps_shape(op: Op) -> bool:
    shapes = {var.shape for var in op.input_vars} - {None}
    return any(var.shape in shapes for var in op.output_vars)


def _reads_table(op: Op) -> bool:
    return any(v.role == "parameter" and len(v.shape or ()) == 2 for v in op.input_vars[:1])
