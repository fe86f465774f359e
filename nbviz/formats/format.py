"""What the registry knows of a format before its reader is imported."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nbviz.formats.files.stored import StoredFile
from nbviz.ir import Program


@dataclass(frozen=True, eq=False)
class Format:
    """A kind of file that nbviz opens. Name it in the entry point group `nbviz.formats`.

    Args:
        name: For people, such as `ONNX model`.
        sniff: Tells from a file's content, usually its `head`, whether it is of this format.
            It is asked about every file, whatever the name, so it must be quick.
        read: Gives the file's program, and raises `NbvizError` for what is wrong with the file.
            Any other error is reported as a bug in the reader.
        suffixes: The endings, in lower case, that the file browser opens on a double-click.
        shared_suffixes: Endings that other files have too. They are offered under Open With.
        filenames: Whole names that mean this format.
        twins: Suffixes under which one model may be saved side by side, the best first.
        tensors: For a format with no graph of its own, gives what `nbviz.tensor` shows: an
            array, or dicts of them. Without it, that is the weights of the program.
        priority: Of the models in a folder, those with the highest number stand for it.
        refusal: For a format that is only named, the line that tells how to get a graph.

    Example:
        >>> toy = nbviz.Format("Toy", lambda file: file.head.startswith(b"toy"), suffixes=(".toy",))
    """

    name: str
    sniff: Callable[[StoredFile], bool]
    read: Callable[[StoredFile], Program] | None = None
    suffixes: tuple[str, ...] = ()
    shared_suffixes: tuple[str, ...] = ()
    filenames: tuple[str, ...] = ()
    twins: tuple[str, ...] = ()
    tensors: Callable[[StoredFile], object] | None = None
    priority: Callable[[Path], int] = lambda _: 0
    refusal: str = ""

    def owns_name(self, path: Path) -> bool:
        return path.name.lower().endswith(self.suffixes) or path.name in self.filenames


@dataclass(frozen=True)
class Framework:
    """A library whose live objects nbviz reads, once the user has imported it."""

    module: str
    reader: str
    """The module that has the functions of `loading.FrameworkReader`."""
    oldest: tuple[int, ...] = ()
