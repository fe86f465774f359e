"""Tell forward, backward and optimizer ops apart, and link each gradient op to its forward op."""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from nbviz.ir import Op, Program, Var

_BACKWARD_ROLE, _OPTIMIZE_ROLES = 1, 2 | 16
_PORTS = frozenset({"feed", "fetch", "fetch_v2", "data", "parameter"})
_OPTIMIZERS = frozenset(
    {"sgd", "momentum", "adam", "adamw", "adamax", "adagrad", "adadelta", "rmsprop", "lamb"}
    | {"nadam", "radam", "asgd", "rprop", "lars_momentum", "merged_adam", "merged_momentum"}
)
_SUMS = frozenset({"sum", "add_n", "add", "add_", "combine"})
"""The ops with which Paddle adds up the gradients of a value that has several readers."""


def legacy_phases(ops: list[Op]) -> list[str]:
    roles = [op.attrs.get("op_role", 0) for op in ops]
    return [
        "optimizer"
        if role & _OPTIMIZE_ROLES
        else "backward"
        if role & _BACKWARD_ROLE
        else "forward"
        for role in roles
    ]


def pir_phases(ops: list[Op]) -> list[str]:
    """PIR keeps no roles, but Paddle appends the backward ops in one run, then the optimizer's."""
    phases = ["forward"] * len(ops)
    gradients = [at for at, op in enumerate(ops) if _holds_gradient_op(op)]
    if not gradients:
        return phases
    # The backward pass starts by filling the gradient of the loss with ones.
    seeds = [at for at in range(gradients[0]) if ops[at].type == "full_like"]
    start, end = (seeds or gradients[:1])[-1], gradients[-1] + 1
    while (
        end < len(ops) and ops[end].type in (*_SUMS, "split") and _follows(ops[end], ops[end - 1])
    ):
        end += 1
    phases[start:end] = ["backward"] * (end - start)
    updates = [at for at, op in enumerate(ops) if op.type.removesuffix("_") in _OPTIMIZERS]
    if updates and updates[-1] >= end:
        phases[end : updates[-1] + 1] = ["optimizer"] * (updates[-1] + 1 - end)
    return phases


def group_by_phase(program: Program, phases: list[str]) -> None:
    """In a training program, make each op's phase the first part of its scope."""
    if set(phases) <= {"forward"}:
        return
    phased = list(zip(program.global_block().ops, phases, strict=True))
    forward = [op for op, phase in phased if phase == "forward"]
    _Linker(_with_bodies(forward)).link(_with_bodies([op for op, p in phased if p == "backward"]))
    trained = {var for op in _with_bodies(forward) if op.type != "data" for var in op.input_vars}
    for op, phase in phased:
        if phase == "backward" and op.forward and not op.scope:
            op.scope = op.forward.scope
        if phase == "optimizer":
            op.scope = tuple(
                part for part in op.scope if not re.fullmatch(r"optimizer(_\d+)?", part)
            )
            for var in op.input_vars:
                if var.role == "parameter" and var not in trained:
                    var.role = "buffer"
    for op, phase in phased:
        if op.type not in _PORTS:
            op.scope = (phase, *op.scope)
    program.scope_types = {
        (phase, *scope): kind
        for scope, kind in program.scope_types.items()
        for phase in ("forward", "backward")
    }


def _follows(op: Op, previous: Op) -> bool:
    return any(var.producer is previous for var in op.input_vars)


def _forward_type(op: Op) -> str | None:
    name = op.type.removesuffix("_")
    return name.removesuffix("_grad") if name.endswith("_grad") else None


def _holds_gradient_op(op: Op) -> bool:
    return any(map(_forward_type, _with_bodies([op])))


def _with_bodies(ops: list[Op]) -> list[Op]:
    return [
        each for op in ops for each in (op, *_with_bodies([o for b in op.blocks for o in b.ops]))
    ]


class _Linker:
    """An op that reads the gradient of `y` differentiates the op that made `y`."""

    def __init__(self, forward: list[Op]) -> None:
        self.named = {var.name: var for op in forward for var in op.output_vars}
        self.touching: dict[tuple[str, Var], list[Op]] = defaultdict(list)
        self.owners = {each: op for op in forward for body in op.blocks for each in body.ops}
        # A body hands its values to its gradient body through a stack.
        self.pushed = {
            op.input_vars[0].producer: op.input_vars[1:]
            for op in forward
            if op.type == "tuple_push"
        }
        self.popped: dict[Var, Var] = {}
        for op in forward:
            for var in (*op.input_vars, *op.output_vars):
                self.touching[op.type.removesuffix("_"), var].append(op)
        self.gradient_of: dict[Var, Var] = {}
        self.linked: set[Op] = set()

    def link(self, backward: list[Op]) -> None:
        for op in backward:
            values = [value for var in op.input_vars if (value := self.value_of(var))]
            if op.type == "tuple_pop":
                pushed = self.pushed.get(op.input_vars[0].producer, ())
                self.popped.update(zip(op.output_vars, pushed, strict=False))
            elif op.type == "full_like" and not values:
                self.gradient_of.update(zip(op.output_vars, op.input_vars, strict=False))
            elif op.type in _SUMS and values and (len(set(values)) == 1 or op.type == "combine"):
                # Either a sum for one value, or the gradients of a list gathered for its op.
                self.gradient_of.update(dict.fromkeys(op.output_vars, values[0]))
            elif not op.blocks:
                op.forward = self.forward_of(op, values)
                if op.forward:
                    self.linked.add(op.forward)
                    self.note_gradients(op, op.forward)
        for op in reversed(backward):
            inner = (each.forward for body in op.blocks for each in body.ops)
            op.forward = next((self.owners[f] for f in inner if f in self.owners), op.forward)

    def value_of(self, gradient: Var) -> Var | None:
        name, marked, _ = gradient.name.partition("@GRAD")
        return self.gradient_of.get(gradient) or (self.named.get(name) if marked else None)

    def forward_of(self, op: Op, values: list[Var]) -> Op | None:
        producers = [_past_split(var.producer) for var in values if var.producer]
        kind = _forward_type(op)
        if kind is None:
            # Some ops are their own gradient, as `scale` and `cast` are.
            return producers[0] if producers else None
        for producer in producers:
            if producer.type.removesuffix("_") == kind:
                return producer
        saved = [self.popped.get(var, var) for var in op.input_vars]
        shared = Counter(each for var in saved for each in self.touching.get((kind, var), ()))
        unlinked = [each for each in reversed(shared) if each not in self.linked]
        return max(unlinked or shared, key=shared.__getitem__, default=None)

    def note_gradients(self, op: Op, forward: Op) -> None:
        """Gradients come in the order of the inputs, with gaps for those that need none."""
        inputs = [var for var in forward.input_vars if not re.match("u?int|bool", var.dtype or "")]
        by_name = {var.name: var for var in inputs}
        for at, slot in enumerate(op.outputs.values()):
            for gradient in slot:
                name, marked, _ = gradient.name.partition("@GRAD")
                for value in [by_name.get(name)] if marked else inputs[at : at + 1]:
                    if value and (marked or value.shape == gradient.shape):
                        self.gradient_of[gradient] = value


def _past_split(op: Op) -> Op:
    """PIR unpacks a list result with a `split` of one operand, which has no gradient op."""
    sources = op.input_vars
    unpacks = op.type == "split" and len(sources) == 1 and sources[0].dtype == "list"
    return (sources[0].producer if unpacks else None) or op
