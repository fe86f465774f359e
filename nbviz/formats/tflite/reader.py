"""From a `.tflite` file to its program."""

from __future__ import annotations

from functools import partial

from nbviz.formats.files.stored import StoredFile
from nbviz.formats.tflite.graph import build
from nbviz.formats.tflite.parsing import parse
from nbviz.formats.tflite.run import run
from nbviz.formats.tflite.sizes import settle_sizes
from nbviz.ir import Program


def read_file(file: StoredFile) -> Program:
    model = parse(file)
    program = build(model, model.signatures)
    settle_sizes(program)
    program.runner = partial(run, model)
    program.validate()
    return program
