"""The one table: rows of dicts, as text, as HTML that sorts and folds, and as a data frame."""

from nbviz.table.columns import Column, Row
from nbviz.table.table import Table

__all__ = ["Column", "Row", "Table"]
