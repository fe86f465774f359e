"""The file of a watched run. Its program is the model's graph, which has the run as `history`."""

from nbviz.deferred import deferred
from nbviz.formats.format import Format

APPLICATION_ID = b"nbvz"


def is_history(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3\0") and head[68:72] == APPLICATION_ID


FORMAT = Format(
    "Watched run",
    sniff=lambda file: is_history(file.head),
    read=deferred("nbviz.history.history:read_file"),
    suffixes=(".nbviz",),
)
