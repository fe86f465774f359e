"""Neural-network programs and tensors, drawn in Jupyter and in offline HTML files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbviz.errors import NbvizError as NbvizError
    from nbviz.program import Block as Block
    from nbviz.program import Op as Op
    from nbviz.program import Program as Program
    from nbviz.program import Var as Var
    from nbviz.readers import load as load
    from nbviz.readers import trace as trace

__version__ = "0.1.0"

# Names load on first use, so that `import nbviz` costs next to nothing.
_HOMES = {
    "Block": "program",
    "NbvizError": "errors",
    "Op": "program",
    "Program": "program",
    "Var": "program",
    "load": "readers",
    "trace": "readers",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nbviz' has no attribute {name!r}")
    return getattr(import_module(f"nbviz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
