"""The versions of the frameworks whose models nbviz can read."""

from __future__ import annotations

import re
import sys

from nbviz.formats.format import Framework


def is_too_old(framework: Framework) -> bool:
    numbers = re.findall(r"\d+", _version(framework))[:2]
    # Paddle's development builds are all 0.0.0.
    return (0, 0) < tuple(map(int, numbers)) < framework.oldest


def unsupported(framework: Framework, error: Exception | None = None) -> str:
    """The one line for a version that is too old, or that lacks a name which nbviz uses."""
    if error is None:
        reason = f"it needs {'.'.join(map(str, framework.oldest))} or later"
    else:
        reason = f"{error}; a newer nbviz may"
    return (
        f"nbviz cannot read models of {framework.module} {_version(framework)} ({reason}), "
        "but tensors and files work"
    )


def _version(framework: Framework) -> str:
    return str(getattr(sys.modules[framework.module], "__version__", ""))
