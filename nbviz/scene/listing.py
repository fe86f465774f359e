"""A program as its framework's own ops, one a line."""

from __future__ import annotations

from collections.abc import Iterable

from nbviz.ir import Block, Op, Program, Var
from nbviz.outline.text import literal, shorten
from nbviz.scene.details import attribute_text

LONGEST_ATTRIBUTE = 80
INDENT = "    "


class Listing:
    """Details are the names of slots, the types of weights, and each op's place in the source."""

    def __init__(self, *, with_details: bool) -> None:
        self._with_details = with_details
        self._lines: list[str] = []
        self.line_of: dict[Op, int] = {}

    def program(self, program: Program) -> str:
        self._add(0, f"{program.name}({_typed(program.feeds)}):")
        self._block(program.global_block(), program.fetches, 1)
        return "\n".join(self._lines) + "\n"

    def op(self, op: Op) -> str:
        operands = [self._operand(slot, members) for slot, members in op.inputs.items() if members]
        for name, value in op.attrs.items():
            if not isinstance(value, Block):
                operands.append(f"{name}={shorten(attribute_text(value), LONGEST_ATTRIBUTE)}")
        results = f"{_typed(op.output_vars)} = " if op.output_vars else ""
        remarks = (".".join(op.scope), self._with_details and op.location)
        remark = " ".join(text for text in remarks if text)
        return _one_line(f"{results}{op.type}({', '.join(operands)}){remark and f'  # {remark}'}")

    def _block(self, block: Block, results: list[Var], depth: int) -> None:
        for op in block.ops:
            self.line_of[op] = len(self._lines)
            self._lines.append(INDENT * depth + self.op(op))
            for body in op.blocks:
                self._add(depth + 1, f"{body.label or 'body'}({_typed(body.args)}):")
                self._block(body, body.results, depth + 2)
        if results:
            self._add(depth, f"return {', '.join(var.name for var in results)}")

    def _operand(self, slot: str, members: list[Var]) -> str:
        text = ", ".join(map(self._value, members))
        return f"{slot}=" * self._with_details + (f"[{text}]" if members[1:] else text)

    def _value(self, var: Var) -> str:
        if var.producer or var.role == "value":
            return var.name
        return literal(var) or (_typed([var]) if self._with_details else var.name)

    def _add(self, depth: int, line: str) -> None:
        self._lines.append(INDENT * depth + _one_line(line))


def _typed(values: Iterable[Var]) -> str:
    return ", ".join(f"{var.name}{_type(var)}" for var in values)


def _type(var: Var) -> str:
    sizes = ("?" if size is None else str(size) for size in var.shape or ())
    text = (var.dtype or "") + ("" if var.shape is None else f"[{', '.join(sizes)}]")
    return text and f": {text}"


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")
