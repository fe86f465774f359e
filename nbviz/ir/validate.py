"""The rules that every program keeps, whatever its source."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from nbviz.errors import InvalidProgramError
from nbviz.ir.var import Var

if TYPE_CHECKING:
    from nbviz.ir.model import Block, Program

MAX_BLOCK_DEPTH = 64


def validate(program: Program) -> None:
    _Checker(program).check()


class _Checker:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.op_ids: set[str] = set()
        self.entered: set[int] = set()
        self.written: set[Var] = set()
        self.sound: set[int] = set()
        """The ids of the scopes that passed, since many ops share one."""

    def error(self, message: str) -> InvalidProgramError:
        return InvalidProgramError(f"{self.program.name}: {message}")

    def check(self) -> None:
        program = self.program
        for field in ("feeds", "fetches", "parameters"):
            self.check_list(f"program.{field}", getattr(program, field))
        for position, block in enumerate(program.blocks):
            self.check_list(f"the args of block {position}", block.args)
            self.check_list(f"the results of block {position}", block.results)
            if block.idx != position:
                raise self.error(f"block {block.idx} is at position {position}")
        self.check_block(program.global_block(), parent_idx=-1, depth=0)
        for block in program.blocks:
            # Paddle keeps blocks whose op was pruned away.
            if block.idx not in self.entered:
                self.check_block(block, block.parent_idx, depth=1)
        self.check_reads("the fetch list", program.fetches)
        if len(set(program.parameters)) != len(program.parameters):
            raise self.error("a parameter is listed twice")

    def check_list(self, subject: str, members: object) -> None:
        if not isinstance(members, list | tuple):
            raise self.error(f"{subject} must be a list of Vars, not {members!r}")
        for member in members:
            if not isinstance(member, Var):
                hint = f"; use program.var({member!r})" if isinstance(member, str) else ""
                raise self.error(f"{member!r} in {subject} is not a Var{hint}")

    def check_block(self, block: Block, parent_idx: int, depth: int) -> None:
        if depth > MAX_BLOCK_DEPTH:
            raise self.error(f"blocks are nested more than {MAX_BLOCK_DEPTH} deep")
        if block.program is not self.program or block.idx in self.entered:
            raise self.error(f"block {block.idx} belongs to another op or program")
        if block.parent_idx != parent_idx:
            raise self.error(f"block {block.idx} has parent {block.parent_idx}, not {parent_idx}")
        self.entered.add(block.idx)
        for var in block.vars.values():
            if var.producer is None:
                self.check_var(var)
        for op in block.ops:
            if not op.id or op.id in self.op_ids:
                raise self.error(f"the op id {op.id!r} is not unique")
            self.op_ids.add(op.id)
            for name in (op.type, op.name, *op.inputs, *op.outputs, *op.attrs):
                if not isinstance(name, str):
                    raise self.error(f"the name {name!r} in {op.id} is not text")
            if id(op.scope) not in self.sound:
                if not all(isinstance(part, str) for part in op.scope):
                    raise self.error(f"the scope of {op.id} is not a tuple of strings")
                self.sound.add(id(op.scope))
            self.check_reads(op.id, op.input_vars)
            for body in op.blocks:
                self.check_block(body, block.idx, depth + 1)
            for var in op.output_vars:
                if var.producer is not op or var in self.written:
                    raise self.error(f"{op.id} writes {var.name!r}, which has another producer")
                self.check_var(var)
                self.written.add(var)
        self.check_reads(f"block {block.idx}", block.results)

    def check_reads(self, reader: str, reads: Iterable[Var]) -> None:
        for var in reads:
            if var.producer is None:
                self.check_var(var)
            elif var not in self.written:
                raise self.error(f"{reader} reads {var.name!r} before {var.producer.id} writes it")

    def check_var(self, var: Var) -> None:
        if not isinstance(var.name, str):
            raise self.error(f"the name {var.name!r} is not text")
        for dim in var.shape or ():
            if not ((type(dim) is int and dim >= 0) or dim is None or isinstance(dim, str)):
                raise self.error(f"{var.name!r} has the dimension {dim!r}")
