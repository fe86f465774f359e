"""The schema's tensors and arguments as `Var`s and plain attributes."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbviz.errors import NbvizError
from nbviz.formats.files.damage import TOO_DEEP, damaged
from nbviz.formats.files.documents import MAX_RANK, checked, field, is_size, text
from nbviz.formats.pt2.sizes import readable
from nbviz.ir import Dim, Role, Var

_DTYPE_NAMES = """uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64
    complex128 bool bfloat16"""
_NEWER_DTYPE_NAMES = """uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz
    float8_e8m0fnu uint32 uint64"""
DTYPES = dict(enumerate(_DTYPE_NAMES.split(), 1)) | dict(enumerate(_NEWER_DTYPE_NAMES.split(), 28))
STRIDED = 7
_LAYOUTS = "sparse_coo sparse_csr sparse_csc sparse_bsr sparse_bsc _mkldnn strided"
_MEMORY_FORMATS = "contiguous_format channels_last channels_last_3d preserve_format"
_ENUMS = {
    "as_scalar_type": DTYPES,
    "as_layout": dict(enumerate(_LAYOUTS.split(), 1)),
    "as_memory_format": dict(enumerate(_MEMORY_FORMATS.split(), 1)),
}
_SCALARS = {"sym_int_values": "int64", "sym_float_values": "float64", "sym_bool_values": "bool"}
_LITERALS = {int: "int64", float: "float64", bool: "bool"}
_MOST_ITEMS = 64
_DEEPEST = 16


class Name(str):
    """An argument that is a value of the graph."""

    __slots__ = ()


def decode(argument: Any, kind: str = "", depth: int = 0) -> Any:
    """An argument as plain data, with a `Name` for each value. The schema tags each by its kind."""
    if depth > _DEEPEST:
        raise NbvizError(TOO_DEEP)
    match kind, argument:
        case "as_none", _:
            return None
        case "as_name", str(name):
            return Name(text(name))
        case "as_string_to_argument", dict():
            return {text(key): decode(value, "", depth + 1) for key, value in argument.items()}
        case _, {"name": str(name)}:
            return Name(text(name))
        case "as_device", {"type": str(device)}:
            index = argument.get("index")
            return text(f"{device}:{index}" if is_size(index) else device)
        case "as_complex", {"real": real, "imag": imaginary}:
            return text(f"({real}+{imaginary}j)").replace("+-", "-")
        case _, dict() if len(argument) == 1:
            ((tag, value),) = argument.items()
            return decode(value, tag, depth + 1)
        case _, list():
            return [decode(member, kind, depth + 1) for member in argument]
        case _, "Infinity" | "-Infinity" | "NaN" if "float" in kind:
            return float(argument)
        case _, str():
            return text(argument)
        case _, int() if kind in _ENUMS:
            return _ENUMS[kind].get(argument, "unknown")
        case _, int() | float() if not isinstance(argument, int) or -(2**63) <= argument < 2**64:
            return argument
    raise damaged("an argument is malformed")


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from leaves(member)
    else:
        yield value


def attribute(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: attribute(member) for key, member in value.items()}
    if isinstance(value, list):
        members = [attribute(member) for member in value[:_MOST_ITEMS]]
        return members if len(value) <= _MOST_ITEMS else [*members, _rest(value[_MOST_ITEMS:])]
    return str(value) if isinstance(value, Name) else value


def _rest(members: list[Any]) -> str:
    return f"… {len(members):,} more, CRC {zlib.crc32(ascii(members).encode()):08x}"


def declare(name: str, graph: dict[str, Any]) -> Var:
    """A value that is not a tensor shows what it is in its name: `size = s0`."""
    if (meta := field(graph, "tensor_values", dict).get(name)) is not None:
        return Var(str(name), shape_of(meta), DTYPES.get(field(meta, "dtype", int)))
    for table, dtype in _SCALARS.items():
        match field(graph, table, dict, {}).get(name):
            case {"as_expr": {"expr_str": str(expression)}}:
                return Var(f"{name} = {readable(text(expression))}", (), dtype)
            case dict():
                return Var(str(name), (), dtype)
    return Var(str(name))


def literal(name: str, value: Any, role: Role) -> Var:
    if dtype := _LITERALS.get(type(value)):
        return Var(name, (), dtype, role=role, read=lambda: np.asarray(value))
    return Var(f"{name} = {value}", role=role)


def shape_of(meta: object, key: str = "sizes") -> tuple[Dim, ...]:
    sizes = field(meta, key, list)
    if len(sizes) > MAX_RANK:
        raise damaged(f"a tensor has {len(sizes)} axes")
    return tuple(map(size_of, sizes))


def size_of(size: object) -> Dim:
    match checked(size, dict, "a size"):
        case {"as_int": int(number)} if is_size(number):
            return number
        case {"as_expr": {"expr_str": str(expression)}}:
            return readable(text(expression))
    raise damaged("a size is malformed")
