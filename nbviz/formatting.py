"""Shapes, sizes and numbers as people read them."""

import math
from collections.abc import Iterable

_MAX_LABEL = 120


def format_shape(shape: Iterable[int | str | None] | None) -> str:
    """`1×16×768`, with `?` for what is unknown."""
    if shape is None:
        return "?"
    return "×".join("?" if dim is None else str(dim) for dim in shape) or "scalar"


def format_count(count: float) -> str:
    """`39.4M`."""
    return _with_unit(count, 1000, ("", "K", "M", "B", "T"))


def format_bytes(count: float) -> str:
    """`192 KiB`."""
    return _with_unit(count, 1024, (" B", " KiB", " MiB", " GiB", " TiB", " PiB"))


def _with_unit(amount: float, base: int, units: tuple[str, ...]) -> str:
    power = 0
    while abs(amount) >= base - 0.5 and power < len(units) - 1:
        amount /= base
        power += 1
    return (f"{amount:.3g}" if abs(amount) < 999.5 else f"{amount:,.0f}") + units[power]


def format_number(value: complex, digits: int = 3) -> str:
    """A float to `digits` significant digits, or an integer in full."""
    if isinstance(value, float):
        if value != value:
            return "NaN"
        if value == 0:
            return "0"
        text = f"{value:#.{digits}g}"
        if "e" in text:
            mantissa, exponent = text.split("e")
            whole = 0 < int(exponent) < 6
            text = f"{value:.0f}" if whole else f"{mantissa}e{int(exponent)}"
        text = text.removesuffix(".")
    elif isinstance(value, complex):
        real, imag = format_number(value.real, digits), format_number(value.imag, digits)
        return f"{real}{'' if imag[0] == '−' else '+'}{imag}j"
    else:
        text = str(value)
    return "−" + text[1:] if text[0] == "-" else text


def whole_if_exact(value: float) -> float:
    """An `int` where that claims no digit that the float lacks."""
    return int(value) if abs(value) < 2**53 and value == int(value) else value


def digits_between(low: float, high: float) -> int:
    """Enough significant digits to tell apart the values from `low` to `high`."""
    if not 0 < high - low < math.inf:
        return 3
    return min(17, max(3, 3 + int(math.log10(max(-low, high) / (high - low)))))


def format_index(index: Iterable[int]) -> str:
    """`[3, 10]`."""
    return f"[{', '.join(map(str, index))}]"


def own_precision(item: object) -> str:
    """The shortest text that reads back as the same number of the same dtype."""
    text = str(item).strip("()").replace("nan", "NaN")
    return "−" + text[1:] if text[0] == "-" else text


def shortened(text: str, most: int = _MAX_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"
