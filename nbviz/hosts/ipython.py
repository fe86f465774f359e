"""`%load_ext nbviz`: tensors, containers of them and framework programs draw themselves."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from IPython.core.formatters import MimeBundleFormatter

import nbviz
from nbviz.formats.loading import is_program
from nbviz.formats.registry import FRAMEWORKS
from nbviz.ir import Program
from nbviz.render.tensor import tensor
from nbviz.tensors import is_tensor, tensor_share

_CONTAINERS = (dict, UserDict, list, tuple)  # Other mappings might load or compute their items.
_OWN_DISPLAY = [
    f"_repr_{form}_" for form in ("html", "mimebundle", "latex", "markdown", "png", "svg")
]


class _Formatter(MimeBundleFormatter):
    """Asks at display time whether an object is ours, so a later import needs no hook.

    IPython's own registry goes by class, which cannot tell a list of tensors from any other list.
    """

    def __init__(self, replaced: Any) -> None:
        super().__init__(parent=replaced.parent)
        self.replaced = replaced
        # Shared, so that what others register meanwhile outlives this formatter.
        self.singleton_printers = replaced.singleton_printers
        self.type_printers = replaced.type_printers
        self.deferred_printers = replaced.deferred_printers

    def lookup(self, obj: object) -> Callable[[object], Any]:
        try:
            registered: Callable[[object], Any] = super().lookup(obj)  # type: ignore[no-untyped-call]
        except KeyError:
            if "text/html" in self.replaced.parent.active_types and (draw := _drawing_for(obj)):
                return draw
            raise
        return registered


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext nbviz` calls: a cell's tensors and programs then draw themselves.

    Args:
        shell: IPython's `InteractiveShell`.

    Example:
        >>> from IPython import InteractiveShell
        >>> nbviz.load_ipython_extension(InteractiveShell())
    """
    formatters = shell.display_formatter
    if not isinstance(formatters.mimebundle_formatter, _Formatter):
        formatters.mimebundle_formatter = _Formatter(formatters.mimebundle_formatter)


def unload_ipython_extension(shell: Any) -> None:
    """What `%unload_ext nbviz` calls: tensors and programs are then shown as they were before.

    Args:
        shell: IPython's `InteractiveShell`.

    Example:
        >>> from IPython import InteractiveShell
        >>> nbviz.unload_ipython_extension(InteractiveShell())
    """
    formatters = shell.display_formatter
    if isinstance(formatters.mimebundle_formatter, _Formatter):
        formatters.mimebundle_formatter = formatters.mimebundle_formatter.replaced


def _drawing_for(obj: object) -> Callable[[object], Any] | None:
    if any(hasattr(type(obj), method) for method in _OWN_DISPLAY):
        return None
    # Every object passes here, and none may lose its text to a framework that nbviz cannot read.
    with suppress(Exception):
        # The table takes the place of the text, so it must be mostly about tensors.
        if is_tensor(obj) or (isinstance(obj, _CONTAINERS) and tensor_share(obj) >= 0.5):
            return _card
        if isinstance(obj, Program) or (_is_of_a_framework(obj) and is_program(obj)):
            return _graph
    return None


def _is_of_a_framework(obj: object) -> bool:
    """Spares other objects the import of a reader."""
    modules = tuple(framework.module for framework in FRAMEWORKS)
    return any(kind.__module__.startswith(modules) for kind in type(obj).__mro__)


def _card(obj: object) -> dict[str, str]:
    return {"text/html": tensor(obj)._repr_mimebundle_()["text/html"]}


def _graph(obj: object) -> dict[str, str]:
    return {"text/html": nbviz.show(obj)._repr_mimebundle_()["text/html"]}
