"""Paddle programs: saved files, which need no Paddle to read, and live objects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nbviz.program import Program
from nbviz.program.desc import ProgramDesc
from nbviz.readers.files.stored import StoredFile
from nbviz.readers.paddle import legacy, pir, training
from nbviz.readers.paddle.weights import attach_weights

if TYPE_CHECKING:
    from nbviz.readers import Call


def is_program(obj: object) -> bool:
    return False


def load(source: object) -> Program | None:
    return None


def trace(source: object, call: Call) -> Program | None:
    return None


def read_desc_file(file: StoredFile) -> Program:
    desc = ProgramDesc.FromString(file.read(0, file.size).tobytes())
    program = legacy.read_desc(desc, _name(file))
    attach_weights(file, legacy.stored_vars(program))
    program.note_absent_weights()
    return program


def read_pir_file(file: StoredFile) -> Program:
    program = pir.read_pir(pir.parse(file.read(0, file.size).tobytes()), _name(file))
    training.group_by_phase(program, training.pir_phases(program.global_block().ops))
    attach_weights(file, program.parameters)
    program.note_absent_weights()
    return program


def _name(file: StoredFile) -> str:
    return file.path.parent.name if file.path.name == "__model__" else file.path.name
