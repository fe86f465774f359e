"""What a bare card needs to open into the explorer. Without scripts, none of it shows."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Mapping

from nbviz.bundles import Element
from nbviz.protocol import reply_frame
from nbviz.tensors.cards.explorer.explorable import Explorable
from nbviz.tensors.source import Values

Offer = Callable[[Explorable], Mapping[str, str]]
"""Sees to it that Python answers for a card, and gives the `data-*` by which it is asked."""

OPENER = Element("explore", "card")


def opener(card: Explorable, offer: Offer | None = None, values: Values | None = None) -> str:
    """It goes in the card's header. `js/src/explorer/card.ts` describes its attributes."""
    stored = card.stored(values)
    data = {"tensor": b64encode(reply_frame(stored)).decode()}
    if offer and card.reading and "pooled" in stored:
        data |= offer(card)
    attributes = " ".join(f'data-{name}="{value}"' for name, value in data.items())
    return f"<{OPENER.tag} {attributes}></{OPENER.tag}>"
