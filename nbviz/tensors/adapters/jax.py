"""JAX arrays."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from nbviz.tensors.source import Array, Box, Info, Remote, Source, TextForm, Values, read


def adapt(x: Any) -> Source:
    shape = tuple(dim if isinstance(dim, int) else None for dim in x.shape)
    info = Info("jax.Array", str(x.dtype), shape)
    if isinstance(x, jax.core.Tracer):
        info.kind, info.absent = "jax.Tracer", "It is being traced, and has no values yet."
        return Source(info, own_repr=x.__repr__)
    if jax.dtypes.issubdtype(x.dtype, jax.dtypes.extended):
        info.absent = "Its values are not numbers."
        return Source(info)
    if x.is_deleted():
        info.absent = "Its buffer was deleted or donated."
        return Source(info)
    info.nbytes = x.nbytes
    devices = x.devices()
    device = min(devices, key=lambda device: device.id)
    if len(devices) == 1:
        info.device = f"{device.platform}:{device.id}"
        form = TextForm(device=None if device.platform == "cpu" else info.device)
        return Source(info, _on_one_device(x), form)
    info.device = f"{len(devices)} × {device.platform}"
    info.placement = str(getattr(x.sharding, "spec", type(x.sharding).__name__))
    if x.is_fully_addressable:
        return Source(info, _across_devices(x))
    shard = x.addressable_data(0)
    info.shard = shard.shape
    return Source(info, _on_one_device(shard), own_repr=lambda: f"Array({x.aval.str_short()})")


def _on_one_device(x: Any) -> Values:
    if all(device.platform == "cpu" for device in x.devices()):
        return np.asarray(x)
    return _in_boxes(x)


def _in_boxes(x: Any) -> Remote:
    def fetch(box: Box) -> Array:
        # With the starts as operands, one compiled slice serves all boxes of one size.
        sizes = [part.stop - part.start for part in box]
        with jax.ensure_compile_time_eval():
            return np.asarray(jax.lax.dynamic_slice(x, [part.start for part in box], sizes))

    return Remote(x.shape, fetch)


def _across_devices(x: Any) -> Remote:
    """Put each box together on the host, so that the devices exchange nothing."""
    shards = [
        ([part.start or 0 for part in shard.index], _on_one_device(shard.data))
        for shard in x.addressable_shards
        if shard.replica_id == 0
    ]

    def fetch(box: Box) -> Array:
        out = np.empty([part.stop - part.start for part in box], x.dtype)
        for corner, values in shards:
            inside, target = [], []
            for part, start, size in zip(box, corner, values.shape, strict=True):
                low, high = max(part.start, start), min(part.stop, start + size)
                inside.append(slice(low - start, high - start))
                target.append(slice(low - part.start, high - part.start))
            if all(part.start < part.stop for part in inside):
                out[tuple(target)] = read(values, tuple(inside))
        return out

    return Remote(x.shape, fetch)
