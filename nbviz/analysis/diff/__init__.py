"""What differs between two programs: ops, attributes, shapes, weights and traced values."""

from nbviz.analysis.diff.change import Change
from nbviz.analysis.diff.divergence import Divergence
from nbviz.analysis.diff.pair import Pair
from nbviz.analysis.diff.result import Diff, diff

__all__ = ["Change", "Diff", "Divergence", "Pair", "diff"]
