"""The models that a traced call can reach, with their weights made inputs of its jaxpr."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import jax

from nbviz.formats.jax import libraries
from nbviz.formats.jax.libraries import descendants, is_module
from nbviz.formats.jax.scopes import Scopes
from nbviz.formats.live import keras_layers
from nbviz.formats.live.state.code import is_framework
from nbviz.formats.live.tracing import callable_name


class Models:
    def __init__(self, function: Any, arguments: dict[str, Any], reached: list[Any]) -> None:
        """`reached` has every module that the call can get at, nearest first."""
        inner: set[int] = set()
        for module in reached:
            if id(module) not in inner:
                inner.update(id(below) for _, below in islice(descendants(module), 1, None))
                inner.add(id(vars(module).get("_functional")))
        given = dict(_modules_in(arguments))
        # An Equinox module among the arguments is traced as the pytree that it is.
        inner.update(id(module) for module in given.values() if not libraries.is_stateful(module))
        names = {id(module): name for name, module in (given | _outer_names(function)).items()}
        roots = [module for module in reached if id(module) not in inner]
        self._roots: dict[str, Any] = {}
        for root in roots:
            name = names.get(id(root), "" if len(roots) == 1 else type(root).__name__)
            self._roots[f"{name}_{len(self._roots)}" if name in self._roots else name] = root
        self._libraries = libraries.weights_of(self._roots)
        self.weights = [weight for library in self._libraries for weight in library.weights]
        self.scopes = Scopes(reached)
        self.name = callable_name(function)
        if "" in self._roots and self.name.startswith(("_", "<unnamed")):  # As `vmap` calls it.
            self.name = type(self._roots[""]).__name__

    @contextmanager
    def staging(self, tracers: Sequence[Any], arguments: dict[str, Any]) -> Iterator[None]:
        """`tracers` take the place of the weights."""
        left = iter(tracers)
        with ExitStack() as stack:
            self.scopes.adopt(self._roots)
            for library in self._libraries:
                stack.enter_context(library.replaced(list(islice(left, len(library.weights)))))
            self.scopes.adopt(self._roots | dict(_modules_in(arguments)))
            stack.enter_context(self.scopes.watching())
            yield


def signature_of(function: Any) -> Any:
    """What names the arguments of a call."""
    return function.call if keras_layers.is_layer(function) else function


def _modules_in(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        for path, leaf in jax.tree.leaves_with_path(value, is_leaf=is_module):
            if is_module(leaf):
                yield name + jax.tree_util.keystr(path), leaf


def _outer_names(function: Any) -> dict[str, Any]:
    """The module that is traced has no name. Others go by the variable that holds them."""
    function = getattr(function, "func", function)
    function = inspect.unwrap(function, stop=lambda f: is_module(getattr(f, "__self__", f)))
    if is_module(owner := getattr(function, "__self__", function)):
        return {"": owner}
    if not inspect.isfunction(function) or is_framework(function.__globals__.get("__name__")):
        return {}
    found = inspect.getclosurevars(function)
    named = {**found.globals, **found.nonlocals}
    return {
        path: member
        for name, value in named.items()
        for path, member in keras_layers.with_members(name, value)
        if is_module(member)
    }
