"""Pure functions of programs: what kind an op is, what it costs, and where NaN began."""

from nbviz.analysis.cost import Cost, op_cost
from nbviz.analysis.kinds import op_kind
from nbviz.analysis.nan import NanFinding, find_nan, nan_origin
from nbviz.ir.dialect import Kind

__all__ = ["Cost", "Kind", "NanFinding", "find_nan", "nan_origin", "op_cost", "op_kind"]
