"""A program without its data, for `values=False`. Only what is known to be structure stays."""

from nbviz.program.redaction.attributes import LEFT_OUT, Redacted
from nbviz.program.redaction.copying import redacted

__all__ = ["LEFT_OUT", "Redacted", "redacted"]
