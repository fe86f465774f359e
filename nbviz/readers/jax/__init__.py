"""JAX: jaxprs, and functions called with example arguments."""

from __future__ import annotations

from jax.extend import core

from nbviz.program import Program
from nbviz.readers import Call
from nbviz.readers.jax.function import trace_function
from nbviz.readers.jax.jaxpr import read_jaxpr
from nbviz.readers.jax.snapshot import JaxSnapshot
from nbviz.readers.tracing import with_mapping_spread


def is_program(obj: object) -> bool:
    return isinstance(obj, core.ClosedJaxpr | core.Jaxpr)


def load(source: object) -> Program | None:
    return read_jaxpr(source) if is_program(source) else None


def trace(source: object, call: Call) -> Program | None:
    if isinstance(source, core.ClosedJaxpr):
        source = core.jaxpr_as_fun(source)
    if not callable(source):
        return None
    with JaxSnapshot() as snapshot:
        snapshot.note(source, call.args, call.kwargs, call.loss)
        program = trace_function(source, with_mapping_spread(source, call))
    program.notes += snapshot.notes
    return program
