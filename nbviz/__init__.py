"""Neural-network programs and tensors, drawn in Jupyter and in offline HTML files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbviz.analysis.diff import Change as Change
    from nbviz.analysis.diff import Diff as Diff
    from nbviz.analysis.diff import Divergence as Divergence
    from nbviz.errors import NbvizError as NbvizError
    from nbviz.formats.files.stored import StoredFile as StoredFile
    from nbviz.formats.format import Format as Format
    from nbviz.formats.loading import load as load
    from nbviz.formats.paddle.feed_fetch import FeedFetchError as FeedFetchError
    from nbviz.formats.paddle.feed_fetch import has_feed_operators as has_feed_operators
    from nbviz.formats.paddle.feed_fetch import has_fetch_operators as has_fetch_operators
    from nbviz.formats.trace_error import TraceError as TraceError
    from nbviz.history.history import History as History
    from nbviz.hosts.compare.running import diff as diff
    from nbviz.hosts.conformance import check_format as check_format
    from nbviz.hosts.ipython import load_ipython_extension as load_ipython_extension
    from nbviz.hosts.ipython import unload_ipython_extension as unload_ipython_extension
    from nbviz.hosts.show import show as show
    from nbviz.hosts.trace import trace as trace
    from nbviz.hosts.widget import GraphWidget as GraphWidget
    from nbviz.ir import Block as Block
    from nbviz.ir import Dialect as Dialect
    from nbviz.ir import Finding as Finding
    from nbviz.ir import Op as Op
    from nbviz.ir import Program as Program
    from nbviz.ir import Scope as Scope
    from nbviz.ir import Var as Var
    from nbviz.render.export import export as export
    from nbviz.render.report import report as report
    from nbviz.render.tensor import tensor as tensor
    from nbviz.table import Table as Table
    from nbviz.tensors import StoredArray as StoredArray
    from nbviz.tensors import Summary as Summary
    from nbviz.tensors import TensorView as TensorView
    from nbviz.watching.watch import watch as watch

__version__ = "0.1.0"

# Names load on first use, so that `import nbviz` costs next to nothing.
_HOMES = {
    "Block": "ir",
    "Change": "analysis.diff",
    "Dialect": "ir",
    "Diff": "analysis.diff",
    "Divergence": "analysis.diff",
    "FeedFetchError": "formats.paddle.feed_fetch",
    "Finding": "ir",
    "Format": "formats.format",
    "GraphWidget": "hosts.widget",
    "History": "history.history",
    "NbvizError": "errors",
    "Op": "ir",
    "Program": "ir",
    "Scope": "ir",
    "StoredArray": "tensors",
    "StoredFile": "formats.files.stored",
    "Summary": "tensors",
    "Table": "table",
    "TensorView": "tensors",
    "TraceError": "formats.trace_error",
    "Var": "ir",
    "check_format": "hosts.conformance",
    "diff": "hosts.compare.running",
    "export": "render.export",
    "has_feed_operators": "formats.paddle.feed_fetch",
    "has_fetch_operators": "formats.paddle.feed_fetch",
    "load": "formats.loading",
    "load_ipython_extension": "hosts.ipython",
    "report": "render.report",
    "show": "hosts.show",
    "tensor": "render.tensor",
    "trace": "hosts.trace",
    "unload_ipython_extension": "hosts.ipython",
    "watch": "watching.watch",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nbviz' has no attribute {name!r}")
    return getattr(import_module(f"nbviz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
