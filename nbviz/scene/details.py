"""What the details panel says about each op and value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from nbviz.program import Block, Dim, Op, Var
from nbviz.program.withheld import problem_text, withheld_attrs
from nbviz.scene.text import brief_shape, literal
from nbviz.tensors import card_html, format_shape, summary_line

MOST_ITEMS = 256
LONGEST_TEXT = 4000
SMALLEST_CARD = 5000
"""A smaller card takes this much of the budget, since it takes as long to make."""
MOST_ELEMENTS_READ = 500_000_000
"""Drawing a graph summarises stored weights up to this total; the kernel reads more on demand."""

Json = dict[str, Any]


def describe_op(op: Op, numbers: Mapping[Var, int], *, values: bool) -> Json:
    number = numbers.__getitem__
    described: Json = {
        "id": op.id,
        "type": op.type,
        "inputs": [(slot, [*map(number, members)]) for slot, members in op.inputs.items()],
        "outputs": [(slot, [*map(number, members)]) for slot, members in op.outputs.items()],
    }
    if op.attrs:
        attrs = {
            name: numbers[value] if isinstance(value, Var) else attribute_text(value)
            for name, value in op.attrs.items()
        }
        attrs |= {} if values else withheld_attrs(op)
        described["attrs"] = [(str(name), shown) for name, shown in attrs.items()]
    if op.name:
        described["name"] = op.name
    if op.scope:
        described["scope"] = op.scope
    if op.location:
        described["location"] = op.location
    if op.problem:
        described["problem"] = problem_text(op, values=values)
    if op.forward:
        described["forward"] = op.forward.id
    return described


def attribute_text(value: object) -> str:
    if isinstance(value, str):
        text = value if "\n" in value else f'"{value}"'
    elif isinstance(value, list | tuple):
        if any(isinstance(item, str) and len(item) > 40 for item in value):
            text = "\n".join(map(str, value[:MOST_ITEMS]))
        else:
            text = f"[{', '.join(map(attribute_text, value[:MOST_ITEMS]))}]"
        if len(value) > MOST_ITEMS:
            text += f" and {len(value) - MOST_ITEMS:,} more"
    elif isinstance(value, Block):
        text = f"block {value.idx}"
    elif isinstance(value, Var):
        text = f"{value.dtype} {brief_shape(value.shape)}"
    else:
        text = str(value)
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}… and {len(text) - LONGEST_TEXT:,} more characters"
    return text


def describe_values(values: Iterable[Var], *, with_values: bool, card_budget: int) -> list[Json]:
    described = {var: _describe_type(var) for var in values}
    if not with_values:
        return list(described.values())
    unread = MOST_ELEMENTS_READ
    summarized = []
    for var, entry in described.items():
        if var.read is None and not var.is_measured:
            continue
        if (text := literal(var)) is not None:
            entry["literal"] = text
        elif var.read is not None and not var.is_summarized and (var.size or 0) > unread:
            entry["card"] = None
        else:
            unread -= 0 if var.is_summarized else var.size or 0
            entry.update(_statistics(var))
            if "line" in entry or "gradLine" in entry:
                summarized.append(var)
    # Values with NaN or inf are the ones that get opened, so they come first.
    for var in sorted(summarized, key=lambda var: not described[var].get("alarm")):
        cards = _cards(var) if card_budget > 0 else {"card": None}
        card_budget -= max(SMALLEST_CARD, sum(len(card or "") for card in cards.values()))
        described[var].update(cards)
    return list(described.values())


def describe_cards(var: Var) -> Json:
    """All that is said of a value's content. In a document, a `card` of `None` is left out."""
    return _statistics(var) | _cards(var)


def _cards(var: Var) -> Json:
    described = {}
    if var.summary is not None:
        described["card"] = card_html(var.summary, compact=True)
    if var.grad_summary is not None:
        described["gradCard"] = card_html(var.grad_summary, compact=True)
    return described


@lru_cache(maxsize=4096)
def _type_facts(dtype: str | None, shape: tuple[Dim, ...] | None) -> Json:
    described = {"dtype": dtype} if dtype else {}
    if shape is not None:
        text = described["shape"] = format_shape(shape)
        if (brief := brief_shape(shape)) != text:
            described["brief"] = brief
    return described


def _describe_type(var: Var) -> Json:
    described = {"name": var.name, **_type_facts(var.dtype, var.shape)}
    if var.role != "value":
        described["role"] = var.role
    if var.absent:
        described["absent"] = var.absent
    return described


def _statistics(var: Var) -> Json:
    summaries = {"line": var.summary, "gradLine": var.grad_summary}
    present = {key: summary for key, summary in summaries.items() if summary is not None}
    described: Json = {key: summary_line(summary) for key, summary in present.items()}
    if any(summary.nan or summary.posinf or summary.neginf for summary in present.values()):
        described["alarm"] = True
    if var.absent:  # Reading may just have found the file gone.
        described["absent"] = var.absent
    return described
