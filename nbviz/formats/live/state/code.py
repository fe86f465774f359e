"""What a function's code can reach, read from its bytecode without running it."""

from __future__ import annotations

import dis
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

_FRAMEWORKS = frozenset({"jax", "jaxlib", "nbviz", "numpy", "paddle", "torch"})
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
ADDING = frozenset({"add", "append", "extend"})
_USES = frozenset(
    f"{verb}_{place}"
    for verb in ("LOAD", "STORE", "DELETE")
    for place in ("GLOBAL", "NAME", "DEREF")
)


class Names(NamedTuple):
    variables: frozenset[str]
    """The globals and the variables of closures that the code uses."""
    only_added_to: frozenset[str]
    """Those of them that it uses for nothing but `name.append(x)` or `name[key] = x`."""
    attributes: frozenset[str]
    imports: frozenset[str]


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """The names in a function, and in those that it defines."""
    added, read, attributes, imports = set[str](), set[str](), set[str](), set[str]()
    for part in _with_inner(code):
        attributes.update(part.co_names)
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname in _USES:
                is_added = step.opname.startswith("LOAD") and _is_added_to(steps, at)
                (added if is_added else read).add(step.argval)
            elif step.opname == "IMPORT_NAME":
                imports.update((step.argval, package_of(step.argval)))
    return Names(*map(frozenset, (added | read, added - read, attributes, imports)))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _is_added_to(steps: Sequence[dis.Instruction], loaded_at: int) -> bool:
    """Follow a value that was just loaded to the instruction that takes it off the stack."""
    above, is_member = 0, False
    for at in range(loaded_at + 1, len(steps)):
        step = steps[at]
        if above == 0 and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            return step.argval in ADDING
        if above == 1 and step.opname == "STORE_SUBSCR":
            return not is_member
        effect = dis.stack_effect(step.opcode, step.arg, jump=False)
        is_subscript = step.opname == "BINARY_SUBSCR" or step.argrepr == "[]"
        if above == 1 and is_subscript:
            is_member = True  # As in `name[key].append(x)`.
        elif above + effect <= 0 or step.opcode in dis.hasjrel:
            return False
        above += effect
    return False


def package_of(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def is_framework(module_name: object) -> bool:
    return package_of(module_name) in _FRAMEWORKS | sys.stdlib_module_names


def is_installed(module_name: object) -> bool:
    """Whether a module belongs to Python or to a library, rather than to the user's own code."""
    if package_of(module_name) in _FRAMEWORKS:
        return True
    if module_name == "__main__":
        return False
    namespace = getattr(sys.modules.get(str(module_name)), "__dict__", {})
    file = namespace.get("__file__")
    return _is_in_a_library(file) if file else package_of(module_name) in sys.stdlib_module_names


@lru_cache(maxsize=4096)
def _is_in_a_library(file: str) -> bool:
    path = Path(file)
    is_packaged = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_packaged or path.is_relative_to(_STANDARD_LIBRARY)
