"""Which values are the outputs of layers: those that coverage counts."""

from __future__ import annotations

from collections.abc import Container

from nbviz.analysis.diff.dataflow import Dataflow, is_float, is_matrix
from nbviz.analysis.kinds import op_kind
from nbviz.ir import Op, Var
from nbviz.ir.dialect import family

_LAYER_KINDS = ("conv", "attention", "recurrent", "norm", "pool", "embedding")


def layer_outputs(flow: Dataflow) -> set[Var]:
    """The floats that leave a module. Without modules, those that the main ops read or make."""
    made = {
        var: op
        for var in flow.sources
        if (op := var.producer) and (op not in flow.owners or var.is_summarized)
    }
    floats = {var: op for var, op in made.items() if is_float(var)} or made
    if any(flow.scopes.values()):
        layers = {var for var, op in floats.items() if _leaves_its_module(flow, var, op)}
    elif users := [op for op, weight in flow.uses if is_matrix(weight)]:
        layers = {var for var, op in floats.items() if op_kind(op) in _LAYER_KINDS}
        layers.update(var for op in users if (var := flow.operand(op)) and var in floats)
    else:
        layers = set(floats)
    layers = {var for var in layers if not is_folded_away(flow, var)}
    return layers.union(var for var in flow.program.fetches if var in made)


def is_folded_away(flow: Dataflow, var: Var) -> bool:
    """Exporters fold a batch norm into the layer before it, so the two count as one layer."""
    readers = {reader.producer for reader in flow.readers[var]}
    reader = readers.pop() if len(readers) == 1 else None
    is_product = var.producer is not None and op_kind(var.producer) in ("conv", "linear")
    return is_product and reader is not None and "batchnorm" in family(reader.type)


def fused_ops(flow: Dataflow, var: Var, compared: Container[Var]) -> list[Op]:
    """The op that made a value. If only that ends a fused layer, the layer's ops, product first."""
    ops = [var.producer] if var.producer else []
    own = list(ops)
    while ops and op_kind(ops[0]) in ("norm", "activation"):
        source = flow.operand(ops[0])
        if source is None or source in compared or source.producer is None:
            break
        ops.insert(0, source.producer)
        if op_kind(source.producer) in ("conv", "linear"):
            return ops
    return own


def _leaves_its_module(flow: Dataflow, var: Var, op: Op) -> bool:
    scope = flow.scopes[op]
    readers = (reader.producer for reader in flow.readers[var] if reader.producer)
    return any(flow.scopes[reader][: len(scope)] != scope for reader in readers)
