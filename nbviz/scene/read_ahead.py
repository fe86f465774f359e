"""Summarise large stored weights on several cores, since numpy lets go of the interpreter."""

from __future__ import annotations

import os
from collections.abc import Iterable
from operator import attrgetter

from nbviz.ir import Var
from nbviz.tensors import StoredArray

MOST_THREADS = 4
SMALLEST = 2**16
"""Elements. A smaller weight is mostly work for the interpreter."""
FEWEST = 2**23
"""Fewer elements in all are read sooner than threads pay off."""


def read_ahead(variables: Iterable[Var], most_elements: int) -> None:
    """Reads those that a walk in this order would, if it skips what does not fit its budget."""
    large = []
    for var in variables:
        size = var.size or 0
        if var.read is not None and not var.is_summarized and size <= most_elements:
            most_elements -= size
            if isinstance(var.read, StoredArray) and size >= SMALLEST:
                large.append(var)
    threads = min(MOST_THREADS, os.cpu_count() or 1, len(large))
    if threads < 2 or sum(var.size or 0 for var in large) < FEWEST:
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(attrgetter("summary"), large))
