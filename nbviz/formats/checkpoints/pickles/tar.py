"""The tar archives of PyTorch 0.1, in which torchvision's first ResNets are still published."""

from __future__ import annotations

import struct
import tarfile
from collections.abc import Callable
from typing import IO, Any

from nbviz.formats.checkpoints.pickles.machine import Machine, Made, Name, Reference
from nbviz.formats.checkpoints.pickles.tensors import Place, storage_of
from nbviz.formats.checkpoints.weights import MOST_AXES, is_size
from nbviz.formats.files.archive import ReadBytes
from nbviz.formats.files.damage import damaged
from nbviz.formats.files.unchanged import FileError

_PARTS = ("storages", "tensors", "pickle")
_MOST_MEMBERS = 8


def load_tar(
    machine: Machine, stream: IO[bytes], size: int, read: ReadBytes
) -> tuple[Any, dict[str, Place]]:
    """Its references are rewritten to those of the later layouts."""
    starts = _starts(stream)

    def load() -> Any:
        return machine.load(stream, size)

    stream.seek(starts["storages"])
    places, storages = _storages(load, stream, size, read)
    stream.seek(starts["tensors"])
    tensors = dict(_tensor(load(), stream, storages) for _ in _counted(load()))
    stream.seek(starts["pickle"])
    root = load()
    for reference in machine.references:
        match reference.id:
            case int(key) | str(key) if (tensor := tensors.get(_key(key))) is not None:
                reference.id = tensor
            case (Name() as kind, *rest):
                reference.id = ("module", kind, *rest)
    return root, places


def _starts(stream: IO[bytes]) -> dict[str, int]:
    try:
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            members = zip(range(_MOST_MEMBERS), archive, strict=False)
            starts = {member.name: member.offset_data for _, member in members}
    except (tarfile.TarError, ValueError) as error:
        raise FileError("it is truncated or damaged") from error
    if not starts.keys() >= set(_PARTS):
        raise FileError("it is an archive; unpack it first")
    return starts


def _storages(
    load: Callable[[], Any], stream: IO[bytes], size: int, read: ReadBytes
) -> tuple[dict[str, Place], dict[str, Reference]]:
    places, storages = {}, {}
    for _ in _counted(load()):
        match load(), int.from_bytes(stream.read(8), "little"):
            case (key, location, Name() as kind), count if is_size(count):
                reference = Reference(("storage", kind, _key(key), location, count))
                storage = storage_of(reference)
                assert storage is not None
            case _:
                raise damaged("a storage has a malformed record")
        place = Place(read, stream.tell(), count * storage.dtype.itemsize)
        if place.offset + place.nbytes > size:
            raise FileError("it is truncated")
        stream.seek(place.offset + place.nbytes)
        places[storage.key], storages[storage.key] = place, reference
    views = load()
    for view in views if isinstance(views, list) else ():
        match view:
            case (key, whole, start, count) if _key(whole) in storages:
                storages[_key(key)] = Reference(
                    (*storages[_key(whole)].id[:5], (key, start, count))
                )
    return places, storages


def _tensor(record: Any, stream: IO[bytes], storages: dict[str, Reference]) -> tuple[str, Made]:
    rank = int.from_bytes(stream.read(8)[:4], "little")
    layout = struct.Struct(f"<{2 * min(rank, MOST_AXES) + 1}q")
    data = stream.read(layout.size)
    match record:
        case (key, storage, _) if rank <= MOST_AXES and len(data) == layout.size:
            *numbers, offset = layout.unpack(data)
            args = storages.get(_key(storage)), offset, numbers[:rank] or [0], numbers[rank:] or [1]
            return _key(key), Made(Name("torch._utils._rebuild_tensor"), args)
    raise damaged("a tensor has a malformed record")


def _counted(count: Any) -> range:
    if not is_size(count):
        raise damaged("it does not say how many tensors it has")
    return range(count)


def _key(key: Any) -> str:
    return str(key) if is_size(key) or isinstance(key, str) else ""
