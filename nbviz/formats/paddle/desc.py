"""Paddle's `ProgramDesc` messages, which are both a file format and the layout of `to_string`.

They live in a descriptor pool of their own, so Paddle may be imported before, after or never.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_ENUMS = {
    "AttrType": """INT=0 FLOAT=1 STRING=2 INTS=3 FLOATS=4 STRINGS=5 BOOLEAN=6 BOOLEANS=7 BLOCK=8
        LONG=9 BLOCKS=10 LONGS=11 FLOAT64S=12 VAR=13 VARS=14 FLOAT64=15 SCALAR=16 SCALARS=17""",
    "ScalarType": "BOOLEAN=1 LONG=2 FLOAT64=3 COMPLEX128=4",
    "Type": """BOOL=0 INT16=1 INT32=2 INT64=3 FP16=4 FP32=5 FP64=6 DENSE_TENSOR=7 SELECTED_ROWS=8
        FEED_MINIBATCH=9 FETCH_LIST=10 STEP_SCOPES=11 LOD_RANK_TABLE=12 DENSE_TENSOR_ARRAY=13
        PLACE_LIST=14 READER=15 RAW=17 TUPLE=18 SIZE_T=19 UINT8=20 INT8=21 BF16=22 COMPLEX64=23
        COMPLEX128=24 STRING=25 STRINGS=26 VOCAB=27 FEED_LIST=28 PSTRING=29 SPARSE_COO=30
        SPARSE_CSR=31 FP8_E4M3FN=32 FP8_E5M2=33 UINT16=36 UINT32=37 UINT64=38""",
}
# Each field is a number, a name, and a type marked as required (!), optional (?) or repeated (*).
_MESSAGES = {
    "ProgramDesc": "1 blocks *BlockDesc; 4 version ?Version; 5 op_version_map ?OpVersionMap",
    "Version": "1 version ?int64",
    "OpVersionMap": "1 pair *OpVersionPair",
    "OpVersionPair": "1 op_name !string; 2 op_version !OpVersion",
    "OpVersion": "1 version !int32",
    "BlockDesc": """1 idx !int32; 2 parent_idx !int32; 3 vars *VarDesc; 4 ops *OpDesc;
        5 forward_block_idx ?int32""",
    "VarDesc": """1 name !string; 2 type !VarType; 3 persistable ?bool; 4 need_check_feed ?bool;
        5 is_parameter ?bool; 6 stop_gradient ?bool; 7 attrs *VarAttr""",
    "VarAttr": "1 name !string; 2 type !AttrType; 3 i ?int32; 4 s ?string; 5 ints *int32",
    "VarType": """1 type !Type; 2 selected_rows ?TensorDesc; 3 dense_tensor ?Dense;
        4 tensor_array ?Dense; 5 reader ?Reader; 7 tuple ?Tuple; 8 string ?TensorDesc;
        9 strings ?TensorDesc; 10 vocab ?TensorDesc; 11 sparse_coo ?TensorDesc;
        12 sparse_csr ?TensorDesc""",
    "Reader": "1 dense_tensor *Dense",
    "Tuple": "1 element_type *Type",
    "Dense": "1 tensor !TensorDesc; 2 legacy_lod_level ?int32",
    "TensorDesc": "1 data_type !Type; 2 dims *int64",
    "OpDesc": "1 inputs *Slot; 2 outputs *Slot; 3 type !string; 4 attrs *Attr; 5 is_target ?bool",
    "Slot": "1 parameter !string; 2 arguments *string",
    "Attr": """1 name !string; 2 type !AttrType; 3 i ?int32; 4 f ?float; 5 s ?string;
        6 ints *int32; 7 floats *float; 8 strings *string; 10 b ?bool; 11 bools *bool;
        12 block_idx ?int32; 13 l ?int64; 14 blocks_idx *int32; 15 longs *int64;
        16 float64s *double; 17 var_name ?string; 18 vars_name *string; 19 float64 ?double;
        20 scalar ?Scalar; 21 scalars *Scalar""",
    "Scalar": "1 type !ScalarType; 2 b ?bool; 3 i ?int64; 4 r ?double; 5 c ?Complex",
    "Complex": "1 r !double; 2 i !double",
}
_LABELS = {"!": "LABEL_REQUIRED", "?": "LABEL_OPTIONAL", "*": "LABEL_REPEATED"}


def _members(enum: str) -> dict[str, int]:
    pairs = (member.split("=") for member in _ENUMS[enum].split())
    return {name: int(number) for name, number in pairs}


def _declare() -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(name="paddle.proto", package="nbviz")
    for enum in _ENUMS:
        # Enums share member names, so each needs a message around it.
        values = [{"name": name, "number": number} for name, number in _members(enum).items()]
        file.message_type.add(name=enum).enum_type.add(name="Enum", value=values)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, marked in map(str.split, fields.split(";")):
            kind = marked[1:]
            if kind in _ENUMS:
                typed = {"type": "TYPE_ENUM", "type_name": f".nbviz.{kind}.Enum"}
            elif kind in _MESSAGES:
                typed = {"type": "TYPE_MESSAGE", "type_name": f".nbviz.{kind}"}
            else:
                typed = {"type": f"TYPE_{kind.upper()}"}
            message.field.add(
                name=field_name, number=int(number), label=_LABELS[marked[0]], **typed
            )
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_classes = _declare()
ProgramDesc = _classes["nbviz.ProgramDesc"]
BlockDesc = _classes["nbviz.BlockDesc"]
VarDesc = _classes["nbviz.VarDesc"]
OpDesc = _classes["nbviz.OpDesc"]
TensorDesc = _classes["nbviz.TensorDesc"]

TYPES = _members("Type")
_FIELDS_NAMED_OTHERWISE = {
    "INT": "i",
    "FLOAT": "f",
    "STRING": "s",
    "BOOLEAN": "b",
    "BOOLEANS": "bools",
    "BLOCK": "block_idx",
    "BLOCKS": "blocks_idx",
    "LONG": "l",
    "VAR": "var_name",
    "VARS": "vars_name",
}
ATTR_FIELDS = {
    number: _FIELDS_NAMED_OTHERWISE.get(name, name.lower())
    for name, number in _members("AttrType").items()
}
"""The field of an `Attr` that holds a value of each type."""

DTYPES = {
    TYPES[name]: dtype
    for name, dtype in {
        "FP16": "float16",
        "FP32": "float32",
        "FP64": "float64",
        "BF16": "bfloat16",
        "FP8_E4M3FN": "float8_e4m3fn",
        "FP8_E5M2": "float8_e5m2",
        "BOOL": "bool",
        **{f"{sign}INT{n}": f"{sign.lower()}int{n}" for sign in ("", "U") for n in (8, 16, 32, 64)},
        **{f"COMPLEX{n}": f"complex{n}" for n in (64, 128)},
    }.items()
}

TENSOR_ATTRS = frozenset(
    {"values", "bool_values", "int32_values", "int64_values"}
    | {"fp16_values", "fp32_values", "fp64_values"}
)
"""The attributes in which `assign_value` and `set_value` keep a tensor's elements."""
_DECLARED = ("name", "type", "persistable", "need_check_feed", "is_parameter", "stop_gradient")


@dataclass
class Declaration:
    """The `origin` of a Paddle variable."""

    desc: Any = None
    """Its `VarDesc`, which only legacy programs have."""
    details: dict[str, Any] = field(default_factory=dict)
    """What `to_string` adds with details."""


def shared_declaration(old: object) -> Declaration | None:
    """What `values=False` keeps of it."""
    if not isinstance(old, Declaration):
        return None
    flags = {name: value for name, value in old.details.items() if isinstance(value, bool)}
    if old.desc is None:
        return Declaration(details=flags)
    desc = VarDesc(**{key.name: v for key, v in old.desc.ListFields() if key.name in _DECLARED})
    desc.DiscardUnknownFields()
    return Declaration(desc, flags)
