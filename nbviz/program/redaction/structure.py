"""The allow-list: which attributes are structure, by format.

List an attribute only if it describes the op, as a stride or an axis does, or repeats a shape.
A position, a bound, a shift or a count is often computed from the data, and must not be listed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Sort = Literal["discrete", "setting", "name", "equation", "index", "arguments"]
"""What an attribute may hold. `discrete` is whole numbers, flags, dtypes and `WORDS`; a `setting`
is any number; a `name` is any text. Of an `index` and of `arguments`, only parts stay."""


@dataclass(frozen=True, eq=False)
class Structure:
    attributes: Mapping[Sort, str]
    """Each entry is `name` for any op, or `pattern.name` for the op types, in lower case."""
    names_have_keys: bool = False
    """Whether values are named by their path through the user's own containers."""
    findings: tuple[str, ...] = ()
    """Attributes that an op has or lacks because of its values."""


TORCH = Structure(
    {
        "discrete": """dim dims dim0 dim1 dim2 axis axes axis0 axis1 start_dim end_dim keepdim
            keepdims move*.source move*.destination size shape sizes *repeat.repeats tile.reps
            normalized_shape output_size kernel_size stride padding output_padding dilation groups
            transposed ceil_mode count_include_pad return_indices padding_mode mode align_corners
            antialias recompute_scale_factor upscale_factor downscale_factor approximate reduction
            rounding_mode unbiased correction largest sorted descending stable topk.k narrow.length
            training train inplace dtype device layout memory_format non_blocking copy pin_memory
            requires_grad sparse scale_grad_by_freq cudnn_enable cudnn_enabled is_causal enable_gqa
            need_weights average_attn_weights num_heads embed_dim embed_dim_to_check num_groups
            num_layers has_biases bidirectional batch_first n_fft hop_length win_length onesided
            *fft*.n *fft*.norm *matrix_power.n indexing in_features out_features affine
            elementwise_affine track_running_stats use_input_stats *fft*.s add_zero_attn
            interpolation_mode in_dims out_dims""",
        "setting": """*norm*.eps *norm*.momentum *dropout*.p dropout_p lstm.dropout gru.dropout
            rnn*.dropout leaky*.negative_slope scale_factor scale_factors""",
        "equation": "einsum.equation",
        "index": "getitem.index setitem.index",
        "arguments": "settings",
    },
    names_have_keys=True,
)

JAX = Structure(
    {
        "discrete": """axis axes dimension dimensions broadcast_dimensions permutation shape
            new_sizes sizes slice_sizes strides dimension_numbers window_dimensions window_strides
            base_dilation window_dilation lhs_dilation rhs_dilation padding feature_group_count
            batch_group_count dtype new_dtype index_dtype preferred_element_type weak_type precision
            mode unique_indices indices_are_sorted is_stable num_keys top_k.k fft_type fft_lengths
            reverse scan.length unroll num_consts num_carry cond_nconsts body_nconsts inline
            keep_unused symbolic_zeros""",
        "name": "jit.name",
    },
    names_have_keys=True,
    findings=("iteration shown",),
)

ONNX = Structure(
    {
        "discrete": """axis axes perm keepdims noop_with_empty_axes batch_dims new_axis allowzero
            kernel_shape strides dilations group auto_pad *conv*.pads *pool*.pads output_padding
            output_shape ceil_mode count_include_pad storage_order transA transB to dtype
            output_dtype stash_type saturate mode nearest_mode coordinate_transformation_mode
            align_corners padding_mode antialias approximate reduction direction hidden_size layout
            activations linear_before_reset input_forget split.split num_outputs blocksize
            block_size largest sorted topk.k select_last_index exclusive reverse trilu.upper fmod
            training_mode spatial num_groups num_heads q_num_heads kv_num_heads is_causal
            unidirectional do_rotary interleaved rotary_interleaved num_scan_inputs post_transform
            matmul*.K matmul*.N bits accuracy_level transBatchA transBatchB qkv_hidden_sizes *moe.k
            onesided inverse""",
        "setting": "*norm*.epsilon *norm*.momentum dropout.ratio",
        "equation": "einsum.equation",
    }
)

PADDLE = Structure(
    {
        "discrete": """axis axes dim dims perm start_axis stop_axis begin_norm_axis decrease_axis
            keep_dim keepdim reduce_all shape ksize kernel_size strides dilations groups
            *conv*.paddings *pool*.paddings output_padding output_size padding_algorithm
            pooling_type global_pooling adaptive exclusive ceil_mode data_format data_layout
            trans_x trans_y transpose_X transpose_Y transpose_x transpose_y x_num_col_dims
            y_num_col_dims in_num_col_dims dtype in_dtype out_dtype interp_method align_corners
            align_mode out_d out_h out_w split.num split.sections top*k*.k largest sorted mode
            approximate activation gate_activation cell_activation candidate_activation hidden_size
            input_size num_layers is_bidirec is_reverse is_test is_sparse use_global_stats
            trainable_statistics dropout_implementation soft_label use_cudnn use_mkldnn use_onednn
            bit_length quant_axis feed.col fetch*.col op_role onesided *matrix_power.n""",
        "setting": "*norm*.epsilon *norm*.momentum dropout_prob",
        "name": "data.name feed.name fetch.name parameter_name output_name",
        "equation": "einsum.equation",
    }
)

_BY_FORMAT = {"PyTorch": TORCH, "torch.": TORCH, "JAX": JAX, "ONNX": ONNX}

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


def structure_of(format: str) -> Structure:
    """A program that is built by hand follows Paddle's conventions."""
    return next((found for name, found in _BY_FORMAT.items() if format.startswith(name)), PADDLE)
