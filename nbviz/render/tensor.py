"""`nbviz.tensor`: the view of a tensor, a container of them, or a file."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from nbviz.filenames import shown_name
from nbviz.formats.opening import open_tensors
from nbviz.tensors.cards.colors import SCALE_NAMES, ScaleOption
from nbviz.tensors.cards.view import ContainerView, Options, Subject, TensorView, view_of
from nbviz.tensors.errors import TensorError


def tensor(
    x: object,
    *,
    names: str | Sequence[str] | None = None,
    facets: int | str | Sequence[int | str] | None = None,
    scale: ScaleOption = "auto",
    images: bool = False,
    exact: bool = True,
) -> TensorView | ContainerView:
    """Look at a tensor, a dict or list of tensors, or a `.npy`, `.npz` or `.safetensors` file.

    `names` names the axes. `facets` lists the axes, by number or name, that get a picture for
    each index. `scale` is "auto", "shared", "facet", "full" or `(low, high)`. `images` shows a
    batch of images as images. `exact=False` reads only a sample of a tensor of over 2³⁰ elements.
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
    )
    if isinstance(x, str | os.PathLike):
        path = Path(x).expanduser().absolute()
        return view_of(Subject(lambda: open_tensors(path), is_file=True), options, shown_name(path))
    return view_of(Subject(lambda: x), options)


def _checked_scale(scale: Any) -> ScaleOption:
    match scale:
        case str() if scale in SCALE_NAMES:
            return scale  # type: ignore[return-value]
        case (Real() as low, Real() as high) if -math.inf < float(low) < float(high) < math.inf:
            return float(low), float(high)
    raise TensorError(f"scale must be one of {SCALE_NAMES} or (low, high), not {scale!r}")
