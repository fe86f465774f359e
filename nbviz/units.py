"""The units of metrics and columns. The viewer is sent those that it needs."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Literal, NamedTuple

from nbviz.formatting import format_number

Unit = Literal["number", "count", "flops", "bytes", "share", "seconds", "dB"]


class Scale(NamedTuple):
    suffixes: tuple[str, ...]
    base: int = 1000
    """Each suffix stands for this many of the one before."""
    factor: float = 1
    """How many of the first make 1."""
    least: float = 0
    """A smaller number reads better without the unit, as an error of 1e-7 does."""


UNITS: dict[Unit, Scale] = {
    "number": Scale(("",)),
    "count": Scale(("", "K", "M", "B", "T")),
    "flops": Scale(("", "K", "M", "G", "T", "P")),
    "bytes": Scale((" B", " KiB", " MiB", " GiB", " TiB", " PiB"), 1024),
    "share": Scale(("%",), factor=100, least=1e-4),
    "seconds": Scale((" µs", " ms", " s"), factor=1e6),
    "dB": Scale((" dB",)),
}


def format_amount(number: float, unit: Unit) -> str:
    """`2.5G` for 2.5e9 flops, and `9.1%` for a share of 0.091."""
    suffixes, base, factor, least = UNITS[unit]
    if unit == "number" and isinstance(number, Integral):
        return f"{number:,}"
    if unit == "number" or not math.isfinite(number) or 0 < abs(number) < least:
        return format_number(float(number))
    if unit == "share" and 0.999 < number < 1:
        return "99.9%"  # Not all, however near.
    amount, power = float(number * factor), 0
    while abs(amount) >= base - 0.5 and power < len(suffixes) - 1:
        amount, power = amount / base, power + 1
    is_plain = unit != "dB" and 0.01 <= amount < 999.5
    return (f"{amount:.3g}" if is_plain else format_number(amount)) + suffixes[power]
