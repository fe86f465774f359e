"""Answer for the bare cards that a notebook shows."""

from __future__ import annotations

import sys

from nbviz.tensors.cards.explorer.explorable import Explorable


def offer_card(card: Explorable) -> dict[str, str]:
    """Outside a kernel nobody could ask, and the import of ipywidgets is spared."""
    if "ipykernel" not in sys.modules:
        return {}
    from nbviz.hosts.card_link import hold

    return hold(card)
