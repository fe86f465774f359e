"""A live PIR program.

It is read op by op, because Paddle's serializer deletes ops from the program that it is given.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import paddle

from nbviz.formats.files.conventions import shortest_float32
from nbviz.formats.live.tracing import source_line
from nbviz.formats.paddle import pir, slots
from nbviz.formats.paddle.common import shape_of, take_scope
from nbviz.formats.paddle.desc import Declaration
from nbviz.formats.paddle.dialect import DIALECT
from nbviz.ir import Block, Op, Program, Var
from nbviz.privacy import user_location, without_folder


def read_live_pir(source: Any, name: str) -> Program:
    program = Program(name, format=pir.FORMAT, dialect=DIALECT)
    _Builder(program).fill(program.global_block(), source.global_block())
    pir.find_ports(program)
    return program


def paired_ops(block: Block, live_block: Any) -> Iterator[tuple[Op, Any]]:
    for op, live in zip(block.ops, live_block.ops, strict=True):
        yield op, live
        for body, live_body in zip(op.blocks, live.blocks(), strict=True):
            yield from paired_ops(body, live_body)


class _Builder:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.values: dict[int, Var] = {}

    def fill(self, block: Block, live_block: Any) -> None:
        block.args = [self.define(value) for value in live_block.args()]
        by_name = {name: self.define(value) for name, value in live_block.kwargs().items()}
        for name, var in by_name.items():
            var.name = name
        block.args += by_name.values()
        block.vars.update((var.name, var) for var in block.args)
        for live in live_block.ops:
            pir.add(block, self.op(live, block))

    def op(self, live: Any, block: Block) -> Op:
        dialect, _, kind = live.name().partition(".")
        op = Op(kind, location=user_location(reversed(live.callstack), source_line))
        op.attrs = {k: _plain(k, value) for k, value in live.attrs().items() if k != "op_callstack"}
        flags = {flag: op.attrs.pop(flag) for flag in pir.FLAGS if flag in op.attrs}
        take_scope(op, self.program)
        operands, results = live.operands_source(), live.results()
        names = slots.input_names(kind, len(operands)), slots.output_names(len(results))
        # Asking other ops for their slot names crashes the process.
        if dialect == "pd_op" and not live.num_regions():
            own = live.get_input_names(), live.get_output_names()
            names = own if list(map(len, own)) == list(map(len, names)) else names
        for slot, value in zip(names[0], operands, strict=True):
            op.inputs[slot] = [self.values[value.hash()]] if value.initialized() else []
        for label, live_body in zip(pir.body_labels(op), live.blocks(), strict=False):
            op.blocks.append(self.program.create_block(block, label))
            self.fill(op.blocks[-1], live_body)
        for at, (slot, value) in enumerate(zip(names[1], results, strict=True)):
            op.outputs[slot] = [self.define(value)] if value.initialized() else []
            for var in op.outputs[slot]:
                var.origin.details = {flag: each[at] for flag, each in flags.items() if each[at:]}
        return op

    def define(self, value: Any) -> Var:
        var = Var(f"%{len(self.values) + 1}", origin=Declaration())
        if value.is_dense_tensor_type():
            var.shape, var.dtype = shape_of(value.shape), _dtype_name(value.dtype)
        elif value.is_combine():
            var.dtype = "list"
        self.values[value.hash()] = var
        return var


def _dtype_name(dtype: Any) -> str:
    return str(dtype.name.lower())


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(name, member) for member in value]
    if isinstance(value, paddle.base.core.DataType):
        return _dtype_name(value)
    if isinstance(value, paddle.base.core.Place):
        return re.sub(r"^Place\(|(:\d+)?\)$", "", str(value))
    if isinstance(value, float):
        is_float32 = abs(value) < 1e38 and float(np.float32(value)) == value
        return shortest_float32(value) if is_float32 and name not in ("value", "values") else value
    if isinstance(value, bool | int | complex):
        return value
    return without_folder(name, value if isinstance(value, str) else str(value))
