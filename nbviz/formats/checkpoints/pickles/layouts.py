"""Where a file keeps its pickle and its storages: in a zip archive, or one after another."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import IO, Any

from nbviz.formats.checkpoints.checkpoint import Checkpoint
from nbviz.formats.checkpoints.pickles.arrays import Arrays
from nbviz.formats.checkpoints.pickles.machine import Machine, Made, Name, Reference
from nbviz.formats.checkpoints.pickles.optimizers import name_optimizer_state
from nbviz.formats.checkpoints.pickles.paddle import as_paddle_loads, is_paddles
from nbviz.formats.checkpoints.pickles.rebuild import Rebuilder
from nbviz.formats.checkpoints.pickles.tar import load_tar
from nbviz.formats.checkpoints.pickles.tensors import Place, Storage, Tensors, storage_of
from nbviz.formats.checkpoints.weights import Decoder
from nbviz.formats.files.archive import Archive, Member, ReadBytes
from nbviz.formats.files.damage import damaged
from nbviz.formats.files.unchanged import FileError, UnchangedFile
from nbviz.ir import Shareable

LEGACY_MARK = 0x1950A86A20F9469CFC6C
LARGEST_INFLATED = 2**26
"""A compressed pickle may unpack to this, or to ten times the size of its archive."""
MOST_NAMED = 5
_NO_CODE = Shareable("The code of a TorchScript archive is not read, so there is no data flow.")

Places = Callable[[str], Place | None]


def read_pickle(file: UnchangedFile | Member) -> Checkpoint:
    is_zipped = file.read(0, min(2, file.size)).tobytes() == b"PK"
    return _read_zipped(file) if is_zipped else _read_unzipped(file)


def _read_zipped(file: UnchangedFile | Member) -> Checkpoint:
    """What `torch.save` writes since 1.6, and `torch.jit.save`."""
    archive = Archive(file)
    pickles = (name for name in archive.sizes if name.partition("/")[2] == "data.pkl")
    if not (folder := next(pickles, "").removesuffix("data.pkl")):
        raise FileError("it is an archive; unpack it first")
    is_swapped = f"{folder}byteorder" in archive and archive.read(f"{folder}byteorder", 8) == b"big"
    reading = _Reading()

    def content(stem: str) -> Any:
        @cache
        def place(key: str) -> Place:
            member = f"{folder}{stem}/{key}"
            return Place(archive.reader(member), 0, archive.sizes[member], is_swapped)

        name = f"{folder}{stem}.pkl"
        if archive.sizes[name] > max(LARGEST_INFLATED, 10 * file.size):
            raise FileError(f"its pickle would unpack to {archive.sizes[name]:,} bytes")
        root = reading.machine.load(archive.open(name), archive.sizes[name])
        return reading.rebuild(root, archive.reader(name), place)

    found = content("data")
    if f"{folder}constants.pkl" not in archive:
        return reading.checkpoint("PyTorch checkpoint", found)
    # Freezing a model turns its weights into constants.
    if (constants := content("constants")) and isinstance(found, dict):
        found.setdefault("CONSTANTS", constants)
    reading.notes.append(_NO_CODE)
    return reading.checkpoint("TorchScript weights", found)


def _read_unzipped(file: UnchangedFile | Member) -> Checkpoint:
    """What `torch.save` wrote before 1.6, or a plain pickle, such as `paddle.save` writes."""
    reading = _Reading()
    with file.open() as stream:
        is_tar = stream.read(262)[257:] == b"ustar"
        stream.seek(0)
        load = partial(load_tar, reading.machine) if is_tar else reading.load
        root, places = load(stream, file.size, file.read)
    content = reading.rebuild(root, file.read, (places or {}).get)
    if places is None and is_paddles(content, file.name):
        return reading.checkpoint("Paddle checkpoint", as_paddle_loads(content, reading.decoder))
    return reading.checkpoint("pickle" if places is None else "PyTorch checkpoint", content)


class _Reading:
    def __init__(self) -> None:
        self.machine, self.decoder = Machine(), Decoder()
        self.notes: list[str] = []
        self._unknown: dict[str, None] = {}
        self._weights = 0

    def load(
        self, stream: IO[bytes], size: int, read: ReadBytes
    ) -> tuple[Any, dict[str, Place] | None]:
        """The object, and where its storages lie if the file is in PyTorch's older layout."""
        load = partial(self.machine.load, stream, size)
        root = load()
        if type(root) is not int or root != LEGACY_MARK:
            return root, None
        known = len(self.machine.references)
        _version, _system, root, keys = load(), load(), load(), load()
        storages = filter(None, map(storage_of, self.machine.references[known:]))
        widths = {storage.key: storage.dtype.itemsize for storage in storages}
        if not isinstance(keys, list) or not all(type(k) is str and k in widths for k in keys):
            raise damaged("its list of storages is not that of its tensors")
        places = {}
        for key in keys:
            start = stream.tell() + 8
            nbytes = int.from_bytes(stream.read(8), "little") * widths[key]
            if start + nbytes > size:
                raise FileError("it is truncated")
            places[key] = Place(read, start, nbytes)
            stream.seek(start + nbytes)
        return root, places

    def rebuild(self, root: Any, read: ReadBytes, places: Places) -> Any:
        arrays = Arrays(read, self.decoder)

        @cache
        def embedded(made: Made) -> tuple[Any, Places]:
            """`pickle.dump` saves each storage as a whole file of the older layout."""
            read_inner, size = arrays.bytes_of(made.args[0])
            inner, inner_places = self.load(Member("", size, read_inner).open(), size, read_inner)
            return inner, (inner_places or {}).get

        def locate(node: Any) -> tuple[Storage, Place] | None:
            within = places
            match node:
                case Made(Name("torch.storage._load_from_bytes"), (_,)):
                    node, within = embedded(node)
            storage = storage_of(node) if isinstance(node, Reference) else None
            place = storage and within(storage.key)
            return (storage, place) if storage and place else None

        rebuilder = Rebuilder(arrays, partial(Tensors, locate, self.decoder))
        content = rebuilder.value(root)
        self._unknown |= rebuilder.unknown
        self._weights += rebuilder.weights
        return content

    def checkpoint(self, format: str, content: Any) -> Checkpoint:
        if not self._weights:
            raise FileError("it is a pickle that holds no tensors")
        if names := list(self._unknown):
            listed = ", ".join(names[:MOST_NAMED]) + ", …" * (len(names) > MOST_NAMED)
            self.notes.append(f"The file names {listed}. Nothing of that was imported or run.")
        self.notes += name_optimizer_state(content)
        return Checkpoint(format, content, notes=self.notes)
