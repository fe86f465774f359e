"""Paddle's own program objects."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import paddle

from nbviz.errors import NbvizError
from nbviz.formats.call import Call
from nbviz.formats.files.running import Recorder, stored_weights
from nbviz.formats.live.tracing import Progress, source_line
from nbviz.formats.paddle import legacy, training
from nbviz.formats.paddle.common import set_scales_apart
from nbviz.formats.paddle.desc import ProgramDesc
from nbviz.formats.paddle.executors import to_array
from nbviz.formats.paddle.live_pir import read_live_pir
from nbviz.formats.paddle.run import run
from nbviz.ir import Program
from nbviz.privacy import user_location

PROGRAMS = (paddle.base.framework.Program, paddle.pir.Program)

_PARAMETER_DETAILS = ("trainable", "optimize_attr", "regularizer", "do_model_average", "need_clip")


def load(source: Any) -> Program:
    if isinstance(source, paddle.pir.Program):
        program = read_live_pir(source, "program")
        training.group_by_phase(program, training.pir_phases(program.global_block().ops))
    else:
        program = _read_legacy(source)
    set_scales_apart(program)
    for var in stored_weights(program):
        holder = paddle.static.global_scope().find_var(var.name)
        if holder is not None and holder.get_tensor()._is_initialized():
            var.stored = partial(_read_from, paddle.static.global_scope(), var.name)
        else:
            var.absent = "Paddle's scope has no stored data yet; run the startup program first"
    program.note_absent_weights()
    program.runner = partial(trace, source)
    return program


def trace(source: Any, call: Call) -> Program:
    program = load(source)
    if scheduler := getattr(source, "lr_scheduler", None):
        # Paddle's executor sets the rate from the scheduler before each run.
        rate = program.var(getattr(source, "lr_name", None) or scheduler._var_name)
        rate.stored = partial(np.full, rate.shape, scheduler(), rate.dtype)
    return run_live(
        program, call, (lambda: source) if isinstance(source, paddle.pir.Program) else None
    )


def run_live(program: Program, call: Call, get_pir: Callable[[], Any] | None) -> Program:
    """Run, and keep the weights as they were for this run: training goes on to change them."""
    try:
        return run(program, call, get_pir)
    finally:
        with closing(Progress(program.name)) as progress:
            recorder = Recorder(program, call, progress)
            for var in stored_weights(program):
                if var.read:
                    recorder.keep(var, var.read())


def _read_legacy(source: Any) -> Program:
    program = legacy.read_desc(ProgramDesc.FromString(source.desc.serialize_to_string()), "program")
    for block, live_block in zip(program.blocks, source.blocks, strict=True):
        # The block comes first: it would keep an outdated message once its ops are serialized.
        block.own_origin = _own_origin(live_block.desc, block.origin)
        for at, op in enumerate(block.ops):
            op.own_origin = _own_origin(live_block.desc.op(at), op.origin)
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


def _own_origin(live_desc: Any, in_program: Any) -> Any:
    """After loading a file, Paddle serializes a block or an op otherwise than its program does."""
    own = type(in_program).FromString(live_desc.serialize_to_string())
    return None if own == in_program else own


def _read_from(scope: Any, name: str) -> Any:
    holder = scope.find_var(name)
    array = None if holder is None else to_array(holder.get_tensor())
    if array is None:
        raise NbvizError(f"{name} is no longer in Paddle's scope")
    return array
