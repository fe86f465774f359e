"""Give each call of a module a named scope, after the attribute that holds it."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from threading import get_ident
from typing import Any

import jax

from nbviz.formats.jax.libraries import descendants, is_module, joined
from nbviz.formats.live import keras_layers
from nbviz.formats.live.patching import patched
from nbviz.ir import Program


class Scopes:
    def __init__(self, modules: list[Any]) -> None:
        self._classes = {base for module in modules for base in type(module).__mro__[:-1]}
        self._users = {id(module): module for module in modules}
        self._paths: dict[int, tuple[str, Any]] = {}
        """The path of each module by its id, and the module, so that no other gets that id."""
        self._roots: dict[str, Any] = {}
        self._running: list[Any] = []
        self._marks: dict[str, tuple[str, str]] = {}
        """For each scope that JAX is told of, the module's name and class."""
        self._keras_names: set[str] = set()
        self._thread = get_ident()

    def adopt(self, roots: dict[str, Any]) -> None:
        self._roots = roots
        for name, root in roots.items():
            self._add(name, root)

    def _add(self, name: str, root: Any) -> None:
        for path, module in descendants(root, name):
            self._paths.setdefault(id(module), (path, module))

    @contextmanager
    def watching(self) -> Iterator[None]:
        """These libraries have no hooks, and a jaxpr's tracebacks do not tell who `self` was."""
        with ExitStack() as stack:
            for cls in self._classes:
                is_keras = cls.__module__.startswith("keras.")
                for name, method in list(vars(cls).items()):
                    is_entry = name == "__call__" or not (is_keras or name.startswith("_"))
                    if is_entry and inspect.isfunction(method):
                        stack.enter_context(patched(cls, name, self._scoped(method)))
            yield

    def rename(self, program: Program) -> None:
        """Turn the marks into names, and drop the scopes that a library opens for its layers."""
        for op in (op for block in program.blocks for op in block.ops) if self._users else ():
            scope: tuple[str, ...] = ()
            for part in op.scope:
                if part in self._marks:
                    name, kind = self._marks[part]
                    scope += (name,)
                    program.scope_types.setdefault(scope, kind)
                elif part not in self._keras_names and not part.startswith("eqx.nn."):
                    scope += (part,)
            op.scope = scope

    def _scoped(self, method: Any) -> Any:
        @wraps(method)
        def scoped(*args: Any, **kwargs: Any) -> Any:
            if get_ident() != self._thread or not args or not is_module(args[0]):
                return method(*args, **kwargs)
            with self._inside(args[0]):
                return method(*args, **kwargs)

        return scoped

    @contextmanager
    def _inside(self, module: Any) -> Iterator[None]:
        caller = self._running[-1] if self._running else None
        if keras_layers.is_layer(module):
            self._keras_names.add(module.name)
            if id(module) in self._users:
                keras_layers.check_built(module)
        # A module that lent its attributes to a copy is one with it.
        is_running = any(vars(module) is vars(other) for other in self._running)
        if is_running or keras_layers.is_inner_graph(module, caller):
            yield
            return
        with ExitStack() as stack:
            if name := self._name(module):
                mark = f"nbviz {name} {type(module).__name__}"
                self._marks[mark] = name, type(module).__name__
                stack.enter_context(jax.named_scope(mark))
            self._running.append(module)
            stack.callback(self._running.pop)
            yield

    def _name(self, module: Any) -> str:
        outer = [self._paths[id(caller)][0] for caller in reversed(self._running)]
        if id(module) not in self._paths:
            self._adopt_copy(module, outer[0] if outer else "")
        path = self._paths[id(module)][0]
        prefix = next((f"{each}." for each in outer if path.startswith(f"{each}.")), "")
        return path.removeprefix(prefix)

    def _adopt_copy(self, module: Any, outer: str) -> None:
        """A transform calls copies. A method that it wraps has the copy that holds this one."""
        frame: Any = sys._getframe()
        while frame is not None:
            holder = frame.f_locals.get("self") if "self" in frame.f_code.co_varnames else None
            is_new = is_module(holder) and holder is not module and id(holder) not in self._paths
            if is_new and any(below is module for _, below in descendants(holder)):
                self._add(outer, holder)
                return
            frame = frame.f_back
        like = [name for name, root in self._roots.items() if type(root) is type(module)]
        is_root = len(like) == 1 and not self._running
        self._add(like[0] if is_root else joined(outer, type(module).__name__), module)
