"""Read parts of a tensor long after its card was drawn, and notice if it has changed since."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from xxhash import xxh3_64

from nbviz.tensors.adapters import detached, open_tensor
from nbviz.tensors.errors import TensorError
from nbviz.tensors.layout import Layout, choose_layout
from nbviz.tensors.source import Array, Box, Index, Remote, Source, Values, read
from nbviz.tensors.stats.sketch import checksum_of
from nbviz.tensors.stats.summary import Summary, summarize_source
from nbviz.tensors.stored import StoredArray

CHANGED = "The tensor has changed since this card was drawn; show it again for exact values."
FREED = "The tensor has been freed; show it again for exact values."


class Reading:
    """Each band is hashed when it is first read, and must have that hash ever after.

    Copying would cost the tensor's memory again, and no framework reports every write.
    """

    def __init__(
        self, get: Callable[[], object], shape: Index, made: Summary | None = None
    ) -> None:
        """`made` is a summary that was made earlier, without `watching`."""
        self.layout: Layout = choose_layout(shape, 1, ())
        """That whose bands were read first."""
        self._get, self._unverified = get, made
        self._original: Callable[[], object] = _gone
        self._hashes: dict[Index, int] = {}

    @staticmethod
    def holding(tensor: object, shape: Index) -> Reading:
        held = detached(tensor)
        reading = Reading(lambda: held, shape)
        if type(tensor).__weakrefoffset__:
            reading._original = weakref.ref(tensor)
        return reading

    @cached_property
    def is_stored(self) -> bool:
        """A file notices a change by itself, and takes no memory."""
        return isinstance(self._get(), StoredArray)

    def watching(self, values: Values) -> Values:
        return values if self.is_stored else Remote(values.shape, partial(self._fetch, values))

    def let_go(self) -> None:
        """From now on, the tensor can be read only while something else holds it."""
        self._get = self._original

    def pieces(self, region: Box) -> Iterator[tuple[Index, Array]]:
        """Arrays that fill the region, each with its corner there."""
        values = self._values()
        if self.is_stored:
            for band in choose_layout(extents(region), 1, ()).bands():
                box = tuple(
                    slice(whole.start + part.start, whole.start + part.stop)
                    for whole, part in zip(region, band.box, strict=True)
                )
                yield tuple(part.start for part in band.box), read(values, box)
            return
        for box in self._boxes:
            pairs = list(zip(box, region, strict=True))
            if all(own.start < part.stop and part.start < own.stop for own, part in pairs):
                inside = tuple(
                    slice(max(0, part.start - own.start), part.stop - own.start)
                    for own, part in pairs
                )
                corner = tuple(max(0, own.start - part.start) for own, part in pairs)
                yield corner, self._fetch(values, box)[inside]

    def gather(self, region: Box) -> Array:
        whole = None
        for corner, piece in self.pieces(region):
            if whole is None:
                make = np.ma.empty if isinstance(piece, np.ma.MaskedArray) else np.empty
                whole = make(extents(region), piece.dtype)
            ends = zip(corner, piece.shape, strict=True)
            whole[tuple(slice(start, start + size) for start, size in ends)] = piece
        assert whole is not None
        return whole

    @cached_property
    def _boxes(self) -> list[Box]:
        return [band.box for band in self.layout.bands()]

    def _values(self) -> Values:
        """Opened anew each time: a view that was kept might point into freed memory."""
        tensor = self._get()
        if tensor is None:
            raise TensorError(FREED)
        values = open_tensor(tensor).values
        if values is None or values.shape != self.layout.shape:
            raise TensorError(CHANGED)
        if self._unverified is not None and not self.is_stored:
            if not self._fits(self._unverified, self.watching(values)):
                self._hashes.clear()
                raise TensorError(CHANGED)
            self._unverified = None
        return values

    def _fits(self, made: Summary, values: Values) -> bool:
        """A stored weight's summary has no checksum. Then all else that it says must hold."""
        if made.sketch is not None:
            return checksum_of(values) == made.sketch.checksum
        now = summarize_source(Source(made.info, values, made.form))
        if now.overview is None or made.overview is None:
            return False
        self.layout = now.overview.layout
        is_alike = now.overview.cells.tobytes() == made.overview.cells.tobytes()
        return is_alike and replace(now, own_text=made.own_text) == made

    def _fetch(self, values: Values, box: Box) -> Array:
        band = read(values, box)
        digest = xxh3_64(band.dtype.str.encode())
        for array in (band,) if type(band) is np.ndarray else (band.data, np.ma.getmaskarray(band)):
            digest.update(np.ravel(array, "K").view(np.uint8).data)
        key = tuple(end for part in box for end in (part.start, part.stop))
        if self._hashes.setdefault(key, digest.intdigest()) != digest.intdigest():
            raise TensorError(CHANGED)
        return band


def extents(box: Box) -> Index:
    return tuple(part.stop - part.start for part in box)


def _gone() -> None:
    return None
