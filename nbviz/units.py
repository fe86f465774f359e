"""The units of metrics and columns. The viewer is sent those that it needs."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from nbviz.formatting import format_number

Unit = Literal["number", "count", "flops", "bytes", "share", "seconds", "dB"]


class Scale(NamedTuple):
    suffixes: tuple[str, ...]
    base: int = 1000
    """Each suffix stands for this many of the one before."""
    factor: float = 1
    """How many of the first make 1."""


UNITS: dict[Unit, Scale] = {
    "number": Scale(("",)),
    "count": Scale(("", "K", "M", "B", "T")),
    "flops": Scale(("", "K", "M", "G", "T", "P")),
    "bytes": Scale((" B", " KiB", " MiB", " GiB", " TiB", " PiB"), 1024),
    "share": Scale(("%",), factor=100),
    "seconds": Scale((" µs", " ms", " s"), factor=1e6),
    "dB": Scale((" dB",)),
}


def format_amount(number: float, unit: Unit) -> str:
    """`2.5G` for 2.5e9 flops, and `9.10%` for a share of 0.091."""
    if not math.isfinite(number):
        return format_number(float(number))
    if unit == "number":
        return f"{number:,}" if isinstance(number, int) else format_number(float(number))
    suffixes, base, factor = UNITS[unit]
    amount, power = float(number * factor), 0
    while abs(amount) >= base - 0.5 and power < len(suffixes) - 1:
        amount, power = amount / base, power + 1
    is_plain = len(suffixes) > 1 and abs(amount) < 999.5 and (power or abs(amount) >= 1)
    return (f"{amount:.3g}" if is_plain else format_number(amount)) + suffixes[power]
