"""How one op differs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from nbviz.ir import Var

Fact = tuple[str, str, str]
"""What differs, how it was, and how it is."""


@dataclass
class Change:
    """How one op differs.

    Attributes:
        status: `added`, `removed` or `changed`.
        facts: Types, attributes, shapes, dtypes and wiring, as (what, before, after).
        values: The weights and results whose values differ, as (label, before, after).

    Example:
        >>> diff = nbviz.diff(torch.nn.ELU(1.0), torch.nn.ELU(2.0), torch.ones(3))
        >>> [change.facts for change in diff.changes.values()]
        [[('alpha', '1.0', '2.0')]]
    """

    status: Literal["added", "removed", "changed"]
    facts: list[Fact] = field(default_factory=list)
    values: list[tuple[str, Var, Var]] = field(default_factory=list)
