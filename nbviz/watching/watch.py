"""`nbviz.watch`."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from nbviz.errors import NbvizError
from nbviz.history.history import History
from nbviz.watching.recorder import Recorder

_MODELS = {
    "torch": ("Module", "nbviz.watching.torch.watcher"),
    "paddle": ("Layer", "nbviz.watching.paddle"),
}
_WRITING: WeakValueDictionary[str, Recorder] = WeakValueDictionary()


def watch(
    model: object,
    optimizer: object = None,
    *,
    every: int = 1,
    path: str | os.PathLike[str] | None = None,
) -> History:
    """Record a training loop, and replay the step at which a NaN or an infinity first appears.

    Training computes bit for bit what it would have. Watching ends with the `with` block, or with
    `history.close()`.

    Args:
        model: A PyTorch module, a Paddle layer, or for JAX the pytree of weights.
        optimizer: Its steps are the run's. It may be a list. In PyTorch, by default, any optimizer
            that holds weights of the model, even one that is made later.
        every: Record one step in this many. Bad steps are still looked for in all.
        path: A file, such as `run.nbviz`, that gets every recorded step. If it has a run of this
            model already, the steps go on from there.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(4, 2), torch.nn.ReLU())
        >>> optimizer = torch.optim.SGD(model.parameters(), 0.1)
        >>> with nbviz.watch(model, optimizer, path="run.nbviz") as history:
        ...     loss = model(torch.ones(4)).sum()
        ...     loss.backward()
        ...     optimizer.step()
        ...     history.record(loss=loss)
        >>> history
        History('Sequential', 1 step)
    """
    if not isinstance(every, Integral) or isinstance(every, bool) or every < 1:
        raise NbvizError(f"every must be a whole number of steps, 1 or more, not {every!r}")
    if not isinstance(path, str | os.PathLike | None):
        raise NbvizError(f"path must be the name of a file, not {path!r}")
    file = None if path is None else Path(os.fsdecode(path)).expanduser()
    if file and (earlier := _WRITING.get(os.path.realpath(file))):
        earlier.close()  # As when a cell is run again.
    given: Any = optimizer if isinstance(optimizer, list | tuple) else [optimizer]
    optimizers = [each for each in given if each is not None]
    recorder = import_module(_home_of(model)).start(model, optimizers, int(every), file).recorder
    if file:
        _WRITING[os.path.realpath(file)] = recorder
    return History(recorder.log, recording=recorder)


def _home_of(model: object) -> str:
    for framework, (base, home) in _MODELS.items():
        if framework in sys.modules and isinstance(model, getattr(sys.modules[framework].nn, base)):
            return home
    return "nbviz.watching.trees"
