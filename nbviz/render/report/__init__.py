"""`nbviz.report`: programs, diffs, tensors and text in one offline page."""

from nbviz.render.report.page import report

__all__ = ["report"]
