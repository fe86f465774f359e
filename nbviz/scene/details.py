"""What the details panel says about each op and value."""

from __future__ import annotations

from nbviz.ir import Block, Dim, Op, Var
from nbviz.outline.text import brief_shape, literal
from nbviz.runs.redaction import Redacted
from nbviz.scene.cards import cards, put_explorers
from nbviz.scene.chunks import Chunks
from nbviz.scene.read_ahead import read_ahead
from nbviz.scene.scene import Scene
from nbviz.scene.tables import Json, shared, stated, table
from nbviz.tensors import Summary, format_shape, summary_line

MOST_ITEMS = 256
LONGEST_TEXT = 4000
SMALLEST_CARD = 5000
"""A smaller card takes this much of the budget, since it takes as long to make."""
MOST_ELEMENTS_READ = 500_000_000
"""Drawing a graph summarises stored weights up to this total; the kernel reads more on demand."""


def op_table(scene: Scene) -> Json:
    ops = scene.program.ops
    modules = scene.program.scope_types
    unusual = [op if op.problem or op.forward or op in scene.changes else None for op in ops]
    return table(
        shared([(op.type, op.location) for op in ops], _op_source),
        shared([op.scope for op in ops], lambda at: stated(scope=at, module=modules.get(at))),
        shared(unusual, lambda op: _findings(scene, op) if op else {}),
        id=[op.id for op in ops],
        name=[op.name or None for op in ops],
        node=[scene.outline.node_of[op] for op in ops],
        inputs=[[*op.inputs.items()] for op in ops],
        outputs=[[*op.outputs.items()] for op in ops],
        derived=[derived_values(scene).get(op.id) for op in ops] if derived_values(scene) else [],
        attrs=[_attributes(op) if op.attrs else None for op in ops],
    )


def derived_values(scene: Scene) -> dict[str, list[Var]]:
    """By op id, values that the op hides and that can be computed again."""
    return scene.program.run.derived if scene.program.run else {}


def _op_source(key: tuple[str, str | None]) -> Json:
    return {"type": key[0], **stated(location=key[1])}


def _attributes(op: Op) -> list[tuple[str, object]]:
    return [
        (name, value if isinstance(value, Var) else attribute_text(value))
        for name, value in op.attrs.items()
    ]


def _findings(scene: Scene, op: Op) -> Json:
    found = stated(problem=op.problem, forward=op.forward and op.forward.id)
    if change := scene.changes.get(op):
        found["change"] = {"status": change.status, "facts": change.facts, "values": change.values}
    return found


def attribute_text(value: object) -> str:
    if isinstance(value, str):
        text = value if "\n" in value or isinstance(value, Redacted) else f'"{value}"'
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


def value_table(scene: Scene, values: list[Var], card_budget: int, chunks: Chunks) -> Json:
    contents = _contents(scene, values, card_budget, chunks)
    originals = zip(values, map(scene.outline.resolve, values), strict=True)
    return table(
        shared([(var.dtype, var.shape, var.role, var.absent) for var in values], _type_facts),
        shared(
            [var if var in contents else None for var in values],
            lambda var: contents[var] if var else {},
        ),
        name=[var.name for var in values],
        same=[None if same is var else same for var, same in originals],
    )


def _contents(scene: Scene, values: list[Var], card_budget: int, chunks: Chunks) -> dict[Var, Json]:
    described: dict[Var, Json] = {}
    derived = {var for own in derived_values(scene).values() for var in own}
    read_ahead([var for var in values if var not in derived], MOST_ELEMENTS_READ)
    # In elements. What has to be computed again is worth that only if the page has room for it.
    unread, uncomputed = MOST_ELEMENTS_READ, card_budget // 4
    summarized = {}
    for at, var in enumerate(values):
        if var.read is None and not var.is_measured:
            continue
        if var in derived and (uncomputed := uncomputed - (var.size or 0)) < 0:
            described[var] = {"hasCards": True}
        elif (text := literal(var)) is not None:
            described[var] = {"literal": text}
        elif var.read is not None and not var.is_summarized and (var.size or 0) > unread:
            described[var] = {"hasCards": True}
        else:
            unread -= 0 if var.is_summarized else var.size or 0
            described[var] = _statistics(var) | _alarms(var, nan_matters=scene.nan is not None)
            if var.is_measured:
                summarized[var] = at
    # Values with NaN or inf are the ones that get opened, so they come first.
    found = (scene.nan.var, scene.nan.inf_var) if scene.nan else ()

    def urgency(var: Var) -> tuple[bool, ...]:
        said = described[var]
        return var in found, "alarm" in said, "gradAlarm" in said, var in derived

    explorer_budget, carded = card_budget // 3, []
    for var in sorted(summarized, key=urgency, reverse=True):
        described[var]["hasCards"] = True
        if card_budget > 0:
            made = cards(var)
            size = sum(len(html) for html in made.values() if isinstance(html, str))
            card_budget -= max(SMALLEST_CARD, size)
            chunks.put({"kind": "cards", "value": summarized[var]}, made, size)
            carded.append(var)
    ends = {*scene.program.feeds, *scene.program.fetches}

    def interest(var: Var) -> tuple[bool, ...]:
        is_computed = var.role == "value"
        return *urgency(var), var in ends, is_computed and var.read is not None, is_computed

    carded.sort(key=interest, reverse=True)
    put_explorers({var: summarized[var] for var in carded}, explorer_budget, chunks)
    return described


def describe_cards(var: Var) -> Json:
    """All that is said of a value's content."""
    return _statistics(var) | cards(var)


def _type_facts(key: tuple[str | None, tuple[Dim, ...] | None, str, str | None]) -> Json:
    dtype, shape, role, absent = key
    described = stated(dtype=dtype, role=role != "value" and role, absent=absent)
    if shape is not None:
        text = described["shape"] = format_shape(shape)
        if (brief := brief_shape(shape)) != text:
            described["brief"] = brief
    return described


def _statistics(var: Var) -> Json:
    summaries = {"line": var.summary, "gradLine": var.grad_summary}
    present = {key: summary for key, summary in summaries.items() if summary is not None}
    described: Json = {key: summary_line(summary) for key, summary in present.items()}
    if "line" in described and (real := var.dequantized) and real.is_summarized and real.summary:
        described["line"] = f"{summary_line(real.summary)} · as codes {described['line']}"
    if var.absent:  # Reading may just have found the file gone.
        described["absent"] = var.absent
    return described


def _alarms(var: Var, *, nan_matters: bool) -> Json:
    """NaN does not matter in a program that discards all of it."""

    def is_alarming(summary: Summary | None) -> bool:
        return bool(summary and (summary.posinf or summary.neginf or (summary.nan and nan_matters)))

    return stated(alarm=is_alarming(var.summary), gradAlarm=is_alarming(var.grad_summary))
