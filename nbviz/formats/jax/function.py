"""Trace a JAX function that is called with pytrees of arrays."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import jax

from nbviz.errors import NbvizError
from nbviz.formats.call import Call
from nbviz.formats.jax.compat import is_compiled
from nbviz.formats.jax.gradients import run_forward
from nbviz.formats.jax.interpreter import constants_with_own_refs
from nbviz.formats.jax.jaxpr import read_jaxpr
from nbviz.formats.jax.libraries import ARRAY, equinox_roles, is_stateful
from nbviz.formats.jax.models import Models, signature_of
from nbviz.formats.jax.values import Recorder
from nbviz.formats.live.tracing import (
    NEEDS_A_LOSS,
    Progress,
    failure,
    named_arguments,
    note_blank_outputs,
    source_line,
    wants_gradients,
)
from nbviz.ir import Op, Program, Role

_WEIGHTS = re.compile(r"\w*(param|weight|variables)\w*|model", re.IGNORECASE)
"""JAX has no parameter type, so the argument's name has to tell."""


def trace_function(function: Any, call: Call, reached: list[Any]) -> Program:
    """`reached` has the modules that the call can get at."""
    backward = wants_gradients(call)
    arguments = named_arguments(signature_of(function), call)
    if is_compiled(function):  # It keeps the weights that it closed over when it was compiled.
        given = set(map(id, jax.tree.leaves(arguments, is_leaf=is_stateful)))
        reached = [module for module in reached if id(module) in given]
    models = Models(function, arguments, reached)
    leaves, tree = jax.tree.flatten(list(arguments.values()), is_leaf=is_stateful)
    traced = _traced_positions(leaves)
    described = _described(arguments, leaves)
    inputs = [described[at] for at in traced] + [(w.name, w.role) for w in models.weights]
    inputs = _with_unique_names(inputs)
    arrays = [leaves[at] for at in traced] + [weight.array for weight in models.weights]

    def flat_function(*tracers: Any) -> tuple[Any, Any]:
        replaced = dict(zip(traced, tracers, strict=False))
        values = tree.unflatten(replaced.get(at, leaf) for at, leaf in enumerate(leaves))
        keywords = dict(zip(call.kwargs, values[len(call.args) :], strict=True))
        with models.staging(tracers[len(traced) :], dict(zip(arguments, values, strict=True))):
            output = function(*values[: len(call.args)], **keywords)
            with jax.named_scope("loss"):
                return output, call.loss and call.loss(output)

    stage = jax.make_jaxpr(flat_function, axis_env=_own_caches(function), return_shape=True)
    try:
        jaxpr, (output, loss) = stage(*arrays)
    except Exception as error:
        raise _staging_failure(models.name, inputs, arrays, error) from error
    program = read_jaxpr(jaxpr, inputs)
    program.name = models.name
    models.scopes.rename(program)
    if backward and getattr(loss if call.loss else output, "size", None) != 1:
        raise NbvizError(NEEDS_A_LOSS)
    _name_fetches(program, _paths("out", output) + _paths("loss", loss))
    try:
        _run(program, [name for name, _ in inputs], arrays, call)
    finally:
        with suppress(RuntimeError):  # It would repeat the error of any earlier callback.
            jax.effects_barrier()  # No callback may run after the caller's state is put back.
    note_blank_outputs(program)
    return program


def _described(arguments: dict[str, Any], leaves: list[Any]) -> list[tuple[str, Role]]:
    """The name and the role of each leaf of the arguments."""
    roles = equinox_roles(arguments)
    paths = [
        (name, path)
        for name, value in arguments.items()
        for path in _paths(name, value, is_stateful)
    ]
    return [
        (path, roles.get(id(leaf), "parameter" if _WEIGHTS.fullmatch(name) else "value"))
        for (name, path), leaf in zip(paths, leaves, strict=True)
    ]


def _with_unique_names(inputs: list[tuple[str, Role]]) -> list[tuple[str, Role]]:
    """A model may have a weight with the name of one of its arguments."""
    roles: dict[str, Role] = {}
    for name, role in inputs:
        roles[f"{name}_{len(roles)}" if name in roles else name] = role
    return list(roles.items())


def _own_caches(function: Any) -> list[tuple[object, int]]:
    """An unused axis, which gives this trace entries of its own in JAX's caches.

    A later call would otherwise find what was staged now, with any tracer that it closed over.
    A function that is compiled already must be read from the caches, as a plain call would run it.
    """
    return [] if is_compiled(function) else [(object(), 1)]


def _traced_positions(leaves: list[Any]) -> list[int]:
    """Beside arrays, Python's own values are settings, which the function may branch on."""
    arrays = [position for position, leaf in enumerate(leaves) if isinstance(leaf, ARRAY)]
    return arrays or [position for position, leaf in enumerate(leaves) if isinstance(leaf, float)]


def _paths(name: str, tree: Any, is_leaf: Any = None) -> list[str]:
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(tree, is_leaf)]
    return [name + path.replace("['", '["').replace("']", '"]') for path in paths]


def _name_fetches(program: Program, names: list[str]) -> None:
    block = program.global_block()
    for var, name in reversed(list(zip(program.fetches, names, strict=True))):
        if var.producer is not None and name not in block.vars:
            del block.vars[var.name]
            var.name = name
            block.vars[name] = var


def _run(program: Program, names: list[str], arrays: Sequence[Any], call: Call) -> None:
    variables = [var for block in program.blocks for var in block.vars.values()]
    is_abstract = any(isinstance(array, jax.ShapeDtypeStruct) for array in arrays)
    if not call.values or is_abstract:
        for var in variables:
            var.stored = None
            var.absent = "a ShapeDtypeStruct has no values" if call.values else None
        return
    inputs = [program.var(name) for name in names]
    arrays = [jax.numpy.asarray(array) for array in arrays]
    block, backward = program.global_block(), None
    # JAX's check for reuse would mark the caller's keys as consumed.
    with closing(Progress(program.name)) as progress, jax.debug_key_reuse(False):
        recorder = Recorder(progress, call.run_of(program), copies_on_device=call.values == "full")
        recorder.keep(inputs, arrays)
        try:
            if wants_gradients(call):
                backward = run_forward(recorder, block, inputs, arrays)
            else:
                recorder.run(block, arrays, constants_with_own_refs(block))
        except Exception as error:
            raise failure(program, recorder.running or program.ops[-1], error) from error
        try:
            if backward:
                backward()
        except Exception as error:
            raise NbvizError(f"JAX cannot differentiate {program.name}: {error}") from error


def _staging_failure(
    name: str, inputs: list[tuple[str, Role]], arrays: Sequence[Any], error: Exception
) -> NbvizError:
    """JAX gives up no part of a jaxpr that it could not finish, so only the inputs remain."""
    program = read_jaxpr(jax.make_jaxpr(lambda *tracers: ())(*arrays), inputs)
    program.name = name
    op = Op("raise", {var.name: [var] for var in program.feeds})
    frames = traceback.extract_tb(error.__traceback__)
    users = [
        f for f in frames if not f.filename.startswith((*jax.__path__, os.path.dirname(__file__)))
    ]
    op.location = source_line(users[-1].filename, users[-1].lineno) if users else None
    return failure(program, program.global_block().add(op), error)
