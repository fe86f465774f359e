"""The libraries whose models are objects with weights inside: Flax NNX, Equinox and Keras."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from nbviz.formats.live import keras_layers
from nbviz.ir import Role

ARRAY = jax.Array | np.ndarray | np.generic | jax.ShapeDtypeStruct


class Weight(NamedTuple):
    name: str
    role: Role
    array: Any


class Weights(Protocol):
    """Those of some models of one library, which may share them."""

    weights: list[Weight]

    def replaced(self, arrays: Sequence[Any]) -> AbstractContextManager[Any]:
        """Within this, the models compute with these arrays, and no change to them lasts."""


def module_classes() -> tuple[type, ...]:
    return (*_nnx_classes(), *_equinox_classes(), *keras_layers.layer_classes())


def is_module(value: object) -> bool:
    """Equinox's bound methods and transformed functions are modules only in name."""
    cls = type(value)
    return issubclass(cls, module_classes()) and not cls.__module__.startswith("equinox._")


def is_stateful(value: object) -> bool:
    """Whether it is a module that changes in place, rather than a plain pytree."""
    return is_module(value) and not isinstance(value, _equinox_classes())


def uncompiled(function: Any) -> Any:
    """`eqx.filter_jit` takes a model apart, and puts it together again on request."""
    is_wrapper = type(function).__module__ == "equinox._jit" and hasattr(function, "__wrapped__")
    return function.__wrapped__ if is_wrapper and is_module(function.__wrapped__) else function


def children(module: Any) -> Iterator[tuple[str, Any]]:
    if keras_layers.is_layer(module):
        yield from keras_layers.sublayers(module)
        return
    for name, value in vars(module).items():
        members = keras_layers.with_members(str(name), value)
        yield from ((path, member) for path, member in members if is_module(member))


def descendants(root: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The module and all below it, each once, by attribute path."""
    seen: set[int] = set()
    pending = [(path, root)]
    while pending:
        path, module = pending.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield path, module
            pending += [(joined(path, name), child) for name, child in children(module)][::-1]


def joined(*parts: object) -> str:
    return ".".join(str(part) for part in parts if part != "")


def weights_of(models: dict[str, Any]) -> list[Weights]:
    """For each library that has some among these models."""
    libraries: list[tuple[Any, tuple[type, ...]]] = [
        (_Nnx, _nnx_classes()),
        (_Equinox, _equinox_classes()),
        (_Keras, keras_layers.layer_classes()),
    ]
    found, left = [], dict(models)
    for library, classes in reversed(libraries):  # Keras can make its layers NNX modules as well.
        if own := {name: left.pop(name) for name in list(left) if isinstance(left[name], classes)}:
            found.append(library(own))
    return found


def equinox_roles(tree: Any) -> dict[int, Role]:
    """By the id of each array in the Equinox layers of a pytree."""
    leaves = jax.tree.leaves(tree, is_leaf=is_module)
    models = {str(at): x for at, x in enumerate(leaves) if is_module(x) and not is_stateful(x)}
    layers = {name: model for name, model in models.items() if _has_layers(model)}
    return {id(weight.array): weight.role for weight in _Equinox(layers).weights}


def _has_layers(module: Any) -> bool:
    """A module that is never called is only a record, such as a batch."""
    return any(callable(inner) for _, inner in descendants(module))


def _nnx_classes() -> tuple[type, ...]:
    """The base of modules, and of generators and optimizers, which have state too."""
    nnx = sys.modules.get("flax.nnx")
    return () if nnx is None else (getattr(nnx, "Pytree", None) or nnx.Object,)


def _equinox_classes() -> tuple[type, ...]:
    return (sys.modules["equinox"].Module,) if "equinox" in sys.modules else ()


class _Rebuilt:
    """Makes copies of the models around other arrays, and lends the models their attributes.

    The traced code may reach a model in any way, so it cannot just be handed the copy.
    """

    def __init__(self, models: dict[str, Any], state: Any) -> None:
        self._models = list(models.values())
        self._leaves, self._tree = jax.tree.flatten(state)

    def rebuild(self, state: Any) -> Any:
        return state

    @contextmanager
    def replaced(self, arrays: Sequence[Any]) -> Iterator[None]:
        given = iter(arrays)
        leaves = [next(given) if isinstance(leaf, ARRAY) else leaf for leaf in self._leaves]
        copies = self.rebuild(self._tree.unflatten(leaves))
        with ExitStack() as stack:
            for model, copy in zip(self._models, copies, strict=True):
                twins = dict(descendants(copy))
                for path, module in list(descendants(model)):
                    if path in twins and twins[path] is not module:
                        stack.callback(object.__setattr__, module, "__dict__", vars(module))
                        object.__setattr__(module, "__dict__", vars(twins[path]))
            yield


class _Nnx(_Rebuilt):
    def __init__(self, models: dict[str, Any]) -> None:
        nnx, names = sys.modules["flax.nnx"], list(models)
        self._graph, state = nnx.split(list(models.values()))
        flat = list(nnx.to_flat_state(state))
        self._paths = [path for path, _ in flat]
        super().__init__(models, [held for _, held in flat])
        self.weights = [
            Weight(name, "parameter" if isinstance(held, nnx.Param) else "buffer", array)
            for (owner, *path), held in flat
            for name, array in _arrays(joined(names[owner], *path), held)
        ]

    def rebuild(self, state: Any) -> Any:
        nnx = sys.modules["flax.nnx"]
        flat = dict(zip(self._paths, state, strict=True))
        return nnx.merge(self._graph, nnx.from_flat_state(flat))


def _arrays(name: str, held: Any) -> list[tuple[str, Any]]:
    arrays = [leaf for leaf in jax.tree.leaves(held) if isinstance(leaf, ARRAY)]
    return [(name if len(arrays) == 1 else joined(name, at), x) for at, x in enumerate(arrays)]


class _Equinox(_Rebuilt):
    def __init__(self, models: dict[str, Any]) -> None:
        super().__init__(models, list(models.values()))
        self.weights = []
        for name, model in models.items():
            nodes = descendants(model)
            states = [node for _, node in nodes if type(node).__name__ == "StateIndex"]
            initial = set(map(id, jax.tree.leaves(states)))
            for path, leaf in jax.tree.leaves_with_path(model):
                if isinstance(leaf, ARRAY):
                    is_float = jax.numpy.issubdtype(leaf.dtype, jax.numpy.inexact)
                    role: Role = "parameter" if is_float and id(leaf) not in initial else "buffer"
                    dotted = jax.tree_util.keystr(path, simple=True, separator=".")
                    self.weights.append(Weight(joined(name, dotted), role, leaf))


class _Keras:
    def __init__(self, models: dict[str, Any]) -> None:
        self.weights = []
        self._variables: dict[int, Any] = {}
        for path, layer in (pair for name, m in models.items() for pair in descendants(m, name)):
            for name, variable, role in keras_layers.own_variables(layer):
                if id(variable) not in self._variables:
                    self._variables[id(variable)] = variable
                    self.weights.append(Weight(joined(path, name), role, variable.value))

    def replaced(self, arrays: Sequence[Any]) -> Any:
        mapping = list(zip(self._variables.values(), arrays, strict=True))
        return sys.modules["keras"].StatelessScope(mapping, collect_losses=True)
