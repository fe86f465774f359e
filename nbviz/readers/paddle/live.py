"""Paddle's own program objects."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from nbviz.errors import NbvizError
from nbviz.program import Block, Op, Program, Var
from nbviz.program.desc import ProgramDesc
from nbviz.program.privacy import user_location
from nbviz.readers import Call
from nbviz.readers.files.running import Recorder
from nbviz.readers.paddle import legacy, pir, training
from nbviz.readers.paddle.executors import to_array
from nbviz.readers.paddle.run import run
from nbviz.readers.tracing import Progress, source_line

PROGRAMS = (paddle.base.framework.Program, paddle.pir.Program)

_PARAMETER_DETAILS = ("trainable", "optimize_attr", "regularizer", "do_model_average", "need_clip")


def load(source: Any) -> Program:
    if isinstance(source, paddle.pir.Program):
        program = read_pir(source, "program")
        training.group_by_phase(program, training.pir_phases(program.global_block().ops))
    else:
        program = _read_legacy(source)
    for var in _stored(program):
        holder = paddle.static.global_scope().find_var(var.name)
        if holder is not None and holder.get_tensor()._is_initialized():
            var.read = partial(_read_from, paddle.static.global_scope(), var.name)
        else:
            var.absent = "it is not initialized; run the startup program first"
    program.note_absent_weights()
    program.runner = partial(trace, source)
    return program


def trace(source: Any, call: Call) -> Program:
    program = load(source)
    if scheduler := getattr(source, "lr_scheduler", None):
        # Paddle's executor sets the rate from the scheduler before each run.
        rate = program.var(getattr(source, "lr_name", None) or scheduler._var_name)
        rate.read = partial(np.full, rate.shape, scheduler(), rate.dtype)
    return run_live(program, call, source if isinstance(source, paddle.pir.Program) else None)


def run_live(program: Program, call: Call, pir_source: Any) -> Program:
    """Run, and keep the weights as they were for this run: training goes on to change them."""
    try:
        return run(program, call, pir_source)
    finally:
        with closing(Progress(program.name)) as progress:
            recorder = Recorder(call, progress)
            for var in _stored(program):
                if var.read:
                    recorder.keep(var, var.read())


def read_pir(source: Any, name: str) -> Program:
    """Read the program as Paddle saves it, then add what only the live one knows."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.json")
        try:
            paddle.base.core.serialize_pir_program(source, str(path))
        except Exception as error:
            raise NbvizError(f"Paddle cannot serialize this program: {error}") from error
        program = pir.read_pir(pir.parse(path.read_bytes()), name)
    for op, live in paired_ops(program.global_block(), source.global_block()):
        op.location = user_location(reversed(live.callstack), source_line)
        # Asking other dialects for names crashes the process.
        if live.name().startswith("pd_op.") and not op.blocks:
            op.inputs = _renamed(op.inputs, live.get_input_names())
            op.outputs = _renamed(op.outputs, live.get_output_names())
    return program


def paired_ops(block: Block, live_block: Any) -> Iterator[tuple[Op, Any]]:
    for op, live in zip(block.ops, live_block.ops, strict=True):
        yield op, live
        for body, live_body in zip(op.blocks, live.blocks(), strict=False):
            yield from paired_ops(body, live_body)


def _renamed(slots: dict[str, list[Var]], names: list[str]) -> dict[str, list[Var]]:
    return dict(zip(names, slots.values(), strict=True)) if len(names) == len(slots) else slots


def _read_legacy(source: Any) -> Program:
    program = legacy.read_desc(ProgramDesc.FromString(source.desc.serialize_to_string()), "program")
    for block, live_block in zip(program.blocks, source.blocks, strict=True):
        for op, live_op in zip(block.ops, live_block.ops, strict=False):
            if live_op.has_attr("op_callstack"):
                op.location = user_location(reversed(live_op.attr("op_callstack")), source_line)
        # With details, Paddle prints variables in the order of its Python dict.
        block.vars = {
            name: block.vars[name] for name in live_block.vars if name in block.vars
        } | block.vars
        for name, var in block.vars.items():
            if (live := live_block.vars.get(name)) is not None:
                is_parameter = isinstance(live, paddle.base.framework.Parameter)
                shown = ("error_clip", *(_PARAMETER_DETAILS if is_parameter else ()))
                var.origin.details = {field: f"{getattr(live, field)}" for field in shown}
    return program


def _stored(program: Program) -> list[Var]:
    named = (var for block in program.blocks for var in block.vars.values())
    return [var for var in named if var.role in ("parameter", "buffer")]


def _read_from(scope: Any, name: str) -> Any:
    holder = scope.find_var(name)
    array = None if holder is None else to_array(holder.get_tensor())
    if array is None:
        raise NbvizError(f"{name} is no longer in Paddle's scope")
    return array
