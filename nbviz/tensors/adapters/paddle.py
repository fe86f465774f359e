"""Paddle tensors."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import paddle

from nbviz.tensors.dtypes import dtype_named
from nbviz.tensors.source import Array, Box, Info, Remote, Source, TextForm, sparse_source


@contextmanager
def _eager() -> Iterator[None]:
    """After `paddle.enable_static()`, any operation on an eager tensor crashes the process."""
    with nullcontext() if paddle.in_dynamic_mode() else paddle.base.dygraph.guard():
        yield


@_eager()
def adapt(x: Any) -> Source:
    source = _open(x)
    source.index = _eager()(operator.getitem)
    return source


@_eager()
def detached(x: Any) -> object:
    return x if x.is_leaf or x.is_dist() else x.detach()


def _open(x: Any) -> Source:
    shape = tuple(x.shape)
    device = str(x.place).removeprefix("Place(").removesuffix(")")
    kind = "paddle.Tensor" if type(x) is paddle.Tensor else "paddle.Parameter"
    info = Info(kind, str(x.dtype).removeprefix("paddle."), shape, None, device)
    info.requires_grad = not x.stop_gradient
    if not x.is_leaf and x.grad_fn is not None:
        info.grad_fn = x.grad_fn.name()
    if x.is_dist():
        local = adapt(x._local_value())
        info.placement = f"{x.placements} on mesh {tuple(x.process_mesh.shape)}"
        info.shard = local.info.shape
        info.absent = local.info.absent
        return Source(info, local.values, own_repr=lambda: f"Tensor(shape={shape}, {x.placements})")
    if x.is_sparse():
        return _open_sparse(x, info)
    if 0 not in shape and not x._is_initialized():
        info.device, info.absent = None, "It is not initialized."
        return Source(info)
    info.nbytes = math.prod(shape) * x.element_size()
    form = TextForm(device=None if device == "cpu" else device)
    grad = x.grad if info.requires_grad else None
    dtype = dtype_named(info.dtype)
    if 0 in shape:
        return Source(info, np.empty(shape, dtype), form)
    detached = x.detach()

    @_eager()
    def fetch(box: Box) -> Array:
        # Paddle returns bfloat16 and float8 as integers with the same bits.
        array: Array = (detached[box] if box else detached).numpy()
        return array.view(dtype)

    return Source(info, Remote(shape, fetch), form, grad=grad)


def _open_sparse(x: Any, info: Info) -> Source:
    info.storage = "sparse_coo" if x.is_sparse_coo() else "sparse_csr"
    with paddle.no_grad():
        listed = paddle.sparse.coalesce(x if x.is_sparse_coo() else x.to_sparse_coo(x.ndim))
        stored, indices = adapt(listed.values()), adapt(listed.indices())
    source = sparse_source(info, math.prod(x.shape), stored, indices)
    source.own_repr = _eager()(x.__repr__)
    return source
