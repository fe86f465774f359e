"""Symbolic sizes, which are saved as the Python that makes them in sympy. It is never run."""

from __future__ import annotations

import ast
from functools import lru_cache, reduce

from nbviz.ir import Dim

_LONGEST = 4000
_OPERATORS: dict[str, ast.operator] = {
    "Add": ast.Add(),
    "CleanDiv": ast.FloorDiv(),
    "FloorDiv": ast.FloorDiv(),
    "Mod": ast.Mod(),
    "Mul": ast.Mult(),
    "Pow": ast.Pow(),
    "PythonMod": ast.Mod(),
    "Rational": ast.Div(),
}


@lru_cache(maxsize=4096)
def readable(expression: str) -> Dim:
    """`2*s0 - 1` for `Add(Mul(Integer(2), Symbol('s0', integer=True)), Integer(-1))`."""
    if len(expression) > _LONGEST:
        return None
    try:
        written = ast.unparse(_plain(ast.parse(expression, mode="eval").body))
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        return None
    if written.isdecimal():
        return int(written) if len(written) < 19 else None
    return (
        written.replace(" * ", "*")
        .replace(" // ", "//")
        .replace("+ -1*", "- ")
        .replace("+ -", "- ")
    )


def _plain(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]) if name.isidentifier():
            return ast.Name(name)
        case ast.Call(ast.Name("Integer"), [number]):
            return number
        case ast.Call(ast.Name(name), [_, *_] as operands) if name in _OPERATORS:
            return reduce(lambda a, b: ast.BinOp(a, _OPERATORS[name], b), map(_plain, operands))
        case ast.Call(function, operands):
            return ast.Call(function, list(map(_plain, operands)), [])
    return node
