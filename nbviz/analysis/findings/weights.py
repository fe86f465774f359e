"""Weights that no op reads, and weights that want a gradient and get none."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from nbviz.analysis.findings.graph import Graph
from nbviz.formats.live.notes import UNSEEN
from nbviz.formatting import format_count
from nbviz.ir import Finding, Op, Var
from nbviz.ir.dialect import family

_IDLE_BY_DESIGN = re.compile(r"mask_token|masked_\w*embed|expert")
"""A mask's embedding serves only in pretraining, and a router leaves some experts out."""
_FLAT = frozenset({"ceil", "floor", "round", "sign", "trunc"})
"""Their slope is zero everywhere."""
_STOPPING = frozenset({"data", "detach", "stopgradient"})
_MOST_NAMED = 3


def unused_weights(graph: Graph) -> Iterator[Finding]:
    program = graph.program
    if UNSEEN in program.notes or not program.fetches or any(op.failure for op in program.ops):
        return
    used = {var for op in program.ops for var in op.input_vars}.union(program.fetches)
    used.update(var for block in program.blocks for var in block.results)
    wanted = [var for var in program.parameters if var.trainable is not False and var.size != 0]
    unused = [var for var in wanted if var not in used and not _IDLE_BY_DESIGN.search(var.name)]
    if not unused:
        return
    busy = {path for var in program.parameters if var in used for path in _paths(var.name)}
    by_module: dict[str, list[Var]] = defaultdict(list)
    for var in unused:
        by_module[next((path for path in _paths(var.name) if path not in busy), var.name)].append(
            var
        )
    # The same weight of every layer is one cause.
    alike: dict[str, list[str]] = defaultdict(list)
    for name in by_module:
        alike[re.sub(r"\d+", "", name)].append(name)
    for names in alike.values():
        weights = [var for name in names for var in by_module[name]]
        is_module = names[0] != weights[0].name and program.run is not None
        verb = f"{'are' if names[1:] else 'is'} never {'called' if is_module else 'used'}"
        message = f"{_listed(names)} {verb}: {_parameters(weights, 'take')} no part in the result."
        yield Finding("unused", message, None, weights[0])


def weights_without_gradient(graph: Graph) -> Iterator[Finding]:
    program = graph.program
    if not any(var.grad_summary for var in (*program.fetches, *program.parameters)):
        return
    if any(op.failure for op in program.ops) or not program.fetches:
        return
    cuts = _cuts(graph)
    starved: dict[Op, list[Var]] = defaultdict(list)
    for var in program.parameters:
        is_wanted = var.trainable is not False and "float" in str(var.dtype)
        if is_wanted and var in cuts and not _has_gradient(var):
            starved[cuts[var]].append(var)
    for op, weights in starved.items():
        if _is_flat(op):
            why = f"the slope of {graph.name(op)} is zero"
        elif family(op.type) in _STOPPING or "float" not in str(op.output_vars[0].dtype):
            why = f"{graph.name(op)} stops it"
        elif any(_has_gradient(v) for r in _readers(graph, op) for v in r.output_vars):
            why = f"{graph.name(op)} ran with gradients off"
        else:
            why = f"the result of {graph.name(op)} does not reach the loss"
        count = _parameters(weights, "get")
        message = f"{_owners(weights)}: {count} no gradient, since {why}."
        yield Finding("no-gradient", message, op, weights[0])


def _cuts(graph: Graph) -> dict[Var, Op]:
    """For each value without a gradient, the op at which its way to the loss is cut.

    A gradient that is zero for another reason, as a fresh LoRA's is, has no such op.
    """
    cuts: dict[Var, Op] = {}
    for op in reversed(graph.ops):
        results = op.output_vars
        later = next((cuts[var] for var in results if var in cuts), None)
        cut: Op | None
        if any(map(_has_gradient, results)):
            cut = op if _is_flat(op) or family(op.type) in _STOPPING else None
        elif any(var.grad_summary for var in results):
            cut = later
        else:
            stops = family(op.type) in (*_STOPPING, "argmax", "argmin")
            cut = op if results and (stops or later is None) else later
        for var in op.input_vars:
            if cut is not None and not _has_gradient(var):
                cuts.setdefault(var, cut)
    return cuts


def _readers(graph: Graph, op: Op) -> list[Op]:
    return [reader for var in op.output_vars for reader in graph.readers.get(var, ())]


def _is_flat(op: Op) -> bool:
    inner = [each for body in op.blocks for each in body.ops]
    return family(op.type) in _FLAT or (len(inner) == 1 and _is_flat(inner[0]))


def _has_gradient(var: Var) -> bool:
    return var.grad_summary is not None and var.grad_summary.zeros < var.grad_summary.count


def _paths(name: str) -> list[str]:
    """The modules around a weight, from the outermost."""
    return [name[: found.start()] for found in re.finditer(r"[./\[]", name) if found.start()]


def _owners(weights: list[Var]) -> str:
    if len(weights) == 1:
        return weights[0].name
    modules = [(_paths(var.name) or [var.name]) for var in weights]
    shared = [path for path in modules[0] if all(path in paths for paths in modules)]
    return shared[-1] if shared else _listed(list(dict.fromkeys(paths[-1] for paths in modules)))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _parameters(weights: list[Var], verb: str) -> str:
    count = sum(var.size or 0 for var in weights)
    return f"1 parameter {verb}s" if count == 1 else f"{format_count(count)} parameters {verb}"
