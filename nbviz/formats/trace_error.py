"""The error for a traced call that raised."""

from nbviz.errors import NbvizError
from nbviz.ir import Program


class TraceError(NbvizError):
    """The traced code raised.

    Args:
        message: Which op failed, where, and why.
        program: What ran, with `problem` set on the failing op.

    Example:
        >>> try:
        ...     nbviz.trace(torch.nn.Linear(4, 2), torch.ones(3))
        ... except nbviz.TraceError as error:
        ...     print(error.program.ops[-1].type)
        linear
    """

    def __init__(self, message: str, program: Program) -> None:
        super().__init__(message)
        self.program = program
