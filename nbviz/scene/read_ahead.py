"""Summarise a page's stored weights before it is written."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter

from nbviz.ir import Var
from nbviz.tensors import StoredArray
from nbviz.tensors.stats.parallel import ahead


def read_ahead(variables: Iterable[Var], most_elements: int) -> None:
    """Reads those that a walk in this order would, if it skips what does not fit its budget."""
    sizes = {}
    for var in variables:
        size = var.size or 0
        if var.read is not None and not var.is_summarized and size <= most_elements:
            most_elements -= size
            if isinstance(var.read, StoredArray):
                sizes[var] = size
    ahead(attrgetter("summary"), sizes)
