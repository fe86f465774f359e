"""Where a saved program breaks its format. Asked only once reading has failed."""

from __future__ import annotations

from typing import Any

from nbviz.errors import NbvizError
from nbviz.formats.files.damage import TOO_DEEP, check_texts, damaged
from nbviz.formats.paddle.common import HOLDING_OPS
from nbviz.formats.paddle.desc import ATTR_FIELDS, TENSOR_ATTRS

_TEXT_ATTRS = ("struct_name", "op_namescope", "parameter_name")
_FIELDS = {"op_role": ["i"]} | {name: ["s"] for name in _TEXT_ATTRS}
"""Which fields may hold each attribute that the reader acts on."""
_TENSOR_FIELDS = {"shape": ["ints", "longs"]} | {
    name: ["ints", "longs", "bools", "floats", "float64s", "scalars"] for name in TENSOR_ATTRS
}


def check_desc(desc: Any) -> None:
    check_texts(desc)
    for op in (op for block in desc.blocks for op in block.ops):
        allowed = _FIELDS | (_TENSOR_FIELDS if op.type.startswith(HOLDING_OPS) else {})
        for attr in op.attrs:
            if attr.name in allowed and ATTR_FIELDS[attr.type] not in allowed[attr.name]:
                raise damaged(f"the attribute {attr.name} of {op.type} has the wrong type")


def check_pir(document: Any) -> None:
    match document:
        case {"program": {"regions": [{"blocks": [block]}]}}:
            try:
                _check_block(block)
            except RecursionError:
                raise NbvizError(TOO_DEEP) from None
        case _:
            raise damaged("it has no program of one block")


def _check_block(block: Any) -> None:
    if not isinstance(block, dict) or not isinstance(block.get("ops"), list):
        raise damaged("a block has no list of ops")
    if not _all(block.get("args", []), lambda arg: _is_value(arg, "#")):
        raise damaged("a block's arguments are malformed")
    for position, op in enumerate(block["ops"]):
        if part := _malformed_part(op):
            raise damaged(f"op {position} of a block has malformed {part}")
        for region in op.get("regions", ()) if op["#"] != "p" else ():
            for body in region["blocks"]:
                _check_block(body)


def _malformed_part(op: Any) -> str | None:
    match op:
        case {"#": "p", "A": [*_, str()], "O": value} if _is_value(value, "%"):
            return None if isinstance(op.get("OA", []), list) else "flags"
        case {"#": str(name)} if name != "p":
            parts = {
                "attributes": _all(op.get("A", []), _is_named_attribute),
                "flags": _all(op.get("OA", []), _is_flag),
                "operands": _all(op.get("I", []), lambda each: _has(each, "%", int)),
                "results": _all(op.get("O", []), lambda each: _is_value(each, "%")),
                "regions": _all(op.get("regions", []), lambda each: _has(each, "blocks", list)),
            }
            faults = [part for part, is_sound in parts.items() if not is_sound]
            return faults[0] if faults else _unfit_for_type(op, name.partition(".")[2] or name)
    return "fields"


def _unfit_for_type(op: Any, op_type: str) -> str | None:
    attrs = {attr["N"]: attr["AT"] for attr in op.get("A", ())}
    if op_type.startswith(HOLDING_OPS):
        lists = [attr for name, attr in attrs.items() if name == "shape" or name in TENSOR_ATTRS]
        sizes = attrs.get("shape", {}).get("D", [])
        are_sizes = _all(sizes, lambda size: _has(size, "D", int))
        return None if are_sizes and _all(lists, _is_array) else "attributes"
    if op_type not in ("data", "feed", "fetch", "parameter"):
        return None
    if not _is_text(attrs.get("parameter_name" if op_type == "parameter" else "name")):
        return "attributes"
    results = [each for each in op.get("O", ()) if each["TT"]["#"] != "NULL"]
    return None if len(results) == 1 and len(op.get("I", ())) <= 1 else "operands or results"


def _all(members: Any, is_sound: Any) -> bool:
    return isinstance(members, list) and all(map(is_sound, members))


def _has(holder: Any, key: str, kind: type) -> bool:
    return isinstance(holder, dict) and isinstance(holder.get(key), kind)


def _is_value(value: Any, id_key: str) -> bool:
    match value:
        case {"TT": {"#": "0.t_dtensor", "D": [{"#": str()}, dims, *_]}}:
            return _has(value, id_key, int) and _all(dims, lambda dim: type(dim) is int)
        case {"TT": {"#": str(kind)}} if kind != "0.t_dtensor":
            return _has(value, id_key, int)
    return False


def _is_named_attribute(attr: Any) -> bool:
    if not (_has(attr, "N", str) and _is_attribute(attr.get("AT"))):
        return False
    return attr["N"] not in _TEXT_ATTRS or _is_text(attr["AT"])


def _is_flag(attr: Any) -> bool:
    return _is_named_attribute(attr) and _is_array(attr["AT"])


def _is_array(attr: Any) -> bool:
    return _kind(attr) == "array" and "VD" not in attr


def _is_text(attr: Any) -> bool:
    return _has(attr, "D", str) and "VD" not in attr


def _kind(attr: Any) -> str:
    return str(attr["#"].partition(".a_")[2])


def _is_attribute(attr: Any) -> bool:
    if not _has(attr, "#", str):
        return False
    if "VD" in attr:
        return attr["VD"] in ("NaN", "INF", "-INF")
    match _kind(attr), attr.get("D"):
        case "array", members:
            return _all(members, _is_attribute)
        case "f32", number:
            return isinstance(number, int | float)
        case "str", text:
            return isinstance(text, str)
        case "place", place:
            return isinstance(place, list) and bool(place) and isinstance(place[0], int)
        case "scalar", list(parts) if len(parts) != 2:
            return len(parts) == 3 and _all(parts[1:], lambda part: isinstance(part, int | float))
    return True
