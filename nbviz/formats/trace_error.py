"""The error for a traced call that raised."""

from nbviz.errors import NbvizError
from nbviz.ir import Program


class TraceError(NbvizError):
    """The traced code raised. `program` holds what ran, with `problem` set on the failing op."""

    def __init__(self, message: str, program: Program) -> None:
        super().__init__(message)
        self.program = program
