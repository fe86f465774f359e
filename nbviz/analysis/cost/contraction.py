"""The FLOPs of a product of several tensors, multiplied in the cheapest order."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise
from math import prod

import numpy as np

Shapes = tuple[tuple[int, ...], ...]

_MAX_EINSUM, _MAX_CHAIN = 8, 64
"""With more operands, the search for the order takes too long."""


def einsum_flops(equation: str, shapes: Shapes) -> int | None:
    return _cheapest(equation, shapes) if len(shapes) <= _MAX_EINSUM else None


def chain_flops(shapes: Shapes) -> int | None:
    """Of matrices, of which the first and the last may be vectors."""
    from opt_einsum import get_symbol

    if len(shapes) > _MAX_CHAIN:
        return None
    sizes = [prod(shapes[0][:-1]), *(shape[0] for shape in shapes[1:]), prod(shapes[-1][1:])]
    terms = [get_symbol(at) + get_symbol(at + 1) for at in range(len(shapes))]
    return _cheapest(",".join(terms), tuple(pairwise(sizes)))


@lru_cache(maxsize=256)
def _cheapest(equation: str, shapes: Shapes) -> int:
    from opt_einsum import contract_path

    if not all(map(all, shapes)):
        return 0
    # Given bare shapes, opt_einsum 3.3 misreads `...`.
    blanks = [np.broadcast_to(False, shape) for shape in shapes]
    _, parsed = contract_path(equation, *blanks, optimize="greedy")
    terms, result = parsed.input_subscripts.split(","), parsed.output_subscript
    tensors = [
        {label: size for label, size in zip(term, shape, strict=True) if size > 1}
        for term, shape in zip(terms, shapes, strict=True)
    ]
    # An axis that broadcasts, or that is summed within one operand, multiplies nothing.
    labels = "".join(label for tensor in tensors for label in tensor) + result
    tensors = [{k: size for k, size in each.items() if labels.count(k) > 1} for each in tensors]
    kept = "".join(label for label in result if labels.count(label) > 1)
    _, best = contract_path(
        ",".join(map("".join, tensors)) + "->" + kept,
        *(tuple(tensor.values()) for tensor in tensors),
        shapes=True,
        optimize="optimal" if len(tensors) < 5 else "dp",
    )
    return int(best.opt_cost)
