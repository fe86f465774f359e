"""Every format and framework: the built-in ones, and those that other packages declare."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points

from nbviz.formats import (
    arrays,
    checkpoints,
    foreign,
    history,
    jax,
    keras,
    onnx,
    paddle,
    pt2,
    tflite,
    torch,
)
from nbviz.formats.files.stored import StoredFile
from nbviz.formats.format import Format
from nbviz.ir import Program

ENTRY_POINT_GROUP = "nbviz.formats"

FRAMEWORKS = (onnx.FRAMEWORK, paddle.FRAMEWORK, torch.FRAMEWORK, jax.FRAMEWORK)
"""In the order in which they are offered an object. JAX takes any function that is left."""

BUILT_IN = (
    history.FORMAT,
    tflite.FORMAT,
    checkpoints.SAFETENSORS,
    checkpoints.GGUF,
    paddle.FORMAT,
    pt2.FORMAT,
    checkpoints.PICKLES,
    keras.FORMAT,
    arrays.FORMAT,
    onnx.TEXT,
    *foreign.FORMATS,
    checkpoints.HUGGING_FACE,
    onnx.FORMAT,
)
"""In the order in which they sniff a file. ONNX has the weakest mark."""


@cache
def formats() -> tuple[Format, ...]:
    """Other packages' come first, since theirs may be a special case of JSON or of zip."""
    return (*_plugins(), *BUILT_IN)


def name_endings() -> tuple[str, ...]:
    """How the name of a file that nbviz opens may end."""
    lists = ((*each.suffixes, *each.shared_suffixes, *each.filenames) for each in formats())
    return tuple(dict.fromkeys(ending for endings in lists for ending in endings))


def _plugins() -> Iterator[Format]:
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            found = entry.load()
            if not isinstance(found, Format):
                raise TypeError(f"{entry.value} is not an nbviz.Format")
        except Exception as error:  # One broken package must not stop the other formats.
            warnings.warn(f"nbviz cannot use the format {entry.name!r}: {error}", stacklevel=1)
        else:
            yield replace(found, read=partial(_validated, found.read)) if found.read else found


def _validated(read: Callable[[StoredFile], Program], file: StoredFile) -> Program:
    """The built-in readers validate by themselves, to tell a damaged file from their own bug."""
    program = read(file)
    program.validate()
    return program
