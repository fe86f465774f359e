"""The scene as the one JSON document that the viewer draws. `js/src/scene.ts` has its types."""

from __future__ import annotations

from nbviz.program import Var
from nbviz.program.withheld import problem_text, shown_facts
from nbviz.scene.boxes import KIND_COLOURS, SPACING
from nbviz.scene.details import Json, describe_op, describe_values
from nbviz.scene.nodes import Node
from nbviz.scene.overlays import HEAT, NAMES, describe_overlay, overlay
from nbviz.scene.scene import Scene
from nbviz.scene.text import plural, shorten
from nbviz.scene.texts import MOST_OPS_WITH_TEXT, texts
from nbviz.tensors import format_count

VERSION = 1
MOST_LISTED = 3


def number_values(scene: Scene) -> dict[Var, int]:
    program = scene.program
    values = [*program.feeds]
    for op in program.ops:
        for members in (*op.inputs.values(), *op.outputs.values()):
            values += members
        if op.attrs:
            values += [value for value in op.attrs.values() if isinstance(value, Var)]
    for block in program.blocks:
        values += (*block.args, *block.results)
    values += program.fetches
    values += (
        var for change in scene.changes.values() for _, *pair in change.values for var in pair
    )
    values += (var for node in scene.outline.nodes if not node.children for var in node.writes)
    return {var: number for number, var in enumerate(dict.fromkeys(values))}


def build_document(scene: Scene, card_budget: int) -> Json:
    program, outline = scene.program, scene.outline
    numbers = number_values(scene)
    places = outline.places
    layouts = {id(plan.layout): plan.layout for plan in scene.plans.values()}
    layout_places = {key: place for place, key in enumerate(layouts)}
    op_places = {op: place for place, op in enumerate(program.ops)}

    nodes = []
    for node in outline.nodes:
        entry = _describe_box(scene, node, numbers)
        if node.op is not None:
            entry["op"] = op_places[node.op]
        if node in scene.plans:
            layout, values = scene.plans[node]
            entry["children"] = [places[child] for child in node.children]
            entry["layout"] = layout_places[id(layout)]
            entry["values"] = [numbers[var] for var in values]
        nodes.append(entry)

    values_described = describe_values(numbers, with_values=scene.values, card_budget=card_budget)
    for var, entry in zip(numbers, values_described, strict=True):
        if (same := outline.resolve(var)) is not var:
            entry["same"] = numbers[same]
    ops = [describe_op(op, numbers, values=scene.values) for op in op_places]
    for op, entry in zip(op_places, ops, strict=True):
        entry["node"] = places[outline.node_of[op]]
        if op.scope in program.scope_types:
            entry["module"] = program.scope_types[op.scope]
    for op, change in scene.changes.items():
        pairs = [(label, numbers[before], numbers[after]) for label, before, after in change.values]
        ops[op_places[op]]["change"] = {
            "status": change.status,
            "facts": shown_facts(change.facts, op.type, values=scene.values),
            "values": pairs,
        }
    program_text = None
    if len(ops) <= MOST_OPS_WITH_TEXT:
        program_text, *op_texts = texts([program, *op_places], values=scene.values)
        for entry, text in zip(ops, op_texts, strict=True):
            entry["text"] = text
    return {
        "version": VERSION,
        "title": scene.title,
        "subtitle": subtitle(scene),
        "notes": banner_lines(scene),
        "spacing": SPACING,
        "colours": KIND_COLOURS,
        "isDiff": scene.diff is not None,
        "heat": HEAT,
        "overlays": _overlays(scene),
        "nodes": nodes,
        "layouts": [
            {"rows": layout.rows, "centres": layout.centres, "edges": layout.edges}
            for layout in layouts.values()
        ],
        "ops": ops,
        "text": program_text,
        "values": values_described,
    }


def _describe_box(scene: Scene, node: Node, numbers: dict[Var, int]) -> Json:
    box, totals = scene.boxes[node], scene.totals[node]
    entry: Json = {
        "id": node.id,
        "form": node.form,
        "label": box.label,
        "width": box.width,
        "height": box.height,
        "totals": (
            totals.ops,
            float(totals.parameters),
            float(totals.flops),
            float(totals.activation_bytes),
            totals.unknown_flops,
            totals.unknown_bytes,
        ),
    }
    # Plain tests, since this runs for every box and most have few of these.
    if node.label != box.label:
        entry["name"] = node.label
    if box.note:
        entry["note"] = box.note
    if box.kind:
        entry["kind"] = box.kind
    if box.rows:
        entry["rows"] = box.rows
    if box.stubs:
        entry["stubs"] = box.stubs
    if node.copies:
        entry["copies"] = node.copies
    if totals.has_nan and scene.values:
        entry["nan"] = True
    if totals.has_problem:
        entry["problem"] = True
    if totals.changes:
        entry["change"] = totals.change
    if node is scene.diverging:
        entry["diverges"] = True
    if not node.children:
        reads = node.reads + node.stubs + [var for _, var in node.rows]
        entry["reads"] = [*map(numbers.__getitem__, dict.fromkeys(reads))]
        entry["writes"] = [*map(numbers.__getitem__, node.writes)]
    return entry


def _overlays(scene: Scene) -> Json:
    """Those that have anything to show."""
    found = {name: overlay(scene, name) for name in NAMES}
    return {name: describe_overlay(scene, o) for name, o in found.items() if o and o.numbers}


def banner_lines(scene: Scene) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each line of the banner, with the label and op id of each of its links."""
    notes: list[tuple[str, list[tuple[str, str]]]] = [(note, []) for note in scene.program.notes]
    for op in scene.problems[:MOST_LISTED]:
        first_line = str(problem_text(op, values=scene.values)).partition("\n")[0]
        notes.append((f"{op.type}: {shorten(first_line, 200)}", [("Show the op", op.id)]))
    if scene.diff:
        first = scene.finding
        label = f"Show the first {'divergence' if first is scene.diff.divergence else 'change'}"
        notes.append((" ".join(scene.diff.notes), [(label, first.id)] if first else []))
        listed = shown_facts(scene.diff.interface[:MOST_LISTED], values=scene.values)
        notes += [(f"{what}: {before} → {after}", []) for what, before, after in listed]
    if nan := scene.nan:
        ops = {"Show the NaN": nan.op, "Show the inf": nan.inf_op}
        notes.append((nan.message, [(label, op.id) for label, op in ops.items() if op]))
    return notes


def subtitle(scene: Scene) -> str:
    program, totals = scene.program, scene.totals[scene.root]
    facts = [program.format, plural(len(scene.outline.node_of), "op")]
    if parameters := sum(var.size or 0 for var in program.parameters):
        facts.append(f"{format_count(parameters)} parameters")
    if totals.flops and not totals.unknown_flops:
        power = min(5, (len(str(totals.flops)) - 1) // 3)
        facts.append(f"{totals.flops / 1000**power:.1f} {' KMGTP'[power].strip()}FLOPs")
    return " · ".join(fact for fact in facts if fact)
