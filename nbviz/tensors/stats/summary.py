"""Any array → a small `Summary` that holds all that is needed to show it later."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nbviz import methods
from nbviz.formatting import (
    digits_between,
    format_count,
    format_number,
    format_shape,
    own_precision,
    whole_if_exact,
)
from nbviz.tensors.adapters import open_tensor
from nbviz.tensors.dtypes import Kind
from nbviz.tensors.layout import BAND, Layout, choose_layout
from nbviz.tensors.source import Array, Index, Info, Remote, Source, TextForm, Values
from nbviz.tensors.stats.histogram import Histogram, make_histogram
from nbviz.tensors.stats.outliers import median_magnitude, without_fills
from nbviz.tensors.stats.repeats import latest
from nbviz.tensors.stats.scan import Scan
from nbviz.tensors.stats.sketch import Sketch
from nbviz.tensors.text import Excerpt, PrintOptions, excerpt_size, format_text, take_excerpt

HUGE = 1 << 30
"""Of a tensor with more elements, `exact=False` reads only `PARTIAL_SIZE`."""
PARTIAL_SIZE = 1 << 26
CELLS = 64 * 64

_PRINT = PrintOptions()
_MAX_EXCERPT = 6**4


@dataclass(frozen=True, slots=True, eq=False)
class Overview:
    """The whole tensor in a few thousand cells."""

    layout: Layout
    cells: Array
    """In each, the value farthest from `center`. For bool, 0.5 where both values occur."""
    center: float
    blank: Array | None
    """The cells that are all masked or unread."""


@dataclass(slots=True, repr=False, weakref_slot=True)
class Summary:
    """Statistics of a tensor. It holds no reference to the tensor.

    Attributes:
        min: Like `max`, `mean` and `std` (population), over finite values, and `None` if there
            are none. For complex numbers they are over magnitudes.
        argmin: The index of an element that is `min`, as `argmax` is of one that is `max`.
        finite: A count of values, as are `nan`, `posinf`, `neginf`, `zeros` and `masked`.
        first_nan: The index of the first NaN, as `first_nonfinite` is of the first NaN or inf.
        shape: Of the tensor, as is `dtype`.

    Example:
        >>> summary = nbviz.trace(torch.neg, torch.arange(4.0)).fetches[0].summary
        >>> summary.min, summary.argmin
        (-3.0, (3,))
    """

    info: Info
    form: TextForm
    kind: Kind | None = None
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    typical: float = 0.0
    """The median magnitude in the histogram's sample, without zeros and the fills of masks."""
    finite: int = 0
    nan: int = 0
    posinf: int = 0
    neginf: int = 0
    zeros: int = 0
    masked: int = 0
    first_nonfinite: Index | None = None
    first_nan: Index | None = None
    argmin: Index | None = None
    argmax: Index | None = None
    partial: bool = False
    """Whether the tensor is so large that only `count` of its values were read."""
    histogram: Histogram | None = None
    overview: Overview | None = field(default=None, compare=False)
    excerpt: Excerpt | None = field(default=None, compare=False)
    own_text: str | None = None
    sketch: Sketch | None = field(default=None, compare=False)
    """For comparing it with another. A sparse tensor has none, nor one that was read in part."""

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self.info.shape

    @property
    def dtype(self) -> str:
        return self.info.dtype

    @property
    def count(self) -> int:
        """How many values the statistics cover, finite or not."""
        return self.finite + self.nan + self.posinf + self.neginf

    @property
    def norm(self) -> float | None:
        """The Euclidean norm of the finite values, if all were read."""
        if self.mean is None or self.std is None or self.partial or self.info.shard is not None:
            return None
        return math.sqrt(self.finite) * math.hypot(self.mean, self.std)

    def text(self, limit: int | None = None) -> str:
        """The tensor's text repr under default print options, in at most `limit` characters."""
        excerpt = self.excerpt
        text = self.own_text or format_text(self.info, self.form, excerpt, _PRINT)
        while limit is not None and len(text) > limit:
            if self.own_text or excerpt is None or excerpt.edge == 0:
                return text[: limit - 1] + "…"
            edge = _PRINT.edgeitems if excerpt.edge is None else excerpt.edge - 1
            excerpt = take_excerpt(excerpt.items, edge)
            text = format_text(self.info, self.form, excerpt, _PRINT)
        return text

    def __repr__(self) -> str:
        return f"<Summary {self.dtype} {self.shape}: {summary_line(self)}>"

    def _repr_html_(self) -> str:
        return str(methods.card_html(self))


def summarize(x: object, *, exact: bool = True, sketches: bool = True) -> Summary:
    """Read a numpy, torch, paddle or jax array once. `exact=False` samples a huge one."""
    source = open_tensor(x)
    if sketches and (last := latest.repeated_by(source)):
        return replace(last, info=source.info, form=source.form)
    summary = summarize_source(source, exact=exact, sketches=sketches)
    latest.note(summary)
    return summary


def summarize_source(
    source: Source,
    *,
    exact: bool = True,
    cells: int = CELLS,
    facets: Index | None = None,
    sketches: bool = False,
) -> Summary:
    summary = Summary(source.info, source.form)
    values, scattered = source.values, source.scattered
    if source.own_repr is not None:
        summary.own_text = source.own_repr()
    if values is None:
        return summary
    size = math.prod(values.shape)
    if isinstance(values, Remote) and size <= BAND:  # One transfer serves text and statistics.
        values = values.fetch(tuple(slice(0, dim) for dim in values.shape))
    if scattered is None:
        summary.excerpt = _bounded_excerpt(values, size)
    unlisted = scattered.unlisted_zeros if scattered else 0
    if size == 0:
        if unlisted:
            summary.min = summary.max = summary.mean = summary.std = 0.0
            summary.finite = summary.zeros = unlisted
        return summary
    copies = 1
    if size > HUGE and scattered is None and (one_copy := _without_repeats(values)) is not None:
        values, copies, size = one_copy, size // one_copy.size, one_copy.size
        note = f"It is {copies:,} copies of {format_shape(values.shape)}; the picture shows one."
        summary.info = replace(source.info, note=note)
    summary.partial = size > HUGE and not exact
    layout = choose_layout(values.shape, cells, None if scattered else facets)
    with np.errstate(all="ignore"):
        sketches = sketches and not summary.partial and scattered is None and copies == 1
        scan = Scan(values, layout, PARTIAL_SIZE if summary.partial else None, sketches=sketches)
        sample, moments = scan.sorted_sample(), scan.moments
        summary.typical = median_magnitude(sample[without_fills(sample)])
        if moments.low < moments.high and scan.kind != "bool":
            summary.histogram = make_histogram(sample, moments.low, moments.high, moments.count)
        if scattered is None:
            summary.overview = _overview(scan, layout, sample, summary.partial)
    if unlisted:
        moments.add_constant(0 if scan.kind in ("int", "bool") else 0.0, unlisted)
    if moments.count:
        summary.min, summary.max = moments.low, moments.high
        summary.mean, summary.std = moments.mean_and_std()
    summary.kind, summary.finite, summary.zeros = scan.kind, moments.count, scan.zeros + unlisted
    summary.nan, summary.posinf, summary.neginf = scan.nan, scan.posinf, scan.neginf
    summary.masked, summary.sketch = scan.masked, scan.sketch
    if copies > 1:
        for name in ("finite", "zeros", "nan", "posinf", "neginf"):
            setattr(summary, name, getattr(summary, name) * copies)
    if scattered is None:
        summary.first_nonfinite, summary.first_nan = scan.first_nonfinite, scan.first_nan
        summary.argmin, summary.argmax = scan.argmin, scan.argmax
    elif scattered.locate is not None:
        summary.first_nonfinite = scan.first_nonfinite and scattered.locate(scan.first_nonfinite)
        summary.first_nan = scan.first_nan and scattered.locate(scan.first_nan)
    return summary


def _without_repeats(values: Values) -> Array | None:
    """What a broadcast tensor stores. Reading every copy could take hours."""
    if type(values) is not np.ndarray:
        return None
    stored = values[tuple(slice(None if stride else 1) for stride in values.strides)]
    return stored if stored.size < values.size else None


def _bounded_excerpt(values: Values, size: int) -> Excerpt:
    """What PyTorch would print, with fewer edge items where a high rank makes that too much."""
    if size <= _PRINT.threshold:
        return take_excerpt(values, None)
    edge = _PRINT.edgeitems
    while excerpt_size(values.shape, edge) > _MAX_EXCERPT:
        edge -= 1
    return take_excerpt(values, edge)


def _overview(scan: Scan, layout: Layout, sample: Array, partial: bool) -> Overview:
    low, high = scan.extremes.low, scan.extremes.high
    blank = low > high if scan.masked or partial else None
    center = 0.0
    if layout.steps == (1, 1, 1):
        cells = high.copy()
    elif scan.kind == "bool":
        cells = np.add(low, high, dtype=np.float32) / 2
    else:
        # Among values that are all far from zero, the outlier may be the smallest one.
        trim = sample.size // 100
        if sample.size and not sample.item(trim) <= 0 <= sample.item(-1 - trim):
            center = float(sample.item(sample.size // 2))
        cells = np.where(low * 0.5 + high * 0.5 < center, low, high)
    return Overview(layout, cells, center, blank)


def statistics(summary: Summary) -> dict[str, str]:
    """`min`, `max`, `mean` and `std` as text, with enough digits to tell them apart."""
    low, high, mean, std = summary.min, summary.max, summary.mean, summary.std
    if low is None or high is None or mean is None or std is None:
        return {}
    digits = digits_between(low, high)
    if summary.kind == "int":
        mean = whole_if_exact(mean)
    return {
        "min": format_number(low, digits),
        "max": format_number(high, digits),
        "mean": format_number(mean, digits),
        "std": format_number(std),
    }


def nonfinite_counts(summary: Summary) -> list[str]:
    """Such as `["2 NaN", "1 −inf"]`."""
    counts = {"NaN": summary.nan, "+inf": summary.posinf, "−inf": summary.neginf}
    return [f"{count:,} {name}" for name, count in counts.items() if count]


def typed_line(summary: Summary) -> str:
    """`summary_line` after the dtype and shape."""
    return f"{summary.dtype} {format_shape(summary.shape)} · {summary_line(summary)}"


def summary_line(summary: Summary) -> str:
    """One line of plain text, such as `−9.61 … 11.2 · mean −0.912 · std 1.04`."""
    if summary.info.absent:
        return summary.info.absent
    if summary.shape == () and summary.excerpt is not None and not summary.masked:
        return own_precision(summary.excerpt.items[()])
    parts = []
    if summary.kind == "bool":
        parts.append(f"{summary.finite - summary.zeros:,} of {summary.finite:,} true")
    elif text := statistics(summary):
        if summary.min != summary.max:
            parts = [f"{text['min']} … {text['max']}", f"mean {text['mean']}", f"std {text['std']}"]
        else:
            parts = [f"all {text['min']}" if summary.finite == summary.count else text["min"]]
        if summary.kind == "complex":
            parts[0] = f"magnitude {parts[0]}"
    parts += nonfinite_counts(summary)
    if summary.masked:
        parts.append(f"{summary.masked:,} masked")
    if summary.partial:
        parts.append(f"partial: {format_count(summary.count)} values read")
    if summary.info.shard is not None:
        parts.append("local shard")
    return " · ".join(parts) or "empty"
