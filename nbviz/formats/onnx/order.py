"""Put nodes in an order in which they can run. Some optimisers save them in another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnx import GraphProto, NodeProto

from nbviz.errors import NbvizError

_WITH_BODIES = frozenset({"If", "Loop", "Scan", "SequenceMap"})


class Node(NamedTuple):
    """A node with the fields that are used often, since each access to a message is slow."""

    proto: NodeProto
    type: str
    domain: str
    inputs: list[str]
    outputs: list[str]


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def names_read(node: Node) -> list[str]:
    """The node's inputs, and the outer values that its bodies read."""
    if not node.domain and node.type not in _WITH_BODIES:
        return node.inputs
    return node.inputs + [name for graph in subgraphs(node.proto) for name in _outer_names(graph)]


def in_running_order(protos: Sequence[NodeProto]) -> list[Node]:
    nodes = _unpack(protos)
    read: set[str] = set()
    for node in nodes:
        read.update(names_read(node))
        if not read.isdisjoint(node.outputs):
            return _sorted(nodes)
    return nodes


def _sorted(nodes: list[Node]) -> list[Node]:
    writers = {name: at for at in reversed(range(len(nodes))) for name in nodes[at].outputs}
    writers.pop("", None)
    needs = [[writers[name] for name in names_read(node) if name in writers] for node in nodes]
    ordered: dict[int, Node] = {}
    entered = set()
    pending = list(reversed(range(len(nodes))))
    while pending:
        at = pending[-1]
        waiting = [] if at in ordered else [other for other in needs[at] if other not in ordered]
        if not waiting:
            ordered.setdefault(pending.pop(), nodes[at])
        elif at in entered:
            raise NbvizError(f"the graph has a cycle through {nodes[at].outputs[0]!r}")
        else:
            entered.add(at)
            pending += reversed(waiting)
    return list(ordered.values())


def _unpack(protos: Sequence[NodeProto]) -> list[Node]:
    return [Node(node, node.op_type, node.domain, node.input[:], node.output[:]) for node in protos]


def _outer_names(graph: GraphProto) -> list[str]:
    nodes = _unpack(graph.node)
    own = {name for node in nodes for name in node.outputs}
    own.update(value.name for values in (graph.input, graph.initializer) for value in values)
    read = [name for node in nodes for name in names_read(node)]
    return [name for name in (*read, *(value.name for value in graph.output)) if name not in own]
