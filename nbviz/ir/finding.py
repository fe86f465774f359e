"""Something that looks wrong in a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from nbviz.ir.model import Op
from nbviz.ir.var import Var

FindingKind = Literal[
    "nan",
    "overflow",
    "exploding-gradient",
    "vanishing-gradient",
    "dead",
    "no-gradient",
    "unused",
    "outlier",
]
"""The gravest first."""


@dataclass(frozen=True)
class Finding:
    """One cause of trouble, from `program.findings`.

    Attributes:
        kind: `nan`, `overflow`, `outlier`, `dead`, `unused`, `no-gradient`, `vanishing-gradient`
            or `exploding-gradient`.
        message: A plain sentence with its numbers.
        op: Where it is, or `None` for a weight that no op reads.
        var: The value or weight that shows it.

    Example:
        >>> [finding] = nbviz.trace(torch.log, torch.tensor([-1.0])).findings
        >>> finding.kind, finding.op.type
        ('nan', 'log')
    """

    kind: FindingKind
    message: str
    op: Op | None
    var: Var | None

    def __str__(self) -> str:
        return self.message
