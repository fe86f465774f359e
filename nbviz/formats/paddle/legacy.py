"""Paddle's legacy format: one `ProgramDesc` message."""

from __future__ import annotations

from collections import Counter
from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.files.conventions import shortest_float32
from nbviz.formats.paddle import training
from nbviz.formats.paddle.common import shape_of, take_constants, take_scope
from nbviz.formats.paddle.desc import ATTR_FIELDS, DTYPES, TYPES, Declaration
from nbviz.formats.paddle.dialect import DIALECT
from nbviz.formats.paddle.feed_fetch import in_column_order
from nbviz.ir import Block, Op, Program, Role, Shareable, Var
from nbviz.ir.validate import MAX_BLOCK_DEPTH
from nbviz.privacy import user_location, without_folder

FETCH_OPS = ("fetch", "fetch_v2")

_HOLDERS = {TYPES[name] for name in ("FEED_MINIBATCH", "FETCH_LIST", "FEED_LIST", "STEP_SCOPES")}
_TYPE_NAMES = {number: name.lower() for name, number in TYPES.items()}
_DTYPE_ATTRS = frozenset({"dtype", "in_dtype", "out_dtype"})
_LIST_FIELDS = frozenset({"ints", "longs", "bools", "float64s", "vars_name"})
_LEFT_OUT = "@EMPTY@"

_Key = tuple[int, str]
"""A variable: the block that declares it, and its name."""


def read_desc(desc: Any, name: str) -> Program:
    if not desc.blocks:
        raise NbvizError("the Paddle program has no blocks")
    return _Builder(desc, name).build()


def is_dense(var: Var) -> bool:
    return var.origin is not None and var.origin.desc.type.type == TYPES["DENSE_TENSOR"]


def stored_vars(program: Program) -> list[Var]:
    """The variables whose values are saved with the program."""
    named = {var.name: var for block in program.blocks for var in block.vars.values()}
    return [var for var in named.values() if is_dense(var) and var.origin.desc.persistable]


class _Builder:
    def __init__(self, desc: Any, name: str) -> None:
        self.desc = desc
        self.program = Program(name, format="Paddle ProgramDesc", dialect=DIALECT)
        self.program.origin = desc
        self.program.blocks = [Block(self.program, idx) for idx in range(len(desc.blocks))]
        self.declared: dict[_Key, Var] = {}
        self.latest: dict[_Key, Var] = {}
        self.used: set[Var] = set()
        self.entered: set[Block] = set()

    def build(self) -> Program:
        program = self.program
        for block, block_desc in zip(program.blocks, self.desc.blocks, strict=True):
            block.origin, block.parent_idx = block_desc, block_desc.parent_idx
            if block_desc.idx != block.idx or not -1 <= block.parent_idx < block.idx:
                raise NbvizError(f"block {block.idx} has a wrong idx or parent_idx")
            for var_desc in block_desc.vars:
                self.declared[block.idx, var_desc.name] = _declare(var_desc)
        self.latest = dict(self.declared)
        for block in program.blocks:
            if block not in self.entered:
                self.fill(block, depth=0)
            block.vars.clear()
        for (idx, name), var in self.declared.items():
            # A weight's name means its stored value, even if an op writes it again.
            keeps_name = var.role in ("parameter", "buffer")
            program.blocks[idx].vars[name] = var if keeps_name else self.latest[idx, name]
        self.find_ports()
        training.group_by_phase(program, training.legacy_phases(program.global_block().ops))
        program.parameters = [var for var in stored_vars(program) if var.role == "parameter"]
        self.mark_constants()
        return program

    def fill(self, block: Block, depth: int) -> None:
        if depth > MAX_BLOCK_DEPTH:
            raise NbvizError(f"blocks are nested more than {MAX_BLOCK_DEPTH} deep")
        self.entered.add(block)
        visible = self.visible_blocks(block)
        for desc in block.origin.ops:
            op = Op(desc.type, origin=desc)
            for slot in desc.inputs:
                keys = self.keys(slot, visible, op)
                op.inputs[slot.parameter] = [self.latest[key] for key in keys]
            self.used.update(op.input_vars)
            self.read_attrs(op)
            writes = {slot.parameter: self.keys(slot, visible, op) for slot in desc.outputs}
            for body in op.blocks:
                body.parent_idx = block.idx
                self.fill(body, depth + 1)
                written = (self.latest[key] for keys in writes.values() for key in keys)
                own = set(body.ops)
                body.results = [var for var in written if var.producer in own]
            op.outputs = {slot: list(map(self.write, keys)) for slot, keys in writes.items()}
            block.add(op)

    def visible_blocks(self, block: Block) -> list[int]:
        """Where names are looked up. The body of a gradient op also sees its forward body."""
        visible: list[int] = []
        idx = block.idx
        while idx >= 0:
            desc = self.desc.blocks[idx]
            visible += [idx, desc.forward_block_idx] if desc.forward_block_idx > 0 else [idx]
            if len(visible) > 2 * MAX_BLOCK_DEPTH:
                raise NbvizError(f"blocks are nested more than {MAX_BLOCK_DEPTH} deep")
            idx = desc.parent_idx
        return visible

    def keys(self, slot: Any, visible: list[int], op: Op) -> list[_Key]:
        keys = []
        for name in slot.arguments:
            if name == _LEFT_OUT:
                continue
            key = next(((idx, name) for idx in visible if (idx, name) in self.declared), None)
            if key is None:
                key = (-1, name)
                self.latest.setdefault(key, Var(name, absent="the program does not declare it"))
                if op.type in ("feed", *FETCH_OPS):
                    op.problem = Shareable(f"The program has no variable named {name}.")
            keys.append(key)
        return keys

    def write(self, key: _Key) -> Var:
        var = self.latest[key]
        if var in self.used or var.role != "value":
            role: Role = "holder" if var.role == "holder" else "value"
            var = self.latest[key] = Var(
                var.name, var.shape, var.dtype, role=role, origin=var.origin
            )
        self.used.add(var)
        return var

    def read_attrs(self, op: Op) -> None:
        for attr in op.origin.attrs:
            name, field = attr.name, ATTR_FIELDS[attr.type]
            value = getattr(attr, field)
            if name == "op_callstack":
                op.location = user_location(map(_text, reversed(attr.strings)))
            elif field == "block_idx":
                op.attrs[name] = self.body(op, value)
            elif field == "blocks_idx":
                op.attrs[name] = [self.body(op, idx) for idx in value]
            else:
                op.attrs[name] = _plain(name, field, value)
        take_scope(op, self.program)

    def body(self, op: Op, idx: int) -> Block:
        if not 0 <= idx < len(self.program.blocks):
            raise NbvizError(f"it is truncated or damaged: {op.type} refers to no block ({idx})")
        body = self.program.blocks[idx]
        if body not in self.entered:
            self.entered.add(body)
            body.label = "body"
            op.blocks.append(body)
        return body

    def find_ports(self) -> None:
        program, block = self.program, self.program.global_block()
        feeds = in_column_order([op for op in block.ops if op.type == "feed"])
        fetches = in_column_order([op for op in block.ops if op.type in FETCH_OPS])
        program.feeds = [var for op in feeds for var in op.output_vars]
        program.fetches = [var for op in fetches for var in op.input_vars]
        if not feeds:
            # A program gets its feed ops when it is run or saved.
            declared = (var for (idx, _), var in self.declared.items() if idx == 0)
            program.feeds = [var for var in declared if var.origin.desc.need_check_feed]

    def mark_constants(self) -> None:
        ops = self.program.ops
        writes = Counter(var.name for op in ops for var in op.output_vars)
        for op in ops:
            take_constants(op)
            for var in op.output_vars:
                # A name that is written again is a loop's state, which starts from this value.
                if var.role == "constant" and writes[var.name] > 1:
                    var.role = "value"


def _declare(desc: Any) -> Var:
    kind = desc.type.type
    var = Var(desc.name, origin=Declaration(desc))
    if kind in _HOLDERS:
        var.role = "holder"
    elif kind in (TYPES["DENSE_TENSOR"], TYPES["SELECTED_ROWS"]):
        dense = kind == TYPES["DENSE_TENSOR"]
        tensor = desc.type.dense_tensor.tensor if dense else desc.type.selected_rows
        if tensor.HasField("data_type"):
            var.dtype = DTYPES.get(tensor.data_type)
        var.shape = shape_of(tensor.dims) if tensor.ListFields() else None
        var.role = "parameter" if desc.persistable else "value"
    else:
        var.dtype = _TYPE_NAMES[kind]
    return var


def _plain(name: str, field: str, value: Any) -> Any:
    if field == "i":
        return DTYPES.get(value, value) if name in _DTYPE_ATTRS else value
    if field in _LIST_FIELDS:
        return value[:]
    if field == "s":
        return without_folder(name, _text(value))
    convert = _CONVERTERS.get(field.removesuffix("s"))
    if convert is None:
        return value
    return list(map(convert, value)) if field.endswith("s") else convert(value)


def _text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def _scalar(scalar: Any) -> Any:
    return (scalar.b, scalar.i, scalar.r, complex(scalar.c.r, scalar.c.i))[scalar.type - 1]


_CONVERTERS: dict[str, Any] = {
    "f": shortest_float32,
    "float": shortest_float32,
    "string": _text,
    "scalar": _scalar,
}
