"""One program as values that flow, with its weights at the ops that use them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from nbviz.analysis.diff.arrays import long_axes, real, recorded_sketch
from nbviz.analysis.diff.fingerprints import all_reads, computations, is_stored
from nbviz.analysis.kinds import op_kind
from nbviz.ir import Block, Op, Program, Var
from nbviz.ir.scope import module_path

_MOST_DIMENSIONS = 8
_SMALLEST_TABLE = 8


def is_recorded(var: Var) -> bool:
    return var.role == "value" and var.is_summarized


def is_traced(program: Program) -> bool:
    return any(is_recorded(var) for op in program.ops for var in op.output_vars)


def is_matrix(weight: Var) -> bool:
    return len(long_axes(weight.shape)) > 1


def is_float(var: Var) -> bool:
    return "float" in (dtype := real(var).dtype or "") or "complex" in dtype


def is_call(op: Op) -> bool:
    """Whether the op runs one body once."""
    return len(op.blocks) == 1 and "iteration shown" not in op.attrs


class Dataflow:
    """Bodies are written out in place. A weight that is only cast or transposed stays a weight."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.sources: dict[Var, list[Var]] = {var: [] for var in program.feeds}
        """Every value in running order, with the values that it was computed from."""
        self.weights: dict[Op, list[Var]] = {}
        """Every op in running order, with the weights that it uses."""
        self.scopes: dict[Op, tuple[str, ...]] = {}
        """From the top of the program, also for an op in a body."""
        self.owners: dict[Op, Op] = {}
        self.readers: dict[Var, list[Var]] = defaultdict(list)
        self._forms: dict[Var, Var] = {}
        self._fetches = set(program.fetches)
        self._add(program.global_block(), None)
        for var, sources in self.sources.items():
            for source in sources:
                self.readers[source].append(var)
        self.uses = [(op, weight) for op, used in self.weights.items() for weight in used]
        self.results = [var for var in self.sources if var.producer and is_recorded(var)]

    def scope(self, op: Op | None) -> str:
        return ".".join(module_path(op, self.scopes.get(op, ()))) if op else ""

    def label(self, op: Op) -> str:
        return f"{op.type} in {self.scope(op)}" if self.scope(op) else op.id

    def operand(self, op: Op) -> Var | None:
        """The largest value that an op works on."""
        values = (var for var in op.input_vars if var in self.sources and is_recorded(var))
        return max(values, key=lambda var: var.size or 0, default=None)

    def moved_from(self, var: Var) -> Var | None:
        """The value that this one only copies, casts or rearranges."""
        sources = [source for source in self.sources.get(var, ()) if source.size == var.size]
        if var.producer is None or len(sources) != 1 or not is_recorded(sources[0]):
            return None
        own, other = recorded_sketch(var), recorded_sketch(sources[0])
        is_copy = own and other and own.checksum == other.checksum
        return sources[0] if is_copy or op_kind(var.producer) == "shape" else None

    def origin(self, var: Var) -> Var:
        while source := self.moved_from(var):
            var = source
        return var

    def latest(self, numbers: Mapping[Var, int]) -> dict[Var, int]:
        """For each value, the highest number of any weight that went into it, or −1."""
        latest: dict[Var, int] = {}
        for var, sources in self.sources.items():
            weights = self.weights.get(var.producer, ()) if var.producer else ()
            own = (numbers.get(weight, -1) for weight in weights)
            latest[var] = max((-1, *own, *(latest.get(source, -1) for source in sources)))
        return latest

    def _add(self, block: Block, owner: Op | None) -> None:
        for op in computations(block):
            self.scopes[op] = (*self.scopes[owner], *op.scope) if owner else op.scope
            if owner:
                self.owners[op] = owner
            reads = [self._forms.get(var, var) for var in op.input_vars if var.role != "holder"]
            for body in op.blocks:
                self._bind(body.args, reads)
                self._add(body, op)
            if op.blocks:
                self._add_owner(op)
            else:
                self._add_op(op, reads)

    def _bind(self, args: list[Var], given: list[Var]) -> None:
        for at, arg in enumerate(args):
            if len(args) == len(given) and is_stored(given[at]):
                self._forms[arg] = given[at]
            else:
                sources = given[at : at + 1] if len(args) == len(given) else given
                self.sources[arg] = [var for var in sources if var in self.sources]

    def _add_owner(self, op: Op) -> None:
        is_direct = is_call(op) and len(op.blocks[0].results) == len(op.output_vars)
        is_bound = all(len(body.args) in (0, len(op.input_vars)) for body in op.blocks)
        self.weights[op] = [] if is_bound else list(filter(_is_weight, op.input_vars))
        for at, var in enumerate(op.output_vars):
            result = op.blocks[0].results[at] if is_direct else None
            reads = [result] if result and is_recorded(result) else all_reads(op)
            if var.role == "value":
                self.sources[var] = [read for read in dict.fromkeys(reads) if read in self.sources]

    def _add_op(self, op: Op, reads: list[Var]) -> None:
        sources = [var for var in dict.fromkeys(reads) if var in self.sources]
        weights = list(filter(_is_weight, dict.fromkeys(reads)))
        results = [var for var in op.output_vars if var.role == "value"]
        if weights and len(results) == 1 and all(map(_may_be_a_shape, sources)):
            whole = max(weights, key=lambda weight: weight.size or 0)
            is_form = op_kind(op) == "shape" or whole.dequantized is not None
            if is_form and whole.size == results[0].size and results[0] not in self._fetches:
                self._forms[results[0]] = whole
                return
        self.weights[op] = weights
        for var in results:
            is_a_shape = _may_be_a_shape(var) and op_kind(op) == "shape"
            is_a_shape = is_a_shape and all(map(is_float, sources))
            self.sources[var] = [] if is_a_shape else sources


def _may_be_a_shape(var: Var) -> bool:
    return var.dtype == "int64" and (var.size or 0) <= _MOST_DIMENSIONS


def _is_weight(var: Var) -> bool:
    """A function that closes over its weights has them as constants."""
    if var.role == "constant":
        return is_float(var) and (var.size or 0) >= _SMALLEST_TABLE
    return var.role in ("parameter", "buffer")
