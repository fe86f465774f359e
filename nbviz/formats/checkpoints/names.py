"""What the names of weights tell."""

from __future__ import annotations

import re
from functools import lru_cache

from nbviz.formats.files.conventions import MAX_SCOPE_DEPTH, Scope

_BUFFER = re.compile(
    r"running_(mean|var)|num_batches_tracked|_mean|_variance|moving_(mean|variance)"
    r"|inv_freq|masked_bias|position_ids|(\w*_)?zero_point|(weight|input)_scale(_inv|_2)?"
    r"|qzeros|scales|g_idx|SCB|weight_format|weight_shape|(nested_)?(absmax|quant_map)"
    r"|bitsandbytes__\w+|exp_avg(_sq)?|momentum_buffer"
    r"|\w+_(moment\d?(_max)?|velocity|beta\d_pow_acc)_\d+"
)
_USUAL_ORDER = [
    re.compile(pattern)
    for pattern in (
        r"wte|shared|token_embd|(word|tok)_embeddings|embed_tokens",
        r"\w*embed\w*|wpe|stem|conv_in|cls_token",
        r"(conv|bn)\d|conv\w*",
        r"\w*encoder|(down|input)_blocks|vision\w*|visual|enc",
        r"(mid|middle)_block",
        r"\w*decoder|(up|output)_blocks|dec",
        r"model|transformer|backbone|(layers?|blocks?|blk|h|stages?|features)\d*",
        r"input_layernorm|ln_1|(attn|attention)_norm|norm1|layernorm_before|self_attn_layer_norm",
        r"(attn_|w|to_)?q(_proj|_lin)?|query|c_attn|(attn_)?qkv\w*|query_key_value",
        r"(attn_|w|to_)?k(_proj|_lin)?|key",
        r"(attn_|w|to_)?v(_proj|_lin)?|value",
        r"self|(self_?)?(attn|attention)|attn_output",
        r"(cross|encoder)_?(attn|attention)\w*",
        r"post_attention_layernorm|ln_2|ffn_norm|norm2|layernorm_after",
        r"gate|router|(ffn_)?gate\w*",
        r"up_proj|ffn_up\w*|c_fc",
        r".*",
        r"down_proj|ffn_down\w*|o_proj|out_proj|c_proj",
        r"(final_|output_)?(layer_?)?norm|ln_f",
        r"pooler|output|conv_out",
        r"\w*head|classifier|cls|fc|score",
    )
]
"""Where a file keeps no order, modules are listed in the order that such names usually run."""
_ANY = next(at for at, pattern in enumerate(_USUAL_ORDER) if pattern.pattern == ".*")


def natural(name: str) -> list[str]:
    """A key that puts layer 2 before layer 10."""
    return [part.zfill(12) if part.isdecimal() else part for part in name.split(".")]


def usual_order(name: str) -> list[tuple[int, str]]:
    """A key that puts a module's own weights first, then embeddings, and the head last."""
    *modules, own = name.split(".")
    return [*map(_rank, modules), (-1, "" if own == "weight" else own.zfill(12))]


@lru_cache(maxsize=4096)
def _rank(module: str) -> tuple[int, str]:
    lower = module[:64].lower()
    ranks = (at for at, pattern in enumerate(_USUAL_ORDER) if pattern.fullmatch(lower))
    rank = next((at for at in ranks if at != _ANY), _ANY)
    if pair := re.fullmatch(r"(conv|bn)(\d)", lower):
        return rank, f"{pair[2]}{pair[1] == 'bn':d}"
    return rank, re.sub(r"\d+", lambda number: number[0].zfill(12), module)


def scope_of(path: str) -> Scope:
    """As in a trace, a member of a list is `layers.0`, and the list is no level of its own."""
    scope: list[str] = []
    is_indexed = True
    for part in filter(None, path.split(".", 2 * MAX_SCOPE_DEPTH)):
        if part.isdecimal() and not is_indexed:
            scope[-1] += f".{part}"
        else:
            scope.append(part)
        is_indexed = part.isdecimal()
    return tuple(scope)


def is_buffer(own_name: str, rank: int) -> bool:
    """Running statistics, masks, scales and an optimizer's moments are no parameters."""
    is_causal_mask = own_name == "bias" and rank == 4
    return is_causal_mask or bool(_BUFFER.fullmatch(own_name))
