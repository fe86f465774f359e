"""The errors that nbviz raises on purpose."""


class NbvizError(Exception):
    """Base of every error that nbviz raises on purpose. Its message names the cause.

    Example:
        >>> try:
        ...     nbviz.load("missing.onnx")
        ... except nbviz.NbvizError as error:
        ...     print(error)
        cannot read missing.onnx: there is no such file
    """


class InvalidProgramError(NbvizError, ValueError):
    """A program breaks one of the rules that `Program.validate` checks."""
