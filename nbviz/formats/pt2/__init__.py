"""What `torch.export.save` writes. Reading it needs no torch."""

from nbviz.deferred import deferred
from nbviz.formats.files.stored import FileError, StoredFile
from nbviz.formats.format import Format

OLD_GRAPH = "serialized_exported_program.json"
"""Before torch 2.8."""


def _sniff(file: StoredFile) -> bool:
    if not file.head.startswith(b"PK\x03\x04"):
        return False
    from nbviz.formats.files.archive import Archive

    try:
        names = Archive(file).sizes
    except FileError:
        return file.name.lower().endswith(".pt2")
    return any(name.rpartition("/")[2] in ("archive_format", OLD_GRAPH) for name in names)


FORMAT = Format(
    "torch.export archive",
    sniff=_sniff,
    read=deferred("nbviz.formats.pt2.reader:read_file"),
    suffixes=(".pt2",),
)
