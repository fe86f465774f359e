"""The program model that every reader produces and every view draws."""

from nbviz.program.model import Block, Op, Program
from nbviz.program.var import Dim, Role, Var

__all__ = ["Block", "Dim", "Op", "Program", "Role", "Var"]
