"""Which formula counts an op's FLOPs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from nbviz.analysis.cost import attention, examples, products, signals
from nbviz.analysis.cost.operands import Unknown, entries, first, pick, result, size
from nbviz.analysis.kinds import is_gradient, op_kind
from nbviz.formats.common import COMMON
from nbviz.ir import Op
from nbviz.ir.dialect import Kind, family

Formula = Callable[[Op], int]


def op_flops(op: Op) -> int:
    kind, name, dialect = op_kind(op), family(op.type), op.dialect or COMMON
    if name in dialect.formula_of:
        return dialect.formula_of[name](op)
    if kind == "shape":
        return 0
    if is_gradient(op.type):
        raise Unknown
    rules = RULES[kind]
    rule = dialect.cost_rule_of.get(name) or COMMON.cost_rule_of.get(name, "")
    formula = rules.get(rule) or rules[""]
    if "in_dims" in op.attrs and "out_dims" in op.attrs:
        count, example = examples.one_example(op)
        return count * formula(example)
    return sum(map(formula, examples.each_member(op))) if examples.is_nested(op) else formula(op)


def _nothing(op: Op) -> int:
    return 0


def _unknown(op: Op) -> int:
    """Such as how often a body runs, which depends on the data."""
    raise Unknown


def _scan(op: Op) -> int:
    """The other iterations, since the ops of a body count once by themselves."""
    return max(int(op.attrs["length"]) - 1, 0) * sum(map(_with_bodies, op.blocks[0].ops))


def _with_bodies(op: Op) -> int:
    return op_flops(op) + sum(_with_bodies(inner) for body in op.blocks for inner in body.ops)


def _per_result(op: Op) -> int:
    return entries(result(op))


def _per_operand(op: Op) -> int:
    return entries(first(op))


def _per_update(op: Op) -> int:
    """One element is touched for each update, however large the result is."""
    return size(pick(op.inputs, 2, "AddValue", "source", "index"))  # JAX has its updates third.


def _dropout(op: Op) -> int:
    return 0 if op.attrs.get("training", op.attrs.get("train")) is False else _per_result(op)


# For each kind, the rules that `Dialect.costs` may name, and under "" the rule of its other ops.
RULES: dict[Kind, dict[str, Formula]] = {
    "linear": {
        "": products.matmul,
        "added_product": products.added_product,
        "bilinear": products.bilinear,
        "chain": products.chain,
        "dot_general": products.dot_general,
        "einsum": products.einsum,
        "experts": products.experts,
        "flattened_product": products.flattened_product,
        "matrix_power": products.matrix_power,
        "reflected_product": products.reflected_product,
        "summed_products": products.summed_products,
        "tensordot": products.tensordot,
        "unknown": _unknown,
        "weights_at_each_place": products.weights_at_each_place,
    },
    "conv": {"": products.conv, "weights_at_each_place": products.weights_at_each_place},
    "recurrent": {"": products.recurrent, "unknown": _unknown},
    "attention": {
        "cached_attention": attention.cached_attention,
        "fused_encoder_layer": partial(attention.fused_layer, weight_count=4),
        "fused_multi_head_layer": partial(attention.fused_layer, weight_count=2),
        "grouped_attention": attention.grouped_attention,
        "heads_first": attention.heads_first,
        "multi_head_layer": attention.multi_head_layer,
        "packed_attention": attention.packed_attention,
        "projected_attention": attention.projected_attention,
        "projected_heads": attention.projected_heads,
        "sequence_first": attention.sequence_first,
        "unknown": _unknown,
    },
    "resample": {"": signals.resample},
    "fft": {
        "": signals.fft,
        "dft": signals.dft,
        "fft_of_all_axes": signals.fft_of_all_axes,
        "fft_of_two_axes": partial(signals.fft, default_count=2),
        "stft": signals.stft,
    },
    "control": {"": _nothing, "data_dependent": _unknown, "scan": _scan},
    "embedding": {"": _nothing},
    "elementwise": {"": _per_result, "dropout": _dropout, "per_update": _per_update},
    "norm": {"": _per_result},
    "activation": {"": _per_result},
    "pool": {"": _per_operand},
    "reduce": {"": _per_operand},
    "loss": {"": _per_operand},
}
