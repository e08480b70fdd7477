"""A zip archive, with its directory read one entry at a time.

`zipfile` holds the whole directory in memory, at about 600 bytes a member. It also unpacks bzip2 and LZMA
with no bound on the result.
"""

import bz2
import contextlib
import io
import lzma
import stat
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ebmend.sources import member
from ebmend.sources.inflate import XZ_MEMORY, stream
from ebmend.sources.member import DamagedArchiveError, Member, MemberFilter, UnsupportedArchiveError

_END = struct.Struct("<4s8xLL2x")
_LOCATOR_64 = struct.Struct("<4s4xQ4x")
_END_64 = struct.Struct("<4s36xQQ")
_ENTRY = struct.Struct("<4sxB2xHH4xLLLHHH4xLL")
_LOCAL = struct.Struct("<4s22xHH")
_LONGEST_COMMENT = 0xFFFF
_LONGEST_LINK = 4096
_IN_EXTRA = 0xFFFFFFFF
_DOS, _ENCRYPTED = 0, 1
_WITH_MODES = (2, 3, 5, 16, 19, 30)  # the systems whose attributes unzip takes for a Unix mode
_STORED, _DEFLATED, _BZIP2, _LZMA = 0, 8, 12, 14
_CHUNK = 1 << 16


class _Entry(NamedTuple):
    path: bytes
    mode: int
    flags: int
    method: int
    crc: int
    size: int
    packed: int
    offset: int


def _directory(file: BinaryIO) -> tuple[int, int]:
    """Where the directory starts and ends."""
    tail_start = file.seek(max(0, file.seek(0, io.SEEK_END) - _END.size - _LONGEST_COMMENT - _LOCATOR_64.size))
    tail = file.read()
    if (at := tail.rfind(b"PK\5\6")) < 0:
        raise DamagedArchiveError("it is cut off")
    _, size, start = _END.unpack_from(tail, at)
    if at >= _LOCATOR_64.size and tail.startswith(b"PK\6\7", at - _LOCATOR_64.size):
        file.seek(_LOCATOR_64.unpack_from(tail, at - _LOCATOR_64.size)[1])
        _, size, start = _END_64.unpack(file.read(_END_64.size))
    if start + size > tail_start + at:
        raise DamagedArchiveError("its directory is not valid")
    return start, start + size


def _widened(numbers: list[int], extra: bytes) -> list[int]:
    """Numbers that do not fit in 32 bits are in the extra field with the tag 1."""
    at = 0
    while at < len(extra):
        tag, length = struct.unpack_from("<HH", extra, at)
        if tag == 1:
            wide = struct.iter_unpack("<Q", extra[at + 4 : at + 4 + length - length % 8])
            return [next(wide, (number,))[0] if number == _IN_EXTRA else number for number in numbers]
        at += 4 + length
    return numbers


def _entries(file: BinaryIO) -> Iterator[_Entry]:
    (at, end), total = _directory(file), 0
    for _ in range(member.MOST_MEMBERS + 1):
        if at >= end:
            return
        file.seek(at)
        magic, system, flags, method, crc, packed, size, *lengths, attributes, offset = _ENTRY.unpack(
            file.read(_ENTRY.size)
        )
        if magic != b"PK\1\2":
            raise DamagedArchiveError("its directory is not valid")
        path, extra = file.read(lengths[0]).partition(b"\0")[0], file.read(lengths[1])
        at += _ENTRY.size + sum(lengths)
        if system == _DOS and b"/" not in path:
            path = path.replace(b"\\", b"/")
        if _IN_EXTRA in (size, packed, offset):
            size, packed, offset = _widened([size, packed, offset], extra)
        if (total := total + max(size, packed)) > member.MOST_UNPACKED:  # members may share their data
            raise member.too_large()
        yield _Entry(path, attributes >> 16 if system in _WITH_MODES else 0, flags, method, crc, size, packed, offset)
    raise member.too_many()


def _unpacked(file: BinaryIO, entry: _Entry) -> Iterator[bytes]:
    left = entry.packed

    def more(size: int = _CHUNK) -> bytes:
        nonlocal left
        data = file.read(min(left, size))
        left -= len(data)
        return data

    if entry.method == _STORED:
        yield from iter(more, b"")
    elif entry.method == _DEFLATED:
        decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
        while not decompressor.eof and (packed := more(_CHUNK >> 2)):  # it grows a thousand times at most
            yield decompressor.decompress(packed)
    elif entry.method == _BZIP2:
        yield from stream(bz2.BZ2Decompressor(), b"", more)
    elif entry.method == _LZMA:
        properties = more(9)[4:]
        size = b"\xff" * 8 if entry.flags & 2 else entry.size.to_bytes(8, "little")  # the flag promises an end mark
        yield from stream(lzma.LZMADecompressor(lzma.FORMAT_ALONE, XZ_MEMORY), properties + size, more)
    else:
        raise UnsupportedArchiveError(f"it uses zip's compression method {entry.method}")


def _content(file: BinaryIO, entry: _Entry) -> Iterator[bytes]:
    if entry.flags & _ENCRYPTED:
        raise UnsupportedArchiveError("it is encrypted")
    file.seek(entry.offset)
    magic, name_length, extra_length = _LOCAL.unpack(file.read(_LOCAL.size))
    if magic != b"PK\3\4":
        raise DamagedArchiveError("a header is not valid")
    file.seek(name_length + extra_length, io.SEEK_CUR)
    size = crc = 0
    for chunk in _unpacked(file, entry):
        size, crc = size + len(chunk), zlib.crc32(chunk, crc)
        if size > entry.size:
            break
        yield chunk
    if (size, crc) != (entry.size, entry.crc):
        raise DamagedArchiveError(f"{entry.path.decode(errors='replace')} does not have its size or checksum")


@contextlib.contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (struct.error, EOFError) as error:
        raise DamagedArchiveError("it is cut off") from error
    # A wrong offset makes a seek fail, and bz2 reports bad data as an OSError too.
    except (zlib.error, lzma.LZMAError, OSError, ValueError, OverflowError) as error:
        raise DamagedArchiveError(str(error)) from error


def members(file: BinaryIO, wanted: MemberFilter) -> Iterator[Member]:
    """Each member of a zip archive, with its content if it is wanted."""
    with _as_damage():
        for entry in _entries(file):
            if entry.path.endswith(b"/"):
                yield entry.path, "folder", 0o755, b"", None
            elif stat.S_ISLNK(entry.mode) and 0 < entry.size <= _LONGEST_LINK:
                yield entry.path, "link", 0o777, b"".join(_content(file, entry)).partition(b"\0")[0], None
            else:
                data = b"".join(_content(file, entry)) if wanted(entry.path, entry.size) else None
                yield entry.path, "file", entry.mode & 0o777 or 0o644, b"", data


def contents(file: BinaryIO) -> Iterator[bytes]:
    """The content of all members, end to end."""
    with _as_damage():
        for entry in _entries(file):
            yield from _content(file, entry)
