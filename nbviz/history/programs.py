"""A program as JSON, with the statistics of its values and none of their elements."""

from __future__ import annotations

import json
import math
from typing import Any

from nbviz.formats.jax.dialect import DIALECT as JAX
from nbviz.formats.paddle.dialect import DIALECT as PADDLE
from nbviz.formats.torch.dialect import DIALECT as TORCH
from nbviz.ir import Block, Op, Program, Var
from nbviz.runs.redaction.attributes import Redacted
from nbviz.runs.run import Run
from nbviz.tensors import Summary
from nbviz.tensors.source import Info, TextForm

_DIALECTS = {"torch": TORCH, "jax": JAX, "paddle": PADDLE}
_COUNTS = ("finite", "nan", "posinf", "neginf", "zeros")
_MOMENTS = ("min", "max", "mean", "std", "typical")
_PLACES = ("first_nan", "first_nonfinite", "argmin", "argmax")


def program_json(program: Program) -> str:
    return json.dumps(_Writer(program).document(), separators=(",", ":"), allow_nan=False)


class _Writer:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._vars: dict[Var, int] = {}

    def document(self) -> dict[str, Any]:
        program, run = self._program, self._program.run or Run()
        return {
            "name": program.name,
            "format": program.format,
            "dialect": next((k for k, v in _DIALECTS.items() if v is program.dialect), None),
            "notes": program.notes,
            "scope_types": list(program.scope_types.items()),
            "blocks": list(map(self._block, program.blocks)),
            "feeds": self._ids(program.feeds),
            "fetches": self._ids(program.fetches),
            "parameters": self._ids(program.parameters),
            "makes_nan_gradient": sorted(run.makes_nan_gradient),
            "stops_nan_gradient": sorted(run.stops_nan_gradient),
            "vars": list(map(_var_json, self._vars)),
        }

    def _ids(self, variables: Any) -> list[int]:
        return [self._vars.setdefault(var, len(self._vars)) for var in variables]

    def _block(self, block: Block) -> dict[str, Any]:
        return {
            "parent": block.parent_idx,
            "label": block.label,
            "vars": self._ids(block.vars.values()),
            "args": self._ids(block.args),
            "results": self._ids(block.results),
            "ops": list(map(self._op, block.ops)),
        }

    def _op(self, op: Op) -> dict[str, Any]:
        return {
            "id": op.id,
            "type": op.type,
            "scope": op.scope,
            "inputs": {slot: self._ids(members) for slot, members in op.inputs.items()},
            "outputs": {slot: self._ids(members) for slot, members in op.outputs.items()},
            "attrs": {name: self._attribute(value) for name, value in op.attrs.items()},
            "blocks": [body.idx for body in op.blocks],
            "location": op.location,
            "problem": op.problem,
        }

    def _attribute(self, value: Any) -> Any:
        match value:
            case Var():
                return {"var": self._ids([value])[0]}
            case Block():
                return {"block": value.idx}
            case dict():
                return {"dict": {str(key): self._attribute(each) for key, each in value.items()}}
            case list() | tuple():
                return list(map(self._attribute, value))
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | int() | float() | str() if not isinstance(value, Redacted):
                return value
        return {"text": str(value)}


def _var_json(var: Var) -> dict[str, Any]:
    return {
        "name": var.name,
        "shape": var.shape,
        "dtype": var.dtype,
        "role": var.role,
        "trainable": var.trainable,
        "value": _summary_json(var.summary if var.is_summarized else None),
        "gradient": _summary_json(var.grad_summary),
    }


def _summary_json(summary: Summary | None) -> dict[str, Any] | None:
    if summary is None or summary.info.absent:
        return None
    moments = {name: getattr(summary, name) for name in _MOMENTS}
    return {
        "kind": summary.kind,
        **{name: int(getattr(summary, name)) for name in _COUNTS},
        **{k: float(v) if v is not None and math.isfinite(v) else None for k, v in moments.items()},
        **{name: list(map(int, at)) for name in _PLACES if (at := getattr(summary, name))},
    }


def read_program(text: str) -> Program:
    document = json.loads(text)
    dialect = _DIALECTS.get(document["dialect"])
    program = Program(str(document["name"]), format=str(document["format"]), dialect=dialect)
    program.notes = list(map(str, document["notes"]))
    program.scope_types = {_scope(scope): str(kind) for scope, kind in document["scope_types"]}
    run = Run()
    run.makes_nan_gradient = set(document["makes_nan_gradient"])
    run.stops_nan_gradient = set(document["stops_nan_gradient"])
    variables = [_read_var(each, run) for each in document["vars"]]
    program.run = run if run.values else None

    def listed(ids: list[int]) -> list[Var]:
        return [variables[each] for each in ids]

    def attribute(value: Any) -> Any:
        match value:
            case {"var": int(at)}:
                return variables[at]
            case {"block": int(at)}:
                return program.blocks[at]
            case {"dict": dict(members)}:
                return {key: attribute(each) for key, each in members.items()}
            case {"float": str(spelling)}:
                return float(spelling)
            case {"text": str(spelling)}:
                return Redacted(spelling)
        return list(map(attribute, value)) if isinstance(value, list) else value

    blocks = document["blocks"]
    program.blocks = [Block(program, at, b["parent"], b["label"]) for at, b in enumerate(blocks)]
    for block, stored in zip(program.blocks, blocks, strict=True):
        block.args, block.results = listed(stored["args"]), listed(stored["results"])
        for each in stored["ops"]:
            op = Op(
                str(each["type"]),
                {slot: listed(ids) for slot, ids in each["inputs"].items()},
                {slot: listed(ids) for slot, ids in each["outputs"].items()},
                {name: attribute(value) for name, value in each["attrs"].items()},
                _scope(each["scope"]),
                [program.blocks[at] for at in each["blocks"]],
                location=each["location"],
                problem=each["problem"],
            )
            block.add(op).id = str(each["id"])
        block.vars = {var.name: var for var in listed(stored["vars"])}
    program.feeds, program.fetches = listed(document["feeds"]), listed(document["fetches"])
    program.parameters = listed(document["parameters"])
    program.validate()
    return program


def _scope(names: list[str]) -> tuple[str, ...]:
    return tuple(map(str, names))


def _read_var(stored: dict[str, Any], run: Run) -> Var:
    var = Var(str(stored["name"]), stored["shape"], stored["dtype"], role=stored["role"])
    var.trainable = stored["trainable"]
    if stored["value"] or stored["gradient"]:
        measurement = run.measurement(var)
        measurement.summary = _read_summary(stored["value"], var)
        measurement.gradient = _read_summary(stored["gradient"], var)
    return var


def _read_summary(stored: dict[str, Any] | None, var: Var) -> Summary | None:
    if stored is None:
        return None
    shape = tuple(dim if isinstance(dim, int) else None for dim in var.shape or ())
    info = Info("tensor", var.dtype or "", shape, note="The file keeps statistics, not elements.")
    fields: dict[str, Any] = {name: int(stored[name]) for name in _COUNTS}
    fields |= {name: float(stored[name]) for name in _MOMENTS if stored[name] is not None}
    fields |= {name: tuple(map(int, stored[name])) for name in _PLACES if name in stored}
    return Summary(info, TextForm(), stored["kind"], **fields)
