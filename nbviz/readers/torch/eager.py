"""Trace one eager call of a module or a function."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from nbviz.errors import NbvizError
from nbviz.program import Op, Program
from nbviz.readers import Call
from nbviz.readers.torch.members import class_name, uncompiled
from nbviz.readers.torch.objects import tensors_in, walk
from nbviz.readers.torch.recorder import Recorder
from nbviz.readers.tracing import (
    NEEDS_A_LOSS,
    callable_name,
    failure,
    named_arguments,
    wants_gradients,
)


def trace_call(source: Any, call: Call) -> Program:
    call = dataclasses.replace(call, backward=wants_gradients(call))
    if call.backward and torch.is_inference_mode_enabled():
        raise NbvizError(
            "there are no gradients under torch.inference_mode(): trace outside it, "
            "or under torch.no_grad()"
        )
    if isinstance(source, nn.Module):
        root = source = uncompiled(source)
        program = Program(class_name(root), format="PyTorch trace")
    else:
        owner = getattr(source, "__self__", None)
        root = owner if isinstance(owner, nn.Module) else None
        program = Program(callable_name(source), format="PyTorch trace")

    recorder = Recorder(program, root, call)
    with recorder.journal as journal:
        journal.callback(recorder.tracker.progress.close)
        journal.callback(recorder.scopes.stop)
        journal.keep_generator(torch.default_generator)
        journal.enter_context(torch.set_grad_enabled(call.backward or torch.is_grad_enabled()))
        if "torch._dynamo" in sys.modules:
            journal.enter_context(torch.compiler.set_stance("force_eager"))
        _adopt_modules(recorder, source, root)
        call = _with_stand_ins(call, on_meta=_is_on_meta(recorder))
        _add_feeds(recorder, program, source.forward if source is root else source, call)
        _run(recorder, program, source, call)
    return program


def outer_names(function: Any) -> dict[str, Any]:
    """What a function reads from its closure and its globals."""
    if isinstance(function, partial):
        bound = {f"args[{position}]": value for position, value in enumerate(function.args)}
        return {"module": function.func, **outer_names(function.func), **bound, **function.keywords}
    if inspect.ismethod(function):
        return dict(walk(function.__self__, "self")) | outer_names(function.__func__)
    function = inspect.unwrap(function)
    if not inspect.isfunction(function):
        return {}
    found = inspect.getclosurevars(function)
    return {**found.globals, **found.nonlocals}


def _adopt_modules(recorder: Recorder, source: Any, root: nn.Module | None) -> None:
    for name, value in ({"": root} if root is not None else outer_names(source)).items():
        if isinstance(value, nn.Module):
            if any(map(nn.parameter.is_lazy, (*value.parameters(), *value.buffers()))):
                raise NbvizError(
                    f"{class_name(value)} has lazy layers, and their first call would change the "
                    "model: call it once yourself, then trace it"
                )
            recorder.adopt(name, uncompiled(value))
        elif isinstance(value, torch.Tensor):
            recorder.add_source(name, value, "constant")
        elif isinstance(value, torch.optim.Optimizer):
            for _, member in walk(value, name):
                recorder.journal.keep_members(member)


def _is_on_meta(recorder: Recorder) -> bool:
    weights = [tensor for tensor, var in recorder.tracker.sources if var.role == "parameter"]
    return bool(weights) and all(weight.is_meta for weight in weights)


def _with_stand_ins(call: Call, *, on_meta: bool) -> Call:
    """Give the call its own tensor objects, so that autograd leaves the user's as they are."""
    made: dict[int, torch.Tensor] = {}

    def stand_in(tensor: torch.Tensor) -> torch.Tensor:
        if isinstance(tensor, nn.Parameter):
            return tensor
        if id(tensor) not in made:
            own = tensor.detach().to("meta") if on_meta else tensor.detach()
            if tensor.requires_grad and tensor.is_leaf:
                own.requires_grad_()
            elif tensor.requires_grad or (call.backward and tensor.is_floating_point()):
                # The second copy is no leaf, so the call may change it in place.
                own = own.clone().requires_grad_().clone()
            made[id(tensor)] = own
        return made[id(tensor)]

    args, kwargs = tree_map_only(torch.Tensor, stand_in, (call.args, dict(call.kwargs)))
    return dataclasses.replace(call, args=args, kwargs=kwargs)


def _add_feeds(recorder: Recorder, program: Program, function: Any, call: Call) -> None:
    for argument, root in named_arguments(function, call).items():
        for name, value in walk(root, argument):
            if isinstance(value, nn.Module):
                recorder.adopt(name, value)
            elif not isinstance(value, torch.Tensor):
                recorder.journal.keep_members(value)
            elif (var := recorder.add_source(name, value, "value")) and var.role == "value":
                program.feeds.append(var)


def _run(recorder: Recorder, program: Program, source: Any, call: Call) -> None:
    try:
        output = recorder.run(source, call.args, call.kwargs)
        loss = recorder.run(call.loss, (output,), {}, ("loss",)) if call.loss else output
    except Exception as error:
        raise failure(program, recorder.add_failure(error), error) from error
    _add_fetches(recorder, program, tensors_in(output, "out"))
    if recorder.gradients is None:
        return
    loss = _scalar_loss(loss)
    if call.loss and loss is not output:
        _add_fetches(recorder, program, [("loss", loss)])
    try:
        recorder.gradients.run(loss)
    except Exception as error:
        op = recorder.gradients.running or program.ops[-1]
        raise failure(program, op, error, backward=True) from error


def _add_fetches(recorder: Recorder, program: Program, named: list[tuple[str, Any]]) -> None:
    fetched = set(program.fetches)
    for name, tensor in named:
        copy = Op("identity")
        var = recorder.read(tensor, copy)
        if var.producer is None or var in fetched:
            # The value has a name already, as an input or as another output.
            copy.inputs["input"] = [var]
            var = recorder.tracker.add_result(copy, tensor)
            program.global_block().add(copy)
        recorder.tracker.rename(var, name)
        fetched.add(var)
        program.fetches.append(var)


def _scalar_loss(value: Any) -> torch.Tensor:
    loss = value.get("loss") if isinstance(value, Mapping) else getattr(value, "loss", value)
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
        raise NbvizError(NEEDS_A_LOSS)
    if not loss.requires_grad:
        raise NbvizError(
            "the loss has no gradient: nothing that it depends on requires one, or the call "
            "itself uses detach(), torch.no_grad() or torch.inference_mode()"
        )
    return loss
