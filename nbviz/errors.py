"""The errors that nbviz raises on purpose."""


class NbvizError(Exception):
    """Base of every error that nbviz raises on purpose."""


class InvalidProgramError(NbvizError, ValueError):
    """A program breaks one of the rules that `Program.validate` checks."""
