"""The slots of the ops that onnxruntime adds to ONNX, which the `onnx` package does not know."""

# Inputs, then outputs, as onnxruntime's schemas name them.
_SIGNATURES = {
    "Attention": """
        input weights bias mask_index past attention_bias past_sequence_length > output present""",
    "BiasAdd": "X bias skip > Y",
    "BiasDropout": "data bias residual ratio training_mode > output mask",
    "BiasGelu": "A B > C",
    "BiasSoftmax": "data bias > output",
    "BiasSplitGelu FastGelu": "X bias > Y",
    "DequantizeLinear": "x x_scale x_zero_point > y",
    "DynamicQuantizeLSTM": """
        X W R B sequence_lens initial_h initial_c P W_scale W_zero_point R_scale R_zero_point >
        Y Y_h Y_c""",
    "DynamicQuantizeMatMul": "A B b_scale b_zero_point bias > Y",
    "EmbedLayerNormalization": """
        input_ids segment_ids word_embedding position_embedding segment_embedding gamma beta
        mask position_ids > output mask_index embedding_sum""",
    "FusedConv": "X W B Z > Y",
    "FusedGemm": "A B C > Y",
    "FusedMatMul MatMulInteger16 TransposeMatMul": "A B > Y",
    "GatherBlockQuantized": "data indices scales zero_points > output",
    "Gelu QuickGelu": "X > Y",
    "GemmFastGelu": "X W bias > Y",
    "GroupNorm": "X gamma beta > Y",
    "GroupQueryAttention": """
        query key value past_key past_value seqlens_k total_sequence_length cos_cache sin_cache
        position_ids attention_bias head_sink k_scale v_scale q_norm_weight k_norm_weight
        query_seqlens > output present_key present_value output_qk""",
    "LayerNormalization": "X Scale B > Y Mean InvStdDev",
    "MatMulBnb4": "A B absmax > Y",
    "MatMulIntegerToFloat": "A B a_scale b_scale a_zero_point b_zero_point bias > Y",
    "MatMulNBits": "A B scales zero_points g_idx bias > Y",
    "MoE": """
        input router_probs fc1_experts_weights fc1_experts_bias fc2_experts_weights
        fc2_experts_bias fc3_experts_weights fc3_experts_bias > output""",
    "MultiHeadAttention": """
        query key value bias key_padding_mask attention_bias past_key past_value
        past_sequence_length cache_indirection > output present_key present_value qk""",
    "NhwcConv": "X W B > Y",
    "QAttention": """
        input weight bias input_scale weight_scale mask_index input_zero_point weight_zero_point
        past > output present""",
    "QEmbedLayerNormalization": """
        input_ids segment_ids word_embedding_quant position_embedding_quant segment_embedding
        gamma_quant beta_quant mask word_embedding_scale position_embedding_scale
        segment_embedding_scale gamma_scale beta_scale word_embedding_zero_point
        position_embedding_zero_point segment_embedding_zero_point gamma_zero_point
        beta_zero_point > layernorm_out mask_index_out""",
    "QGemm": "A a_scale a_zero_point B b_scale b_zero_point C y_scale y_zero_point > Y",
    "QLinearAdd QLinearMul": """
        A A_scale A_zero_point B B_scale B_zero_point C_scale C_zero_point > C""",
    "QLinearAveragePool QLinearGlobalAveragePool": """
        X x_scale x_zero_point y_scale y_zero_point > Y""",
    "QLinearConcat": "Y_scale Y_zero_point inputs > Y",
    "QLinearConv": "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B > y",
    "QLinearLeakyRelu QLinearSigmoid": "X X_scale X_zero_point Y_scale Y_zero_point > Y",
    "QLinearSoftmax": "X X_scale x_zero_point y_scale y_zero_point > Y",
    "QLinearWhere": """
        condition X x_scale x_zero_point Y y_scale y_zero_point z_scale z_zero_point > Z""",
    "QMoE": """
        input router_probs fc1_experts_weights fc1_scales fc1_experts_bias fc2_experts_weights
        fc2_scales fc2_experts_bias fc3_experts_weights fc3_scales fc3_experts_bias
        fc1_zero_points fc2_zero_points fc3_zero_points router_weights fc1_global_scale
        fc2_global_scale fc1_act_scale fc2_act_scale fc1_act_block_scale fc2_act_block_scale >
        output""",
    "QuantizeLinear": "x y_scale y_zero_point > y",
    "RotaryEmbedding": "input position_ids cos_cache sin_cache > output",
    "SimplifiedLayerNormalization": "X scale > Y inv_std_var",
    "SkipGroupNorm": "X gamma beta skip bias > Y S",
    "SkipLayerNormalization": """
        input skip gamma beta bias > output mean inv_std_var input_skip_bias_sum""",
    "SkipSimplifiedLayerNormalization": """
        input skip gamma bias > output mean inv_std_var input_skip_bias_sum""",
}

SLOTS = {
    name: [side.split() for side in signature.split(">")]
    for names, signature in _SIGNATURES.items()
    for name in names.split()
}
VARIADIC = frozenset({"QLinearConcat"})
