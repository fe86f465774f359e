"""Neural-network programs and tensors, drawn in Jupyter and in offline HTML files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbviz.analysis.diff import Change as Change
    from nbviz.analysis.diff import Diff as Diff
    from nbviz.analysis.diff import Divergence as Divergence
    from nbviz.display.export import export as export
    from nbviz.display.ipython import load_ipython_extension as load_ipython_extension
    from nbviz.display.ipython import unload_ipython_extension as unload_ipython_extension
    from nbviz.display.report import report as report
    from nbviz.display.show import diff as diff
    from nbviz.display.show import show as show
    from nbviz.display.widget import GraphWidget as GraphWidget
    from nbviz.errors import NbvizError as NbvizError
    from nbviz.program import Block as Block
    from nbviz.program import FeedFetchError as FeedFetchError
    from nbviz.program import Op as Op
    from nbviz.program import Program as Program
    from nbviz.program import Var as Var
    from nbviz.program import has_feed_operators as has_feed_operators
    from nbviz.program import has_fetch_operators as has_fetch_operators
    from nbviz.readers import load as load
    from nbviz.readers import trace as trace
    from nbviz.readers.trace_error import TraceError as TraceError
    from nbviz.tensors import Summary as Summary
    from nbviz.tensors import TensorView as TensorView
    from nbviz.tensors import tensor as tensor

__version__ = "0.1.0"

# Names load on first use, so that `import nbviz` costs next to nothing.
_HOMES = {
    "Block": "program",
    "Change": "analysis.diff",
    "Diff": "analysis.diff",
    "Divergence": "analysis.diff",
    "FeedFetchError": "program",
    "GraphWidget": "display.widget",
    "NbvizError": "errors",
    "Op": "program",
    "Program": "program",
    "Summary": "tensors",
    "TensorView": "tensors",
    "TraceError": "readers.trace_error",
    "Var": "program",
    "diff": "display.show",
    "export": "display.export",
    "has_feed_operators": "program",
    "has_fetch_operators": "program",
    "load": "readers",
    "load_ipython_extension": "display.ipython",
    "report": "display.report",
    "show": "display.show",
    "tensor": "tensors",
    "trace": "readers",
    "unload_ipython_extension": "display.ipython",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nbviz' has no attribute {name!r}")
    return getattr(import_module(f"nbviz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
