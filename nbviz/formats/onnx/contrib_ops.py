"""The ops that onnxruntime adds to ONNX, most in the domain `com.microsoft`."""

from nbviz.ir.dialect import Kind

KINDS: dict[Kind, str] = {
    "linear": """
        dynamicquantizematmul fusedgemm fusedmatmul fusedmatmulactivation gemmfastgelu
        gemmfloat8 matmulbnb4 matmulinteger16 matmulintegertofloat matmulnbits moe qgemm qmoe
        transposematmul""",
    "conv": "convtransposewithdynamicpads fusedconv nhwcconv nhwcfusedconv",
    "attention": """
        decoderattention decodermaskedmultiheadattention decodermaskedselfattention
        groupqueryattention longformerattention multiheadattention packedattention
        packedmultiheadattention pagedattention qattention sparseattention""",
    "recurrent": "attnlstm dynamicquantizelstm",
    "norm": """
        groupnorm simplifiedlayernormalization skipgroupnorm skiplayernormalization
        skipsimplifiedlayernormalization""",
    "activation": """
        biasgelu biassoftmax biassplitgelu fastgelu qlinearleakyrelu qlinearsigmoid
        qlinearsoftmax quickgelu""",
    "pool": "nhwcmaxpool qlinearaveragepool qlinearglobalaveragepool",
    "fft": "irfft rfft",
    "embedding": """
        embedlayernormalization gatherblockquantized qembedlayernormalization torchembedding""",
    "elementwise": """
        biasadd biasdropout complexmul complexmulconj qlinearadd qlinearmul qlinearwhere""",
    "reduce": "qlinearreducemean reducesuminteger",
    "shape": "expanddims qlinearconcat",
}

COSTS = {
    "experts": "moe qmoe",
    "projected_attention": "qattention",
    "packed_attention": "multiheadattention",
    "grouped_attention": "groupqueryattention",
}
