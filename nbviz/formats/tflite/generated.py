"""The classes that are generated from TFLite's schema, loaded one at a time.

Importing their package loads all 190 modules, which takes longer than reading a model.
"""

from __future__ import annotations

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from flatbuffers.table import Table


@cache
def generated(name: str) -> Any:
    package = find_spec("tflite")
    spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ImportError(f"the package tflite is missing, or has no {name}")
    spec.loader.exec_module(module := module_from_spec(spec))
    return getattr(module, name)


@cache
def names_of(enum: str) -> dict[int, str]:
    return {number: name for name, number in vars(generated(enum)).items() if name[0] != "_"}


def read_as(name: str, table: Table) -> Any:
    """Its accessors that give another class would import the package, so none is called."""
    record = generated(name)()
    record.Init(table.Bytes, table.Pos)
    return record
