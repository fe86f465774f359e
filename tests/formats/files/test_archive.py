import io
import random
import zipfile

import pytest

from nbviz import NbvizError
from nbviz.formats.files.archive import Archive
from nbviz.formats.files.stored import StoredFile

DATA = random.Random(0).randbytes(300) * 400


def zipped(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def opened(folder, data):
    (folder / "a.zip").write_bytes(data)
    return Archive(StoredFile(folder / "a.zip"))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_members_are_read_whole_in_parts_and_as_archives(tmp_path, method):
    archive = opened(tmp_path, zipped({"a": DATA, "in": zipped({"b": b"inner"})}, method))
    assert archive.read("a") == DATA
    assert archive.reader("a")(70_000, 9).tobytes() == DATA[70_000:70_009]
    stream = archive.open("a")
    stream.seek(-5, io.SEEK_END)
    assert stream.read() == DATA[-5:]
    assert Archive(archive.member("in")).read("b") == b"inner"
    with pytest.raises(NbvizError, match="at most 10 are read"):
        archive.read("a", 10)


def with_size(data, size):
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + size.to_bytes(4, "little") + data[at + 4 :]


def test_a_bomb_is_refused_whether_or_not_it_tells_its_size(tmp_path):
    data = zipped({"a": DATA}, zipfile.ZIP_DEFLATED)
    with pytest.raises(NbvizError, match="would unpack to 4,000,000,000"):
        opened(tmp_path, with_size(data, 4 * 10**9))
    with pytest.raises(NbvizError, match=r"'a' in a\.zip is damaged"):
        opened(tmp_path, with_size(data, 10)).read("a")
    with pytest.raises(NbvizError, match="oddly compressed"):
        opened(tmp_path, zipped({"a": DATA}, zipfile.ZIP_BZIP2)).read("a")


def test_any_damaged_byte_gives_the_data_or_our_error(tmp_path):
    whole, refused = zipped({"a": b"abc" * 9}, zipfile.ZIP_DEFLATED), 0
    for at in range(len(whole)):
        for data in (whole[:at], whole[:at] + b"\xff" + whole[at + 1 :]):
            try:
                assert opened(tmp_path, data).read("a") == b"abc" * 9
            except NbvizError:
                refused += 1
    assert refused > len(whole)
