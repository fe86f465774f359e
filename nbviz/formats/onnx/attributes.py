"""Node attributes as plain data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from onnx import AttributeProto, NodeProto, TensorProto, defs, helper

from nbviz.formats.files.conventions import shortest_float32
from nbviz.formats.onnx.facts import dtype_name, from_type
from nbviz.privacy import without_folder

_DTYPE_ATTRIBUTES = frozenset({"to", "dtype", "output_dtype", "output_datatype"})
_LONGEST_LIST = 64
_CONSTANT_SCHEMA: Any = defs.get_schema("Constant")
_CONSTANT_FORMS = {name: int(each.type) for name, each in _CONSTANT_SCHEMA.attributes.items()}
_CONSTANT_TYPES = {
    "value_float": TensorProto.FLOAT,
    "value_int": TensorProto.INT64,
    "value_string": TensorProto.STRING,
}


def plain(
    attribute: AttributeProto, domain: str, convert_message: Callable[[str, Any], Any]
) -> Any:
    """The attribute's value. Tensors and graphs go through `convert_message`."""
    if attribute.type == AttributeProto.INT:
        is_dtype = attribute.name in _DTYPE_ATTRIBUTES
        return (is_dtype and dtype_name(attribute.i)) or attribute.i
    if attribute.type == AttributeProto.INTS and len(attribute.ints) <= _LONGEST_LIST:
        return attribute.ints[:]
    # Trees and linear models keep their weights in lists.
    if attribute.type == AttributeProto.INTS:
        return convert_message(attribute.name, _vector(TensorProto.INT64, attribute.ints))
    if len(attribute.floats) > (0 if domain == "ai.onnx.ml" else _LONGEST_LIST):
        return convert_message(attribute.name, _vector(TensorProto.FLOAT, attribute.floats))

    def convert(value: Any) -> Any:
        if isinstance(value, float):
            return shortest_float32(value)
        if isinstance(value, bytes):
            return without_folder(attribute.name, value.decode(errors="backslashreplace"))
        if attribute.type in (AttributeProto.TYPE_PROTO, AttributeProto.TYPE_PROTOS):
            return dtype_name(from_type(value).element)
        return value if value is None else convert_message(attribute.name, value)

    value = helper.get_attribute_value(attribute)
    return list(map(convert, value)) if isinstance(value, list) else convert(value)


def is_plain_constant(node: NodeProto) -> bool:
    """Whether a `Constant` is ONNX's own, with one tensor for one output."""
    if node.domain or len(node.attribute) != 1 or len(node.output) != 1:
        return False
    return node.attribute[0].type == _CONSTANT_FORMS.get(node.attribute[0].name)


def constant_tensor(attribute: AttributeProto) -> Any:
    """The tensor that a `Constant` node gives, whichever attribute holds it."""
    if attribute.type == AttributeProto.TENSOR:
        return attribute.t
    value = helper.get_attribute_value(attribute)
    element = _CONSTANT_TYPES.get(attribute.name.removesuffix("s"))
    if element is None:
        return value
    if isinstance(value, list):
        return _vector(element, value)
    return helper.make_tensor("", element, [], [value])


def _vector(element: int, values: Any) -> TensorProto:
    return helper.make_tensor("", element, [len(values)], values[:])


def with_references_resolved(node: NodeProto, given: Mapping[str, AttributeProto]) -> NodeProto:
    """A node of a function's body, with the attributes that one call gives it."""
    if not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    resolved = NodeProto()
    resolved.CopyFrom(node)
    del resolved.attribute[:]
    for attribute in node.attribute:
        source = given.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if source is not None:
            resolved.attribute.append(source)
            resolved.attribute[-1].name = attribute.name
    return resolved
