"""The autograd graph behind some tensors."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import Any

import torch

from nbviz.errors import NbvizError
from nbviz.formats.torch.calls import flat_tensors
from nbviz.formats.torch.compat import PackedError, saved_value
from nbviz.formats.torch.dialect import DIALECT
from nbviz.formats.torch.variables import attribute, dtype_name, shape_of, stored_var
from nbviz.ir import Op, Program, Var
from nbviz.runs.run import Run


def read_autograd(tensors: dict[str, torch.Tensor]) -> Program:
    """One op per node, in the order of the forward pass. Tensors without a graph are left out."""
    outputs: dict[tuple[Any, int], Var] = {}
    for name, tensor in tensors.items():
        if tensor.grad_fn is not None:
            var = stored_var(name, tensor.detach(), "value")
            outputs.setdefault((tensor.grad_fn, tensor.output_nr), var)
    if not outputs:
        which = "this tensor has no" if len(tensors) == 1 else "none of these tensors has a"
        raise NbvizError(
            f"{which} grad_fn, so there is no graph behind it: it is a leaf, or it was "
            "made under no_grad or from tensors that do not require a gradient"
        )
    program = Program("autograd graph", format="PyTorch autograd", dialect=DIALECT)
    program.fetches = list(outputs.values())
    block = program.global_block()
    results: dict[Any, list[Var]] = {}
    for position, node in enumerate(_in_forward_order([node for node, _ in outputs])):
        if isinstance(node, torch._C._functions.AccumulateGrad):
            results[node] = [_add_leaf(program, node.variable)]
            continue
        op = Op(node.name().rpartition("::")[2])
        edges = [results[earlier][port] for earlier, port in node.next_functions if earlier]
        for var in edges:
            op.inputs.setdefault("input" if var.role == "value" else "parameter", []).append(var)
        _add_saved(program, op, node, position)
        op.outputs["out"] = results[node] = [
            outputs.get((node, port)) or Var(f"value_{position}.{port}", *_declared(metadata))
            for port, metadata in enumerate(node._input_metadata)
        ]
        block.add(op)
    return program


def _in_forward_order(ends: list[Any]) -> list[Any]:
    """A depth-first order without recursion, since graphs are thousands of nodes deep."""
    order = []
    visits: dict[Any, int] = defaultdict(int)
    pending = list(dict.fromkeys(ends))[::-1]
    while pending:
        node = pending[-1]
        visits[node] += 1
        if visits[node] == 1:
            earlier = [other for other, _ in node.next_functions if other is not None]
            pending += [other for other in reversed(earlier) if other not in visits]
        else:
            pending.pop()
            if visits[node] == 2:
                order.append(node)
    return order


def _add_leaf(program: Program, leaf: torch.Tensor) -> Var:
    if isinstance(leaf, torch.nn.Parameter):
        var = stored_var(f"parameter_{len(program.parameters)}", leaf, "parameter")
        program.parameters.append(var)
    else:
        var = stored_var(f"leaf_{len(program.feeds)}", leaf, "value")
        program.feeds.append(var)
    if leaf.grad is not None:
        program.run = program.run or Run()
        program.run.observe_gradient(var, leaf.grad)
    program.global_block().vars[var.name] = var
    return var


def _declared(metadata: Any) -> tuple[Any, str | None]:
    if metadata.is_nested_tensor:
        return None, dtype_name(metadata.dtype)
    return shape_of(metadata.shape), dtype_name(metadata.dtype)


def _add_saved(program: Program, op: Op, node: Any, position: int) -> None:
    for field in _saved_fields(node.__class__):
        slot = field.removeprefix("_")
        try:
            value = saved_value(node, field)
        except PackedError:
            op.attrs[slot] = "held by a checkpoint or a hook"
            continue
        except RuntimeError:
            op.attrs[slot] = "freed by the backward pass, or changed in place"
            continue
        if tensors := list(flat_tensors(value)):
            names = [f"{slot}_{position}.{port}" for port in range(len(tensors))]
            op.inputs[slot] = [
                stored_var(name, tensor.detach(), "constant")
                for name, tensor in zip(names, tensors, strict=True)
            ]
            program.global_block().vars.update(zip(names, op.inputs[slot], strict=True))
        elif value is not None and value != ():
            op.attrs[slot.removeprefix("saved_")] = attribute(value)


@lru_cache(maxsize=1024)
def _saved_fields(node_type: type) -> list[str]:
    return [f for f in dir(node_type) if f.startswith("_saved_") or f == "saved_tensors"]
