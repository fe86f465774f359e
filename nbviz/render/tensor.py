"""`nbviz.tensor`: the view of a tensor, a container of them, or a file."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from nbviz.filenames import shown_name
from nbviz.formats.opening import open_tensors
from nbviz.ir import Var
from nbviz.tensors.cards.colors import SCALE_NAMES, ScaleOption
from nbviz.tensors.cards.options import Options, checked_labels
from nbviz.tensors.cards.view import ContainerView, Subject, TensorView, view_of
from nbviz.tensors.errors import TensorError
from nbviz.tensors.optimizers import optimizer_state


def tensor(
    x: object,
    *,
    names: str | Sequence[str] | None = None,
    labels: Mapping[int | str, Iterable[object]] | None = None,
    facets: int | str | Sequence[int | str] | None = None,
    scale: ScaleOption = "auto",
    images: bool = False,
    exact: bool = True,
) -> TensorView | ContainerView:
    """Look at a tensor, or at many. In a notebook, a tensor's card opens into the explorer.

    Args:
        x: A tensor, a value of a traced program, a dict or list of tensors, an optimizer, or the
            path of a file of tensors.
        names: Of the axes, as a list or as `"batch head query key"`.
        labels: For some axes, by number or name, what each index stands for, such as a token.
        facets: The axes, by number or name, that get a picture for each index.
        scale: Of the colours: `"auto"`, `"shared"`, `"facet"`, `"full"` or `(low, high)`.
        images: Whether to show a batch of images as images.
        exact: If false, only a sample of a tensor of over 2³⁰ elements is read.

    Example:
        >>> view = nbviz.tensor(np.eye(2), names="query key", labels={"key": ["to", "be"]})
        >>> view.summary.argmax
        (0, 0)
    """
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    if not isinstance(names, Iterable | None):
        raise TensorError(f"names must be a string or a list of strings, not {names!r}")
    if facets is not None and (isinstance(facets, str) or not isinstance(facets, Sequence)):
        facets = (facets,)
    options = Options(
        None if names is None else tuple(map(str, names)),
        None if facets is None else tuple(facets),
        _checked_scale(scale),
        images,
        exact,
        {} if labels is None else checked_labels(labels),
    )
    if isinstance(x, Var):
        from nbviz.render.var_view import var_view  # A bare array is spared the scene's imports.

        return var_view(x, options)
    if (state := optimizer_state(x)) is not None:
        return ContainerView(Subject(state, is_fresh=True), options, type(x).__name__)
    if isinstance(x, str | os.PathLike):
        path = Path(x).expanduser().absolute()
        return view_of(
            Subject(lambda: open_tensors(path), is_fresh=True), options, shown_name(path)
        )
    return view_of(Subject(lambda: x), options)


def _checked_scale(scale: Any) -> ScaleOption:
    match scale:
        case str() if scale in SCALE_NAMES:
            return scale  # type: ignore[return-value]
        case (Real() as low, Real() as high) if -math.inf < float(low) < float(high) < math.inf:
            return float(low), float(high)
    raise TensorError(f"scale must be one of {SCALE_NAMES} or (low, high), not {scale!r}")
