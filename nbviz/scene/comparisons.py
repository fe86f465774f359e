"""A diff's errors and its weights' movement, each as a chart across depth and a table."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbviz.analysis.diff import Diff, Pair
from nbviz.scene.tables import Json, json_number, stated
from nbviz.table import Table
from nbviz.units import format_amount

NOTABLE = 0.05
"""A value inside a layer is charted if it adds this share of the most that any adds."""
_STAGE = re.compile(r"[^.]*\.\d+|[^.]*\d[^.]*")


def comparisons(diff: Diff) -> list[Json]:
    places = {op.id: at for at, op in enumerate(diff.merged.ops)}

    def link(label: str, op_id: str) -> str:
        return f'<button type="button" class="link" data-op="{places[op_id]}">{label}</button>'

    def comparison(title: str, caption: str, pairs: list[Pair], table: Table) -> Json:
        points = [*_points(pairs, places, is_movement=pairs is weights)]
        return {"title": title, "caption": caption, "points": points, "table": table.html(link)}

    weights = sorted(diff.weights, key=lambda pair: places[pair.drawn.id] if pair.drawn else 0)
    found = []
    if any(pair.relative for pair in diff.pairs):
        caption = "Line: error so far. Bars: added there."
        found.append(comparison("Errors", caption, _charted(diff.pairs), diff.errors()))
    if weights:
        found.append(comparison("Weights", "How far each weight moved.", weights, diff.movements()))
    return found


def _charted(pairs: list[Pair]) -> list[Pair]:
    if sum(pair.is_layer for pair in pairs) < 2:
        return pairs
    notable = NOTABLE * max(pair.added for pair in pairs)
    return [pair for pair in pairs if pair.is_layer or pair.added >= notable > 0]


def _points(pairs: list[Pair], places: dict[str, int], *, is_movement: bool) -> Iterator[Json]:
    """The axis names each numbered block where it begins, or else each module."""
    has_stages = any(_STAGE.search(pair.scope) for pair in pairs)
    named = set()
    for pair in pairs:
        if pair.drawn is None:
            continue
        stage = _STAGE.search(pair.scope)
        tick = stage[0] if stage else "" if has_stages else pair.scope.rpartition(".")[2]
        key = pair.scope[: stage.end()] if stage else tick
        shares = (
            {"bar": pair.relative} if is_movement else {"line": pair.relative, "bar": pair.added}
        )
        yield {
            "op": places[pair.drawn.id],
            "name": pair.name,
            **stated(tick=key not in named and tick),
            **{name: _reading(share) for name, share in shares.items()},
        }
        named.add(key)


def _reading(share: float) -> Json:
    return {"number": json_number(share), "text": format_amount(share, "share")}
