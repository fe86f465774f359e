"""What each format calls its ops.

In each table, `KINDS` lists the ops of each kind, and `COSTS` those with a rule of their own in
`cost/flops.py`. Names are spelled as `kinds.family` returns them: `Conv2D`, `conv3d` and `conv_`
are all `conv`. A name that two formats share must mean the same in both.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from nbviz.analysis.op_tables import jax, onnx, onnxruntime, paddle, torch

TABLES = (jax, onnx, onnxruntime, paddle, torch)


def _by_name(tables: Iterable[Mapping[str, str]]) -> dict[str, str]:
    return {name: key for table in tables for key, names in table.items() for name in names.split()}


KIND_OF = _by_name(table.KINDS for table in TABLES)
COST_RULE_OF = _by_name(table.COSTS for table in TABLES)
