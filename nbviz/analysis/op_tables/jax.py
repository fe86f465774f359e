"""JAX's primitives."""

KINDS = {
    "linear": "dotgeneral",
    "conv": "convgeneraldilated",
    "attention": "dotproductattention",
    "activation": "logistic tanh",
    "pool": "reducewindow reducewindowmax reducewindowmin reducewindowsum",
    "fft": "fft",
    "elementwise": """
        abs acos acosh add addany and asin asinh atan atan2 atanh cbrt ceil clamp cos cosh
        digamma div eq erf erfc erfinv exp exp2 expm1 floor ge gt integerpow isfinite le lgamma
        log log1p lt mul ne neg not or pow rem round rsqrt scatteradd selectn shiftleft
        shiftrightarithmetic shiftrightlogical sign sin sinh sqrt square sub tan xor""",
    "reduce": """
        argmax argmin cumlogsumexp cummax cummin cumprod cumsum max min reduceand reducemax
        reducemin reduceor reduceprod reducesum sort topk""",
    "shape": """
        bitcastconverttype broadcastindim concatenate convertelementtype copy deviceput
        dynamicslice dynamicupdateslice gather imag iota pad real reshape rev scatter slice
        split squeeze stack stopgradient tile transpose unstack""",
    "control": "cond scan while",
}

COSTS = {
    "dot_general": "dotgeneral",
    "per_update": "scatteradd",
    "scan": "scan",
    "data_dependent": "cond while",
}
