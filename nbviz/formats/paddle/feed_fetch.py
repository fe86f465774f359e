"""Paddle's checks of feed and fetch ops, for nbviz's blocks and for Paddle's own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from nbviz.errors import NbvizError
from nbviz.ir.builder import listed
from nbviz.ir.model import Block, Op
from nbviz.ir.shareable import Shareable


class FeedFetchError(NbvizError):
    """A block's feed or fetch ops do not match the targets.

    Example:
        >>> block = nbviz.Program().global_block()
        >>> op = block.append_op("feed", block.create_var("feed", role="holder"), "x")
        >>> try:
        ...     nbviz.has_feed_operators(block, ["y"], "feed")
        ... except nbviz.FeedFetchError as error:
        ...     print(error)
        'feed_targets' does not have x variable
    """


class FeedFetchAssertionError(FeedFetchError, AssertionError):
    """A mismatch for which Paddle raises a bare `AssertionError`."""


class FeedFetchIndexError(FeedFetchError, IndexError):
    """A mismatch for which Paddle raises `IndexError`."""


class _Port(NamedTuple):
    """A feed or fetch op. PIR has no holders, and its values have no names of their own."""

    name: str
    holder: str | None
    col: int | None
    value: Any = None

    def is_for(self, target: Any) -> bool:
        if hasattr(target, "is_same"):
            return self.name in _pir_names(target)
        return target is self.value or getattr(target, "name", target) == self.name


def has_feed_operators(block: Any, feed_targets: Any, feed_holder_name: str) -> bool:
    """Whether the block has feed ops. Raises if it has some that do not match the targets.

    Args:
        block: A block of nbviz's or of Paddle's.
        feed_targets: The variables or names that are fed, or a dict with them as its keys.
        feed_holder_name: The variable that the feed ops read.

    Example:
        >>> nbviz.has_feed_operators(nbviz.Program().global_block(), ["x"], "feed")
        False
    """
    targets = _targets(feed_targets)
    ports = list(_ports(block, "feed", fetching=False))
    for port in ports:
        _check_holder(port, feed_holder_name, "feed")
        if not any(map(port.is_for, targets)):
            raise FeedFetchError(f"'feed_targets' does not have {port.name} variable")
    if ports and len(ports) != len(targets):
        raise FeedFetchError("Feed operators in program desc do not match 'feed_targets'")
    return bool(ports)


def has_fetch_operators(
    block: Any, fetch_targets: Any, fetch_holder_name: str, fetch_op: str = "fetch"
) -> bool:
    """Whether the block has fetch ops. Raises if it has some that do not match the targets.

    Args:
        block: A block of nbviz's or of Paddle's.
        fetch_targets: The variables or names that are fetched, in the order of their `col`.
        fetch_holder_name: The variable that the fetch ops write.
        fetch_op: The type of those ops.

    Example:
        >>> nbviz.has_fetch_operators(nbviz.Program().global_block(), ["y"], "fetch")
        False
    """
    targets = _targets(fetch_targets)
    ports = list(_ports(block, fetch_op.removeprefix("pd_op."), fetching=True))
    for port in ports:
        _check_holder(port, fetch_holder_name, "fetch")
        in_range = port.col is not None and -len(targets) <= port.col < len(targets)
        if in_range and port.is_for(targets[port.col or 0]):
            continue
        if not any(map(port.is_for, targets)):
            raise FeedFetchError(f"'fetch_targets' does not have {port.name} variable")
        subject = f"the fetch op of {port.name} has col {port.col}"
        if not in_range:
            raise FeedFetchIndexError(f"{subject}, but 'fetch_targets' has {len(targets)} entries")
        raise FeedFetchAssertionError(f"{subject}, where 'fetch_targets' has another variable")
    if ports and len(ports) != len(targets):
        raise FeedFetchError("Fetch operators in program desc do not match 'fetch_targets'")
    return bool(ports)


def in_column_order(ops: list[Op]) -> list[Op]:
    """Sort a block's feed ops, or its fetch ops, and set `problem` on the inconsistent ones."""
    columns = Counter(map(_column, ops))
    for op in ops:
        col = _column(op)
        if not (op.output_vars if op.type == "feed" else op.input_vars):
            op.problem = Shareable(f"This {op.type} op has no variable.")
        elif col < 0:
            op.problem = Shareable(f"This {op.type} op has no valid col.")
        elif columns[col] > 1:
            op.problem = Shareable(f"{columns[col]} {op.type} ops have col {col}.")
        elif col > 0 and col - 1 not in columns:
            op.problem = Shareable(f"This {op.type} op has col {col}, but none has col {col - 1}.")
    return sorted(ops, key=_column)


def _column(op: Op) -> int:
    col = op.attrs.get("col")
    return col if isinstance(col, int) else -1


def _check_holder(port: _Port, holder_name: str, kind: str) -> None:
    if port.holder not in (None, holder_name):
        raise FeedFetchAssertionError(
            f"the {kind} op of {port.name} uses the holder {port.holder!r}, not {holder_name!r}"
        )


def _targets(given: Any) -> list[Any]:
    # Iterating over one of Paddle's variables would add slice ops to its program.
    return [given] if hasattr(given, "stop_gradient") else listed(given)


def _ports(block: Any, op_type: str, fetching: bool) -> Iterator[_Port]:
    if hasattr(block, "global_block"):
        block = block.global_block()
    if not hasattr(block, "ops"):
        raise FeedFetchError(f"block must be a block or a program, not {type(block).__name__}")
    ours = isinstance(block, Block)
    if ours and block.program.format.startswith("Paddle PIR"):
        return _loaded_pir_ports(block, op_type, fetching)
    if not ours and not hasattr(block, "desc"):
        return _live_pir_ports(block, op_type)
    choose: Any = filter if fetching else takewhile
    return (_legacy_port(op, fetching) for op in choose(lambda op: op.type == op_type, block.ops))


def _legacy_port(op: Any, fetching: bool) -> _Port:
    if isinstance(op, Op):
        col = op.attrs.get("col")
        reads = [var.name for var in op.inputs.get("X", [])]
        writes = [var.name for var in op.outputs.get("Out", [])]
    else:
        col = op.attr("col") if op.has_attr("col") else None
        reads, writes = op.input("X"), op.output("Out")
    if not reads or not writes:
        raise FeedFetchIndexError(f"a {op.type} op has no {'Out' if reads else 'X'} variable")
    return _Port(reads[0], writes[0], col) if fetching else _Port(writes[0], reads[0], col)


def _loaded_pir_ports(block: Block, op_type: str, fetching: bool) -> Iterator[_Port]:
    for op in block.ops:
        operands = op.input_vars if fetching else op.output_vars
        if operands and _is_pir_port(op.type, op_type, operands[0].role == "buffer"):
            yield _Port(op.attrs["name"], None, op.attrs.get("col"), operands[0])


def _live_pir_ports(block: Any, op_type: str) -> Iterator[_Port]:
    for op in block.ops:
        kind = op.name().removeprefix("pd_op.")
        if _is_pir_port(kind, op_type, kind == "data" and op.result(0).persistable):
            attrs: Mapping[str, Any] = op.attrs()
            yield _Port(attrs["name"], None, attrs.get("col"))


def _is_pir_port(kind: str, wanted: str, persistable: bool) -> bool:
    return kind == wanted or (wanted == "feed" and kind == "data" and not persistable)


def _pir_names(value: Any) -> list[str]:
    """The names under which a live PIR value is fed or fetched."""
    ops = [value.get_defining_op(), *(op for op in value.all_used_ops() if "fetch" in op.name())]
    return [op.attrs().get("name") for op in ops if op is not None]
