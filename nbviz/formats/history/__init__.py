"""The file of a watched run. Its program is the model's graph, which has the run as `history`."""

from nbviz.deferred import deferred
from nbviz.formats.format import Format

APPLICATION_ID = b"nbvz"


FORMAT = Format(
    "Watched run",
    sniff=lambda file: (
        file.head[:16] == b"SQLite format 3\0" and file.head[68:72] == APPLICATION_ID
    ),
    read=deferred("nbviz.history.history:read_file"),
    suffixes=(".nbviz",),
)
