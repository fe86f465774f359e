"""What `values=False` leaves out of attributes, error messages and a diff's facts.

A tensor's elements reach these as plain numbers, as in `x / x.max().item()`. Nothing tells such a
number from one that was typed, so all go that stand where a tensor could.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from nbviz.program.model import Op

LEFT_OUT = "(left out)"

# These two match the end of `<op type> <attribute>`.
_OPERAND = re.compile(
    r""" \s (?: input | self | other | x | y | lhs | rhs | which | condition | mask | data | src
        | source | target | (?:tensor|scalar|element|operand|case|arg) (?:s|\s?\d+)? | test_element
        | \w*values? | fill | (?:min|max)(?:_val)? | exponent | weight | bias | alpha | beta
        | threshold | lambd | lower | upper | low | high | mean | std | nan | posinf | neginf
        | scale | \w*zero_point\w* | initial | indices | iteration\ shown ) $
    | ^ (?: (?:lin|log)space \s (?:start|end) | a?range \s (?:start|step)
        | scalar_tensor \s s ) $""",
    re.VERBOSE,
)
_SETTING = re.compile(
    r" (?:eps|epsilon|momentum|p|dropout\w*|ratio|negative_slope|scale_factors?)$"
)

_NUMBER = r"(?<![\w.])-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_WORD = r"-?\b(?:True|False|inf|nan)\b"
_LITERAL = re.compile(rf"""[-\d'"\[({{]|{_WORD}$""")
_ELEMENT = re.compile(f"{_NUMBER}|{_WORD}")
_FRACTION = re.compile(r"(?<![\w.])\d+(?:\.|e[+-])|\b(?:inf|nan)\b")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_IN_INDEX = re.compile(rf"(?P<stays>[\w-]*:[\w:-]*)|{_NUMBER}|{_WORD}")

_RAISED = re.compile(r"\w+: ")
_SIZE = r"(?:shapes?|sizes?|dims?|dimensions?|axis|rank)"
_ABOUT_SIZES = re.compile(rf"(?i)(?<![a-z])(?:{_SIZE}|channels?|\dD)(?![a-z])")
_ABOUT_ELEMENTS = re.compile(
    r"(?i)(?:tensor|array)\(|bounds|(?<![a-z])(?:(?<!at )index|indices|idx|ids?|values?)(?![a-z])"
)
_IN_MESSAGE = re.compile(
    rf"(?P<stays>(?i:\b{_SIZE})[ =:(]{{1,3}}(?:\[[\d, ]*\]|(?<=\()[\d, ]*\)|\d+(?![.\d]*\.\d)))"
    rf"|{_NUMBER}|{_WORD}(?=[\],]| +{_WORD})"
)


def withheld_attrs(op: Op) -> dict[str, str]:
    """What to show in place of each attribute that may hold a tensor's elements."""
    withheld = {}
    for name, value in op.attrs.items():
        text = repr(value) if isinstance(value, str) else str(value)
        if (shown := _shown(f"{op.type} {name}", text)) != text:
            withheld[name] = shown.strip("'\"")
    return withheld


def shown_facts(
    facts: Iterable[tuple[str, str, str]], op_type: str = "", *, values: bool
) -> list[tuple[str, str, str]]:
    """A diff's (what, before, after), of an op of this type or of the programs' own ends."""
    if values:
        return list(facts)
    return [
        (what, _shown(f"{op_type} {what}", before), _shown(f"{op_type} {what}", after))
        for what, before, after in facts
    ]


def problem_text(op: Op, *, values: bool) -> str | None:
    """Without values, an error's message has `?` for its numbers, but for those that are sizes."""
    message = op.problem
    # What no exception raised is a reader's own finding, about the structure.
    if values or message is None or not _RAISED.match(message):
        return message
    # A framework brackets its shapes, but a list that the user's code prints could be anything.
    has_elements = _ABOUT_ELEMENTS.search(message) or (op.type == "raise" and " [" in message)
    keeps_integers = not has_elements and _ABOUT_SIZES.search(message)

    def shown(found: re.Match[str]) -> str:
        is_integer = found[0].strip("-.").isdigit()
        return found[0] if found["stays"] or (keeps_integers and is_integer) else "?"

    return _IN_MESSAGE.sub(shown, message)


def _shown(place: str, text: str) -> str:
    """The one rule for attributes. `text` is the value as Python writes it."""
    if not _LITERAL.match(text):
        return text
    if place.endswith(" index"):
        return _IN_INDEX.sub(lambda found: found["stays"] or "?", text)
    if _OPERAND.search(place):
        return LEFT_OUT if _ELEMENT.search(text) else text
    # Sizes and axes are whole numbers, so any other number is data unless it is known not to be.
    is_data = _FRACTION.search(_QUOTED.sub("", text)) and not _SETTING.search(place)
    return LEFT_OUT if is_data else text
