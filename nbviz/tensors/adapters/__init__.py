"""One adapter per framework, imported only once the user has imported that framework."""

import sys
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from nbviz.tensors.adapters import numpy as numpy_adapter
from nbviz.tensors.errors import TensorError
from nbviz.tensors.source import Array, Source, read
from nbviz.tensors.stored import StoredArray

_TENSOR_CLASSES: dict[str, Callable[[Any], Any]] = {
    "torch": lambda torch: torch.Tensor,
    "paddle": lambda paddle: paddle.Tensor,
    "jax": lambda jax: (jax.Array, jax.core.Tracer),
}


def is_tensor(x: Any) -> bool:
    """Whether `x` is an array of numpy, torch, paddle or jax."""
    return isinstance(x, Source) or _adapter_of(x.__class__) is not None


def unboxed(x: Any) -> Any:
    """What a variable of Flax NNX or of Keras holds, or else `x` itself."""
    for name in ("flax.nnx", "keras"):
        if issubclass(type(x), getattr(sys.modules.get(name), "Variable", ())):
            return x.get_value() if hasattr(type(x), "get_value") else x.value
    return x


def as_tensor(x: object) -> object:
    """`x` itself if it is a tensor. Numbers and array-likes are taken as numpy takes them."""
    if is_tensor(x := unboxed(x)):
        return x
    if isinstance(x, int | float | complex | list | tuple) or hasattr(x, "__array__"):
        try:
            return np.asarray(x)
        except (TypeError, ValueError) as error:
            raise TensorError(f"this {type(x).__name__} is not an array: {error}") from error
    raise TensorError(f"expected a tensor, not an object of type {type(x).__name__}")


def open_tensor(x: Any) -> Source:
    """Describe `x` and prepare to read it."""
    if isinstance(x, Source):
        return x
    adapt = _adapter_of(x.__class__)
    return adapt(x) if adapt else open_tensor(as_tensor(x))


def as_array(x: Any) -> Array:
    """All of any framework's tensor, in its own dtype. It shares memory only with numpy's."""
    if isinstance(x, np.ndarray) or not is_tensor(x):
        return np.asarray(x)
    source = open_tensor(x)
    if (values := source.values) is None or source.scattered or source.info.shard is not None:
        reason = source.info.absent or "It is sparse, nested or sharded."
        raise TensorError(f"cannot read this {source.info.kind} as one array. {reason}")
    whole = read(values, tuple(slice(0, length) for length in values.shape))
    return np.array(whole, order="C")


def detached(x: Any) -> object:
    """The same values, without the autograd graph that `x` would keep alive."""
    adapt = _adapter_of(x.__class__)
    detach = adapt and getattr(sys.modules[adapt.__module__], "detached", None)
    return detach(x) if detach else x


@lru_cache(maxsize=256)
def _adapter_of(cls: type) -> Callable[[Any], Source] | None:
    if issubclass(cls, np.ndarray):
        return numpy_adapter.adapt
    if cls is StoredArray:
        return StoredArray.source
    for name, tensor_class in _TENSOR_CLASSES.items():
        if (framework := sys.modules.get(name)) and issubclass(cls, tensor_class(framework)):
            adapt: Callable[[Any], Source] = import_module(f"{__name__}.{name}").adapt
            return adapt
    return None
