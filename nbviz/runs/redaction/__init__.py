"""A program without its data, for `values=False`. Only what is known to be structure stays."""

from nbviz.runs.redaction.attributes import LEFT_OUT, Redacted
from nbviz.runs.redaction.copying import structure_only

__all__ = ["LEFT_OUT", "Redacted", "structure_only"]
