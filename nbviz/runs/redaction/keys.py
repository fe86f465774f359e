"""Take the keys of dicts out of names such as `records["Ada Lovelace"]`."""

from __future__ import annotations

import re
from collections import defaultdict

from nbviz.runs.redaction.words import CONVENTIONAL_KEYS

# A key that is neither text nor a number may hold anything, so it takes the rest of the name.
_KEY = re.compile(r"""\[(?:"(?:\\.|[^"\\])*"\]|'(?:\\.|[^'\\])*'\]|\d+\]|.*)""", re.DOTALL)


class KeyNumbers:
    """Numbers the members of each container, in the order in which they are met."""

    def __init__(self) -> None:
        self._members: dict[str, dict[str, int]] = defaultdict(dict)

    def without_keys(self, name: str) -> str:
        return _KEY.sub(self._shown, name) if "[" in name else name

    def _shown(self, found: re.Match[str]) -> str:
        members, key = self._members[found.string[: found.start()]], found[0]
        number = members.setdefault(key, len(members))
        # Only its place tells the index of a list from a key such as a customer's number.
        is_structure = key == f"[{number}]" or key[2:-2] in CONVENTIONAL_KEYS
        return key if is_structure else f"[#{number}]"
