"""Archives past a limit, and the bound on the cache."""

import bz2
import gzip
import lzma
import struct
import tarfile
import zipfile
import zlib

import pytest

from ebmend.errors import EbmendError
from ebmend.sources import archive, member
from support.archives import tar_bytes, zip_bytes
from support.recipes import PATCH, write, write_recipe

FILES = {"top/f.txt": "one\n", "top/g.txt": ""}


def header(size, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo("top/huge")
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


def zip_that_lies():
    """Its bzip2 member claims 4 bytes, and has 40 MB."""
    data = zip_bytes({"top/f.txt": bytes(40_000_000), "top/g.txt": ""}, zipfile.ZIP_BZIP2)
    return data.replace(struct.pack("<L", 40_000_000), struct.pack("<L", 4))


def xz_with_the_largest_dictionary():
    data = bytearray(lzma.compress(tar_bytes(FILES), preset=0))
    data[16] = 40
    data[20:24] = struct.pack("<L", zlib.crc32(data[12:20]))
    return bytes(data)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: header(member.MOST_UNPACKED + 1), "limit of 128 GiB"),
        (lambda: header(1 << 30, tarfile.GNUTYPE_LONGNAME), "limit of 1 MiB"),
        (xz_with_the_largest_dictionary, "limit of 256 MiB"),
        (zip_that_lies, "does not have its size"),
        (lambda: b"\x28\xb5\x2f\xfd" + bytes(100), "packed with zstd"),
    ],
    ids=["size", "header", "dictionary", "zip", "zstd"],
)
def test_archive_is_refused_with_the_cause(make, words, ebmend, tmp_path):
    write(tmp_path / "a.patch", PATCH)
    write(tmp_path / "a.tar", make())
    run = ebmend("check", write_recipe(tmp_path, "sources = ['a.tar']\npatches = ['a.patch']\n"), capped=True)
    assert run.code and "unchecked" in run.out and words in run.out


def read(path):
    return list(archive.members(path, lambda name, size: True))


@pytest.mark.parametrize("pack", [tar_bytes, zip_bytes])
@pytest.mark.parametrize(("limit", "most"), [("MOST_MEMBERS", 1), ("MOST_UNPACKED", 3)])
def test_limits_hold_for_tar_and_zip(pack, limit, most, tmp_path, monkeypatch):
    monkeypatch.setattr(member, limit, most)
    with pytest.raises(EbmendError, match="more than the limit"):
        read(write(tmp_path / "a.tar", pack(FILES)))


def test_data_after_the_last_member_counts_too(tmp_path, monkeypatch):
    monkeypatch.setattr(member, "MOST_UNPACKED", 2 << 20)
    with pytest.raises(EbmendError, match="more than the limit"):
        read(write(tmp_path / "a.tar.gz", gzip.compress(tar_bytes(FILES) + bytes(3 << 20))))


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_damaged_second_stream_is_not_taken_for_the_end(pack, tmp_path):
    data = tar_bytes(FILES)
    first, second = pack(data[:1024]), pack(data[1024:])
    assert len(read(write(tmp_path / "a.tar", first + second))) == 2
    with pytest.raises(EbmendError, match="cannot be read"):
        read(write(tmp_path / "a.tar", first + second[:8] + b"?" + second[9:]))
