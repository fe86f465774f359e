"""Dropout at inference, `contiguous` and many casts give the value before them once more."""

from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING

import numpy as np

from nbviz.tensors.source import Source
from nbviz.tensors.stats.sketch import checksum_of

if TYPE_CHECKING:
    from nbviz.tensors.stats.summary import Summary


class _Latest(threading.local):
    _summary: weakref.ref[Summary] | None = None

    def note(self, summary: Summary) -> None:
        self._summary = weakref.ref(summary)

    def repeated_by(self, source: Source) -> Summary | None:
        """This thread's last summary, if it is of these very values."""
        last, values = self._summary() if self._summary else None, source.values
        if last is None or last.sketch is None or last.argmin is None or last.own_text:
            return None
        if type(values) is not np.ndarray or source.own_repr or source.scattered:
            return None
        if (values.shape, source.info.dtype) != (last.sketch.shape, last.dtype):
            return None
        is_same = values[last.argmin] == last.min and checksum_of(values) == last.sketch.checksum
        return last if is_same else None


latest = _Latest()
