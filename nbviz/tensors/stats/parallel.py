"""Summarise large tensors on several cores, since numpy lets go of the interpreter."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TypeVar

MOST_THREADS = 4
SMALLEST = 2**16
"""Elements. A smaller tensor is mostly work for the interpreter."""
FEWEST = 2**23
"""Fewer elements in all are read sooner than threads pay off."""

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")


def ahead(work: Callable[[_Key], _Result], sizes: Mapping[_Key, int]) -> dict[_Key, _Result]:
    """Do the work for those that gain by it. The others are left to the caller."""
    large = sorted((key for key in sizes if sizes[key] >= SMALLEST), key=lambda key: -sizes[key])
    threads = min(MOST_THREADS, os.cpu_count() or 1, len(large))
    if threads < 2 or sum(sizes[key] for key in large) < FEWEST:
        return {}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(large, pool.map(work, large), strict=True))
