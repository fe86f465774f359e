"""Paddle 3's format: PIR, saved as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import orjson

from nbviz.errors import NbvizError
from nbviz.formats.files.conventions import shortest_float32
from nbviz.formats.files.damage import TOO_DEEP
from nbviz.formats.paddle import slots
from nbviz.formats.paddle.common import shape_of, take_constants, take_scope
from nbviz.formats.paddle.desc import Declaration
from nbviz.formats.paddle.dialect import DIALECT
from nbviz.formats.paddle.feed_fetch import in_column_order
from nbviz.ir import Block, Op, Program, Shareable, Var
from nbviz.ir.validate import MAX_BLOCK_DEPTH
from nbviz.privacy import without_folder

FORMAT = "Paddle PIR"
FLAGS = ("is_distributed", "is_parameter", "need_clip", "persistable", "stop_gradient", "trainable")
"""The attributes that describe an op's results, in the order that a parameter stores them."""

_DTYPES = {
    "ui8": "uint8",
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
    "vec": "list",
}
_PLACES = {0: "undefined", 1: "cpu", 2: "gpu"}
_BODY_LABELS = {"if": ("then", "else"), "pylayer": ("forward", "backward")}


def parse(data: bytes) -> Any:
    try:
        document = orjson.loads(data.decode(json.detect_encoding(data)))
    except ValueError as error:
        if "depth" in str(error):
            raise NbvizError(TOO_DEEP) from error
        raise NbvizError(f"it is truncated, or not valid JSON ({error})") from error
    match document:
        case {"base_code": {"magic": "pir"}}:
            return document
    raise NbvizError("it is JSON, but not a Paddle PIR program")


def read_pir(document: Any, name: str) -> Program:
    program = Program(name, format=FORMAT, dialect=DIALECT)
    (region,) = document["program"]["regions"]
    (top,) = region["blocks"]
    _Builder(program).fill(program.global_block(), top, depth=0)
    find_ports(program)
    return program


def find_ports(program: Program) -> None:
    ops = program.global_block().ops
    feeds = in_column_order([op for op in ops if op.type == "feed"])
    feeds += [op for op in ops if op.type == "data"]
    program.feeds = [var for op in feeds for var in op.output_vars if var.role == "value"]
    for op in in_column_order([op for op in ops if op.type == "fetch"]):
        program.fetches += [var for var in op.output_vars if var.role == "value"] or op.input_vars
    for block in program.blocks:
        block.vars = {var.name: var for var in block.vars.values()}


def add(block: Block, op: Op) -> None:
    """Append an op, and act on what its type means for its values."""
    if op.type == "yield":
        block.results = op.input_vars
    elif op.type == "parameter":
        (var,) = op.output_vars
        var.name, var.role = op.attrs["parameter_name"], "parameter"
        if var.origin.details.get("persistable") is False:
            # A recurrent layer's dropout state is scratch memory, which the op fills.
            var.role = "holder" if ".dropout_state" in var.name else "buffer"
            var.absent = "it is not persistable, so Paddle does not save it"
        else:
            block.program.parameters.append(var)
    _name_ports(op)
    take_constants(op)
    block.add(op)


def body_labels(op: Op) -> Iterator[str]:
    return chain(_BODY_LABELS.get(op.type, ()), repeat("body"))


class _Builder:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.values: dict[int, Var] = {}

    def fill(self, block: Block, source: Any, depth: int) -> None:
        if depth > MAX_BLOCK_DEPTH:
            raise NbvizError(f"blocks are nested more than {MAX_BLOCK_DEPTH} deep")
        block.args = [self.define(arg["#"], arg["TT"]) for arg in source.get("args", [])]
        block.vars.update((var.name, var) for var in block.args)
        for entry in source["ops"]:
            op = self.parameter(entry) if entry["#"] == "p" else self.op(entry, block, depth)
            add(block, op)

    def parameter(self, entry: Any) -> Op:
        *flags, name = entry["A"]
        var = self.define(entry["O"]["%"], entry["O"]["TT"])
        stated = zip(FLAGS, [*flags, *entry.get("OA", ())], strict=False)
        var.origin.details = {flag: bool(value) for flag, value in stated}
        return Op("parameter", outputs={"out": [var]}, attrs={"parameter_name": name})

    def op(self, entry: Any, block: Block, depth: int) -> Op:
        op = Op(entry["#"].partition(".")[2] or entry["#"])
        op.attrs = {attr["N"]: _plain(attr["N"], attr["AT"]) for attr in entry.get("A", ())}
        op.attrs.pop("op_callstack", None)
        take_scope(op, self.program)
        ids = [operand["%"] for operand in entry.get("I", ())]
        for slot, id in zip(slots.input_names(op.type, len(ids)), ids, strict=True):
            op.inputs[slot] = [self.find(id, op)] if id else []
        bodies = [body for region in entry.get("regions", ()) for body in region["blocks"]]
        for label, body in zip(body_labels(op), bodies, strict=False):
            op.blocks.append(self.program.create_block(block, label))
            self.fill(op.blocks[-1], body, depth + 1)
        results = entry.get("O", ())
        flags = {attr["N"]: _plain(attr["N"], attr["AT"]) for attr in entry.get("OA", ())}
        for at, slot in enumerate(slots.output_names(len(results))):
            var = self.define(results[at]["%"], results[at]["TT"])
            var.origin.details = {
                flag: each[at] for flag, each in flags.items() if flag in FLAGS and each[at:]
            }
            op.outputs[slot] = [] if results[at]["TT"]["#"] == "NULL" else [var]
        return op

    def define(self, id: int, type: Any) -> Var:
        var = self.values[id] = Var(f"%{id}" if id > 0 else f"%arg{-id}", origin=Declaration())
        if type["#"] == "0.t_dtensor":
            type, dims = type["D"][:2]
            var.shape = shape_of(dims)
        kind = type["#"].partition(".t_")[2]
        var.dtype = _DTYPES.get(kind, kind or None)
        return var

    def find(self, id: int, reader: Op) -> Var:
        if id not in self.values:
            reader.problem = Shareable(f"It reads %{id}, which no earlier op gives.")
            return Var(f"%{id}", absent="no earlier op gives this value")
        return self.values[id]


def _name_ports(op: Op) -> None:
    """Values have no names of their own, so they take those they are fed and fetched by."""
    if op.type in ("data", "feed"):
        (var,) = op.output_vars
        var.name = op.attrs["name"]
        if var.origin.details.get("persistable"):
            var.role = "buffer"
    elif op.type == "fetch" and op.input_vars:
        (fetched,), (result,) = op.input_vars, op.output_vars
        if fetched.name.startswith("%") and fetched.role == "value":
            fetched.name, result.role = op.attrs["name"], "holder"
        else:
            result.name = op.attrs["name"]


def _plain(name: str, attr: Any) -> Any:
    kind, data = attr["#"].partition(".a_")[2], attr.get("D")
    if "VD" in attr:
        return float(attr["VD"])
    if kind == "array":
        return [_plain(name, member) for member in data]
    if kind == "f32":
        return shortest_float32(data)
    if kind == "str":
        return without_folder(name, data)
    if kind == "place":
        return _PLACES.get(data[0], data)
    if kind == "scalar" and isinstance(data, list):
        # A dtype, then the value or the two parts of a complex one.
        return data[1] if len(data) == 2 else complex(*data[1:])
    return data
