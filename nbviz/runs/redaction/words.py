"""The texts that are structure in any format."""

_WORDS = """same valid same_upper same_lower notset explicit zeros border reflect reflection
    replicate circular constant edge wrap nearest nearest-exact linear bilinear trilinear cubic
    bicubic area half_pixel pytorch_half_pixel align_corners asymmetric floor ceil trunc
    round_prefer_floor round_prefer_ceil none sum mean avg max min add mul batchmean tanh sigmoid
    relu softmax logistic forward backward reverse bidirectional ortho left right ij xy dcr crd lstm
    gru rnn_tanh rnn_relu ncl nlc nchw nhwc ncdhw ndhwc anylayout upscale_in_train
    downgrade_in_infer bool string cpu meta strided contiguous_format preserve_format channels_last
    default high highest clip fill_or_drop promise_in_bounds fft ifft rfft irfft"""
WORDS = frozenset(_WORDS.split())
"""The texts that choose how an op works, in lower case."""

_KEYS = """input_ids attention_mask token_type_ids position_ids pixel_values input_features
    input inputs image images mask label labels target targets x y out output outputs logits loss
    hidden_states last_hidden_state attentions params batch_stats weight kernel bias"""
CONVENTIONAL_KEYS = frozenset(_KEYS.split())
"""The keys of a dict that name a part of a batch or of a result, and not a record."""
