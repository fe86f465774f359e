"""A model as plain data, with the place of each weight in the place of its bytes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from nbviz.formats.files.stored import StoredFile


class Span(NamedTuple):
    offset: int
    length: int
    file_name: str | None = None
    """Where it is not the model's own file."""


class Affine(NamedTuple):
    """A code `q` stands for `scale * (q - zero_point)`. Several scales run along `axis`."""

    scale: NDArray[Any]
    zero_point: NDArray[Any]
    axis: int


class Blockwise(NamedTuple):
    """Scales and zero points that are tensors of the subgraph, one for each block."""

    scales: int
    zero_points: int
    block_shape: tuple[int, ...]
    """Of the last axes."""


class Level(NamedTuple):
    """One axis of a sparse tensor: dense, or compressed as the columns of a CSR matrix are."""

    size: int
    segments: NDArray[Any] | None
    indices: NDArray[Any] | None


class Sparsity(NamedTuple):
    order: list[int]
    block_map: list[int]
    levels: list[Level]


@dataclass(eq=False)
class Tensor:
    index: int
    name: str
    dtype: str | None
    shape: tuple[int, ...]
    declared: tuple[int | None, ...]
    """With `None` for a dynamic size, for which `shape` has a placeholder."""
    is_variable: bool
    data: Span | str | None
    """Or why it cannot be read."""
    quantization: Affine | Blockwise | str | None
    """Or the name of a scheme that is not read."""
    sparsity: Sparsity | None


class Operator(NamedTuple):
    type: str
    inputs: list[int]
    outputs: list[int]
    options: dict[str, Any]
    is_custom: bool


class Subgraph(NamedTuple):
    name: str
    tensors: list[Tensor]
    inputs: list[int]
    outputs: list[int]
    operators: list[Operator]


class Signature(NamedTuple):
    """A way into the model. One that has none is entered at its first subgraph, with no key."""

    key: str | None
    subgraph: int
    inputs: dict[str, int]


class Model(NamedTuple):
    file: StoredFile
    subgraphs: list[Subgraph]
    signatures: list[Signature]
