"""What can go wrong with a tensor or a file of tensors."""

from nbviz.errors import NbvizError


class TensorError(NbvizError, ValueError):
    """Something is no tensor, or an option does not fit it."""


class TensorIndexError(NbvizError, IndexError):
    """An index does not fit the tensor."""


class TensorKeyError(NbvizError, LookupError):
    """A container has nothing under that key."""


class TensorFileError(NbvizError, ValueError):
    """A file of tensors cannot be read."""
