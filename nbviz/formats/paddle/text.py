"""The one printer: Paddle's `to_string`, for programs from every source."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.paddle.desc import TENSOR_ATTRS, BlockDesc, Declaration, OpDesc, ProgramDesc
from nbviz.formats.paddle.describe import (
    MAX_PRINTED_ELEMENTS,
    declared_vars,
    describe_op,
    describe_var,
    stored_desc,
)
from nbviz.ir.model import Block, Op, Program
from nbviz.ir.var import Var
from nbviz.privacy import without_folder

_LINE_START = re.compile(r"\n(?=.)")


class UninitializedFieldError(NbvizError, ValueError):
    """`to_string(throw_on_error=True)` met a required field that is not set."""


class ArgumentTypeError(NbvizError, AssertionError, TypeError):
    """An argument of `to_string` is not a bool. Paddle raises `AssertionError`."""


def to_string(item: Program | Block | Op | Var, throw_on_error: bool, with_details: bool) -> str:
    for name, value in (("throw_on_error", throw_on_error), ("with_details", with_details)):
        if not isinstance(value, bool):
            raise ArgumentTypeError(
                f"The type of {name} parameter is wrong, expected bool, but received {type(value)}."
            )
    return _Printer(throw_on_error, with_details).text(item)


def page_text(item: Program | Op, with_details: bool) -> str:
    """`to_string` for a page: call stacks cut to `file.py:12`, no folders, no large tensors."""
    return _Printer(False, with_details, for_page=True).text(item)


def page_texts(items: Iterable[Program | Op]) -> list[tuple[str, str]]:
    """`page_text` of each, without and with details, describing every op only once."""
    plain = _Printer(False, False, for_page=True)
    detailed = replace(plain, with_details=True)
    return [(plain.text(item), detailed.text(item)) for item in items]


@dataclass
class _Printer:
    throw_on_error: bool
    with_details: bool
    for_page: bool = False
    descs: dict[Op | Var, Any] = field(default_factory=dict)
    messages: dict[Op | Var, str] = field(default_factory=dict)

    def text(self, item: Program | Block | Op | Var) -> str:
        if isinstance(item, Var):
            return self.member_message(item) + self.details(_var_details(item))
        if isinstance(item, Op):
            stored = isinstance(item.origin, OpDesc)
            details = {"location": item.location} if item.location and not stored else {}
            return self.member_message(item) + self.details(details)
        if isinstance(item, Block):
            if self.with_details:
                return self.detailed(item)
            return self.message(item.own_origin or self.block_desc(item))
        return self.program(item)

    def program(self, program: Program) -> str:
        stored = program.origin if isinstance(program.origin, ProgramDesc) else ProgramDesc()
        if not self.with_details:
            desc = ProgramDesc(**{key.name: value for key, value in stored.ListFields()[1:]})
            for block in program.blocks:
                desc.blocks.add().CopyFrom(self.block_desc(block))
            return self.message(desc)
        parts = [self.detailed(block) for block in program.blocks]
        for name in ("version", "op_version_map"):
            inner = textwrap.indent(self.message(getattr(stored, name)), "  ")
            parts.append(f"{name} {{\n  {inner}}}\n")
        return "".join(parts)

    def detailed(self, block: Block) -> str:
        parent_idx = getattr(block.origin, "parent_idx", block.parent_idx)
        parts = [f"blocks {{\n  idx: {block.idx}\n  parent_idx: {parent_idx}"]
        for label, members in (("vars", declared_vars(block)), ("ops", block.ops)):
            for member in members:
                inner = _LINE_START.sub("\n    ", self.text(member))
                parts.append(f"\n  {label} {{\n    {inner}  }}")
        return "".join([*parts, "\n}"])

    def block_desc(self, block: Block) -> Any:
        desc = BlockDesc(idx=block.idx, parent_idx=block.parent_idx)
        variables = declared_vars(block)
        if isinstance(block.origin, BlockDesc):
            desc.CopyFrom(block.origin)
            del desc.ops[:]
            variables = [var for var in variables if stored_desc(var) is None]
        # `extend` would refuse a message that lacks a required field.
        for var in variables:
            desc.vars.add().CopyFrom(self.desc(var))
        for op in block.ops:
            desc.ops.add().CopyFrom(self.op_desc(op, op.origin) if op.own_origin else self.desc(op))
        return desc

    def desc(self, item: Op | Var) -> Any:
        if item not in self.descs:
            if isinstance(item, Op):
                self.descs[item] = self.op_desc(item, item.own_origin or item.origin)
            else:
                self.descs[item] = describe_var(item)
        return self.descs[item]

    def member_message(self, item: Op | Var) -> str:
        if item not in self.messages:
            self.messages[item] = self.message(self.desc(item))
        return self.messages[item]

    def op_desc(self, op: Op, origin: Any) -> Any:
        described = origin if isinstance(origin, OpDesc) else describe_op(op)
        if not self.for_page:
            return described
        desc = OpDesc()
        desc.CopyFrom(described)
        for attr in desc.attrs:
            if attr.name == "op_callstack":
                attr.ClearField("s")
                attr.strings[:] = [op.location] if op.location else []
            elif attr.name in TENSOR_ATTRS and described is origin:
                self.leave_out_elements(attr)
            elif attr.s and isinstance(attr.s, str):
                attr.s = without_folder(attr.name, attr.s)
        return desc

    def leave_out_elements(self, attr: Any) -> None:
        for key, value in attr.ListFields():
            is_list = not isinstance(value, str) and hasattr(value, "append")
            if is_list and len(value) > MAX_PRINTED_ELEMENTS:
                attr.s = f"({len(value)} values left out)"
                attr.ClearField(key.name)

    def message(self, desc: Any) -> str:
        if self.throw_on_error and (missing := desc.FindInitializationErrors()):
            raise UninitializedFieldError(
                f"{list(missing)} are not initialized.\nThe message is {desc}:\n"
            )
        return str(desc)

    def details(self, details: dict[str, Any]) -> str:
        lines = (f"{name}: {value}\n" for name, value in details.items())
        return "".join(lines) if self.with_details else ""


def _var_details(var: Var) -> dict[str, Any]:
    if isinstance(var.origin, Declaration):
        return var.origin.details
    return {} if var.role == "value" else {"role": var.role}
