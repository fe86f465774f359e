"""How a tensor is to be shown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from nbviz.formatting import shortened
from nbviz.tensors.cards.colors import ScaleOption
from nbviz.tensors.errors import TensorError
from nbviz.tensors.indexing import Parts, kept_axes
from nbviz.tensors.source import Index

_LONGEST_LABEL = 60


@dataclass(frozen=True)
class Options:
    """`facets` and `labels` may name axes as users do, until `resolved` has numbered them."""

    names: tuple[str, ...] | None = None
    facets: tuple[Any, ...] | None = None
    scale: ScaleOption = "auto"
    images: bool = False
    exact: bool = True
    labels: Mapping[Any, Sequence[object]] = field(default_factory=dict)
    note: str | None = None

    def resolved(self, shape: Sequence[int | None]) -> Options:
        rank = len(shape)
        if self.names is not None and len(self.names) != rank:
            raise TensorError(f"got {len(self.names)} names for {rank} axes")
        labels = {self._axis(axis, rank): own for axis, own in self.labels.items()}
        for axis, own in labels.items():
            if len(own) != shape[axis]:
                raise TensorError(f"got {len(own):,} labels for axis {axis}, of size {shape[axis]}")
        facets = self.facets and tuple(dict.fromkeys(self._axis(at, rank) for at in self.facets))
        return replace(self, facets=facets, labels=labels)

    def indexed(self, parts: Parts | None) -> Options:
        """For a part of the tensor. Without `parts`, it is not known what became of the axes."""
        if parts is None:
            return replace(self, names=None, facets=None, labels={})
        kept, names = kept_axes(parts), self.names
        cuts = [part for part in parts if part is not None]
        return replace(
            self,
            names=names and tuple("" if at is None else names[at] for at in kept),
            facets=self.facets and tuple(kept.index(at) for at in self.facets if at in kept),
            labels={
                kept.index(axis): own[cuts[axis]]
                for axis, own in self.labels.items()
                if axis in kept
            },
        )

    def labels_of(self, axes: Index) -> Sequence[object] | None:
        """Axes that are drawn as one have no labels."""
        return self.labels.get(axes[0]) if len(axes) == 1 else None

    def _axis(self, axis: object, rank: int) -> int:
        if self.names is not None and axis in self.names:
            return self.names.index(axis)
        if isinstance(axis, Integral) and -rank <= int(axis) < rank:
            return int(axis) % rank
        raise TensorError(f"no axis {axis!r} among {self.names or f'{rank} unnamed axes'}")


def checked_labels(labels: object) -> dict[object, Sequence[object]]:
    """A list is copied, since it may change. Another sequence may compute its items on demand."""
    if not isinstance(labels, Mapping):
        raise TensorError("labels must be a dict, such as {0: ['a', 'b']}")
    checked: dict[object, Sequence[object]] = {}
    for axis, given in labels.items():
        own = given.tolist() if hasattr(given, "tolist") else given
        if isinstance(own, str) or not isinstance(own, Iterable):
            raise TensorError(f"the labels of axis {axis!r} must be a list, not {given!r}")
        checked[axis] = own if isinstance(own, Sequence) and type(own) is not list else tuple(own)
    return checked


def label_text(label: object) -> str:
    """On one line, and visible: a token may be a newline."""
    text = shortened(str(label), _LONGEST_LABEL)
    if text.isprintable():
        return text.replace(" ", "␣") if text.isspace() else text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
