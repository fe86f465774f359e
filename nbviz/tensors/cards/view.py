"""What a notebook shows for a tensor, a container of them, or a file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from nbviz import markup
from nbviz.formatting import format_number
from nbviz.tensors.adapters import as_tensor, is_tensor, open_tensor
from nbviz.tensors.cards.card import card_body, problems
from nbviz.tensors.cards.colors import ScaleOption
from nbviz.tensors.cards.images import image_axes, images_html
from nbviz.tensors.cards.table import contents_html, contents_text
from nbviz.tensors.containers import (
    Contents,
    field_names,
    is_container,
    read_contents,
    tensor_share,
)
from nbviz.tensors.errors import TensorError, TensorIndexError, TensorKeyError
from nbviz.tensors.indexing import basic_parts, kept_axes
from nbviz.tensors.source import Index, Source
from nbviz.tensors.stats.summary import CELLS, Summary, summarize_source, typed_line
from nbviz.tensors.text import tensor_text

MAX_CARD_BYTES = 40_000


@dataclass(frozen=True)
class Options:
    names: tuple[str, ...] | None
    facets: tuple[int | str, ...] | None
    scale: ScaleOption
    images: bool
    exact: bool


@dataclass(frozen=True)
class Subject:
    """What a view shows. A file is opened anew each time, since it may have been saved again."""

    get: Callable[[], Any]
    is_file: bool = False

    def then(self, step: Callable[[Any], object]) -> Subject:
        if self.is_file:
            return Subject(lambda: step(self.get()), is_file=True)
        result = step(self.get())
        return Subject(lambda: result)


def view_of(subject: Subject, options: Options, title: str = "") -> TensorView | ContainerView:
    x = subject.get()
    if is_container(x) and (not isinstance(x, list | tuple) or tensor_share(x)):
        return ContainerView(subject, options, title or type(x).__name__)
    return TensorView(subject if is_tensor(x) else subject.then(as_tensor), options, title)


class TensorView:
    """One tensor. It is read anew each time it is shown, so it never shows stale values."""

    def __init__(self, subject: Subject, options: Options, title: str) -> None:
        self._subject, self._options, self._title = subject, options, title
        self._facets = None
        if options.names is not None or options.facets is not None:
            self._facets = _facet_axes(options, len(self._open().info.shape))
        if options.images and (values := self._open().values) is not None:
            image_axes(values.shape)  # Refuse now, not while the notebook displays it.

    @property
    def summary(self) -> Summary:
        """The statistics of the tensor as it is now."""
        return self._summarize(self._open(), CELLS)

    def __repr__(self) -> str:
        return tensor_text(self._open())

    def _repr_html_(self) -> str:
        source = self._open()
        # Pictures of noise can be large, and a gradient brings a second one.
        for cells in (4 * CELLS, CELLS, 64):
            html = self._card(source, cells)
            if len(html.encode()) <= MAX_CARD_BYTES:
                break
        return html

    def __getitem__(self, index: Any) -> TensorView:
        source = self._open()
        info = source.info
        if info.placement is not None:
            raise TensorError("indexing a sharded tensor may start a collective: index a shard")
        parts = basic_parts(index, len(info.shape))

        def select(x: Any) -> object:
            try:
                # JAX would clamp an index out of range.
                if parts is not None and None not in info.shape:
                    np.broadcast_to(0, [dim or 0 for dim in info.shape])[index]
                return as_tensor(source.index(x, index))
            except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
                raise TensorIndexError(f"cannot index this {info.kind}: {error}") from error

        selected = self._subject.then(select)
        rank = len(open_tensor(selected.get()).info.shape)
        kept = None if parts is None else kept_axes(parts)
        names, facets = self._options.names, self._facets
        options = replace(self._options, names=None, facets=None)
        if kept is not None and names is not None:
            options = replace(options, names=tuple("" if at is None else names[at] for at in kept))
        if kept is not None and facets is not None:
            options = replace(options, facets=tuple(kept.index(at) for at in facets if at in kept))
        options = replace(options, images=options.images and rank >= 2)
        return TensorView(selected, options, self._title and f"{self._title}[…]")

    def _open(self) -> Source:
        return open_tensor(self._subject.get())

    def _summarize(self, source: Source, cells: int) -> Summary:
        return summarize_source(source, exact=self._options.exact, cells=cells, facets=self._facets)

    def _card(self, source: Source, cells: int) -> str:
        options = self._options
        summary = self._summarize(source, cells)
        picture = None
        if options.images and source.values is not None and summary.overview is not None:
            picture = images_html(source.values, summary)
        body = card_body(
            summary, names=options.names, scale=options.scale, picture=picture, title=self._title
        )
        if source.grad is not None:
            grad = self._summarize(open_tensor(source.grad), min(cells, CELLS))
            norm = "" if grad.norm is None else markup.muted(f"norm {format_number(grad.norm)}")
            title = " ".join(["<b>Gradient</b>", norm, *problems(grad)])
            body += markup.details(title, card_body(grad, names=options.names))
        return markup.frame(body, typed_line(summary))


class ContainerView:
    """A dict or list of tensors, or a file of them. Indexing gives the view of an item."""

    def __init__(self, subject: Subject, options: Options, title: str) -> None:
        self._subject, self._options, self._title = subject, options, title

    @property
    def summaries(self) -> dict[str, Summary]:
        """The statistics of each tensor, by the name of its row."""
        return self._read().summaries

    def __repr__(self) -> str:
        return contents_text(self._title, self._read())

    def _repr_html_(self) -> str:
        return contents_html(self._title, self._read())

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """Both forms from one reading."""
        contents = self._read()
        return {
            "text/plain": contents_text(self._title, contents),
            "text/html": contents_html(self._title, contents),
        }

    def __getitem__(self, key: Any) -> TensorView | ContainerView:
        def select(container: Any) -> object:
            try:
                if key in field_names(container):
                    return getattr(container, key)
                if isinstance(container, Mapping) and key not in container:
                    raise KeyError(key)  # A defaultdict would grow.
                return container[key]
            except IndexError as error:
                raise TensorIndexError(f"{self._title} has no item {key!r}") from error
            except (KeyError, TypeError) as error:
                raise TensorKeyError(f"{self._title} has no item {key!r}") from error

        title = f"{self._title}[{key!r}]" if self._subject.is_file else ""
        return view_of(self._subject.then(select), self._options, title)

    def _read(self) -> Contents:
        return read_contents(self._subject.get(), exact=self._options.exact)


def _facet_axes(options: Options, rank: int) -> Index | None:
    names = options.names
    if names is not None and len(names) != rank:
        raise TensorError(f"got {len(names)} names for {rank} axes")
    if options.facets is None:
        return None
    axes = []
    for facet in options.facets:
        if names is not None and facet in names:
            axes.append(names.index(facet))
        elif isinstance(facet, Integral) and -rank <= int(facet) < rank:
            axes.append(int(facet) % rank)
        else:
            raise TensorError(f"no axis {facet!r} among {names or f'{rank} unnamed axes'}")
    return tuple(dict.fromkeys(axes))
