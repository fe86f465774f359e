"""Read a call to a torch function: its name, its arguments' names, and what it overwrites."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket

from nbviz.formats.live.tracing import callable_name

Function = Callable[..., Any]

_OPERATORS = {
    "__iand__": "and_",
    "__ifloordiv__": "floor_divide_",
    "__ilshift__": "lshift_",
    "__imod__": "remainder_",
    "__ior__": "or_",
    "__ipow__": "pow_",
    "__irshift__": "rshift_",
    "__ixor__": "xor_",
    "__iadd__": "add_",
    "__idiv__": "div_",
    "__imul__": "mul_",
    "__isub__": "sub_",
}
_COLLECTIVES = frozenset(
    """all_gather all_gather_into_tensor all_gather_single all_reduce all_to_all all_to_all_single
    broadcast irecv recv reduce reduce_scatter reduce_scatter_single reduce_scatter_tensor
    scatter""".split()  # noqa: SIM905
)
"""Those of `torch.distributed`, which write to their first argument."""
_SIGNATURES: dict[str, tuple[Sequence[str], int | None]] = {
    "broadcast_tensors": (("tensors",), 0),
    "as_tensor": (("data", "dtype", "device"), None),
    "einsum": (("equation", "operands"), 1),
    "flex_attention": (
        "query key value score_mod block_mask scale kernel_options captured by_mask".split(),  # noqa: SIM905
        None,
    ),
    "getitem": (("input", "index"), None),
    "meshgrid": (("tensors",), 0),
    "new_tensor": (("input", "data"), None),
    "setitem": (("input", "index", "value"), None),
    "tensor": (("data",), None),
}
"""For calls that differ from their schema, what `_signature` would return."""


@lru_cache(maxsize=4096)
def op_type(function: Function) -> str:
    """`add` for `torch.add`, `Tensor.__add__` and `aten.add.Tensor` alike."""
    if isinstance(function, OpOverload):
        function = function.overloadpacket
    name = callable_name(function)
    if name in ("__get__", "__set__"):
        descriptor = function.__self__  # type: ignore[attr-defined]
        return callable_name(getattr(descriptor, "fget", descriptor))
    return _OPERATORS.get(name, name[2:-2] if name.startswith("__") else name)


def bind(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments by name, in the order of the function's signature."""
    names, gathered_at = _signature(function, tuple(map(_sort_of, args)))
    if gathered_at is not None:
        args = [*args[:gathered_at], tuple(args[gathered_at:])]
    bound = dict(zip(names, args, strict=False))
    if kwargs:
        bound |= {name: kwargs[name] for name in names if name in kwargs} | kwargs
    return bound


def overwritten(function: Function, arguments: dict[str, Any]) -> list[torch.Tensor]:
    """The tensors that the call is going to change in place."""
    name = op_type(function)
    if isinstance(function, OpOverload | OpOverloadPacket) and _declared_writes(function):
        targets = [arguments.get(slot) for slot in _declared_writes(function)]
    elif name == "requires_grad_":
        targets = []
    elif getattr(function, "__name__", "") == "__set__":
        targets = list(arguments.values())[: name in ("data", "real", "imag")]
    elif name in _COLLECTIVES and _is_distributed(function):
        targets = list(arguments.values())[:1]
    elif name.endswith("_") or name == "setitem" or arguments.get("inplace"):
        # A fused optimizer writes to more than its first argument.
        others = _declared_writes(function) if name.endswith("_") else ()
        targets = [*list(arguments.values())[:1], *map(arguments.get, others[1:])]
    else:
        targets = [arguments.get("out")]
    return list(flat_tensors(targets))


def _is_distributed(function: Function) -> bool:
    return str(getattr(function, "__module__", "")).startswith("torch.distributed")


def quietly_overwritten(arguments: dict[str, Any]) -> list[torch.Tensor]:
    """State that the call may update as a side effect, which no schema declares."""
    if arguments.get("max_norm"):
        slots = ["weight"]
    elif "running_min" in arguments:
        slots = ["running_min", "running_max", "scale", "zero_point"]
    elif "running_mean" in arguments and arguments.get("training") is not False:
        slots = ["running_mean", "running_var"]
    else:
        return []
    return list(flat_tensors([arguments.get(slot) for slot in slots]))


def flat_tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for member in value:
            if type(member) is not int:
                yield from flat_tensors(member)
    elif isinstance(value, slice):
        yield from flat_tensors((value.start, value.stop, value.step))


def map_values(value: Any, change: Callable[[Any], Any]) -> Any:
    """Arguments again, with `change` applied to whatever is not a list, a tuple or a dict."""
    if type(value) in (list, tuple):
        return type(value)(map_values(member, change) for member in value)
    if type(value) is dict:
        return {name: map_values(member, change) for name, member in value.items()}
    return change(value)


def _sort_of(value: Any) -> str:
    if isinstance(value, torch.Tensor | torch.fx.Node):
        return "tensor"
    if isinstance(value, list | tuple):
        return "list"
    return "number" if isinstance(value, int | float | torch.SymInt) else type(value).__name__


@lru_cache(maxsize=4096)
def _signature(function: Function, sorts: tuple[str, ...]) -> tuple[Sequence[str], int | None]:
    """The names of the arguments, and where `view(2, 3)` starts to spell out a list."""
    name = op_type(function)
    if name in _SIGNATURES and not isinstance(function, OpOverload):
        return _SIGNATURES[name]
    if inspect.isfunction(function) and not function.__name__.startswith("__"):
        code = function.__code__
        if code.co_argcount >= len(sorts) and not code.co_flags & inspect.CO_VARARGS:
            return _slots(code.co_varnames[: code.co_argcount]), None
    fits = [fit for schema in _schemas(function) if (fit := _fit(schema, sorts)) is not None]
    if fits:
        return min(fits, key=lambda fit: fit[0])[1:]
    return ["input", "other", *(f"arg{position}" for position in range(2, len(sorts)))], None


def _schemas(function: Function) -> list[Any]:
    if isinstance(function, OpOverload):
        return [function._schema]
    is_packet = isinstance(function, OpOverloadPacket)
    name = function._qualified_op_name if is_packet else f"aten::{op_type(function)}"  # type: ignore[attr-defined]
    # TorchScript registers its arithmetic on plain numbers under the same names.
    return [s for s in torch._C._jit_get_schemas_for_operator(name) if "Tensor" in str(s)]


def _fit(schema: Any, sorts: tuple[str, ...]) -> tuple[int, Sequence[str], int | None] | None:
    """How many arguments have the wrong sort for this overload, with its names."""
    wanted = [_wanted_sort(str(a.real_type)) for a in schema.arguments if not a.kwarg_only]
    gathered_at = None
    if wanted[-1:] == ["list"] and len(sorts) >= len(wanted) and sorts[len(wanted) - 1] == "number":
        gathered_at = len(wanted) - 1
        if len(sorts) == len(wanted) and schema.arguments[gathered_at].N:
            gathered_at = None  # A lone int stands for a whole `int[2]`.
    elif len(sorts) > len(wanted):
        return None
    misfits = sum(a != b for a, b in zip(sorts, wanted, strict=False) if a != "NoneType")
    return misfits, _slots([argument.name for argument in schema.arguments]), gathered_at


def _wanted_sort(type_name: str) -> str:
    if "List" in type_name:
        return "list"
    if "Tensor" in type_name:
        return "tensor"
    named = {"ScalarType": "dtype", "Device": "device", "str": "str"}
    return named.get(type_name.removeprefix("Optional[").removesuffix("]"), "number")


def _slots(names: Sequence[str]) -> list[str]:
    return ["input" if name == "self" and "input" not in names else name for name in names]


@lru_cache(maxsize=4096)
def _declared_writes(function: Function) -> tuple[str, ...]:
    slots = [
        slot
        for schema in _schemas(function)
        for slot, argument in zip(
            _slots([a.name for a in schema.arguments]), schema.arguments, strict=True
        )
        if argument.alias_info and argument.alias_info.is_write
    ]
    return tuple(dict.fromkeys(slots))
