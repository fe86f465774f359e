"""Paddle programs: saved files, which need no Paddle to read, and live objects."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from nbviz.filenames import shown_name
from nbviz.program import Program, Var
from nbviz.program.desc import ProgramDesc
from nbviz.readers.files.damage import diagnosed_by
from nbviz.readers.files.stored import StoredFile
from nbviz.readers.paddle import damage, legacy, pir, training
from nbviz.readers.paddle.common import set_scales_apart
from nbviz.readers.paddle.weights import attach_weights

if TYPE_CHECKING:
    from nbviz.readers import Call


def is_program(obj: object) -> bool:
    from nbviz.readers.paddle import live

    return isinstance(obj, live.PROGRAMS)


def load(source: object) -> Program | None:
    from nbviz.readers.paddle import layers, live

    if is_program(source):
        return live.load(source)
    return layers.load(source) if layers.is_convertible(source) else None


def trace(source: object, call: Call) -> Program | None:
    from nbviz.readers.paddle import layers, live

    if is_program(source):
        return live.trace(source, call)
    return layers.trace(source, call) if layers.is_convertible(source) else None


def read_desc_file(file: StoredFile) -> Program:
    desc = ProgramDesc.FromString(file.read(0, file.size).tobytes())
    with diagnosed_by(damage.check_desc, desc):
        program = legacy.read_desc(desc, _name(file))
        program.validate()
    return _with_weights(program, file, legacy.stored_vars(program))


def read_pir_file(file: StoredFile) -> Program:
    document = pir.parse(file.read(0, file.size).tobytes())
    with diagnosed_by(damage.check_pir, document):
        program = pir.read_pir(document, _name(file))
        training.group_by_phase(program, training.pir_phases(program.global_block().ops))
        program.validate()
    return _with_weights(program, file, program.parameters)


def _with_weights(program: Program, file: StoredFile, stored: list[Var]) -> Program:
    attach_weights(file, stored)
    set_scales_apart(program)
    program.note_absent_weights()
    program.runner = partial(_run_file, file, program.format == pir.FORMAT)
    return program


def _run_file(file: StoredFile, is_pir: bool, call: Call) -> Program:
    from nbviz.readers.files.running import require

    require("paddle", "paddlepaddle")
    from nbviz.readers.paddle.executors import deserialize_pir
    from nbviz.readers.paddle.run import run

    if is_pir:
        return run(read_pir_file(file), call, partial(deserialize_pir, file))
    return run(read_desc_file(file), call)


def _name(file: StoredFile) -> str:
    return shown_name(file.path.parent) if file.name == "__model__" else file.name
