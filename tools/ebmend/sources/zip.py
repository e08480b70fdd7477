"""A zip archive, with its directory read one entry at a time.

`zipfile` holds the whole directory in memory, at about 600 bytes a member. It still does the unpacking here.
"""

import io
import lzma
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from ebmend.sources.tar import Damaged, Member, Wanted

_END = struct.Struct("<4s8xLL2x")
_LOCATOR_64 = struct.Struct("<4s4xQ4x")
_END_64 = struct.Struct("<4s36xQQ")
_ENTRY = struct.Struct("<4sxB2xHH4xLLLHHH4xLL")
_LOCAL = struct.Struct("<4s22xHH")
_LONGEST_COMMENT = 0xFFFF
_IN_EXTRA = 0xFFFFFFFF
_DOS, _ENCRYPTED = 0, 1


def _directory(file: BinaryIO) -> tuple[int, int]:
    """Where the directory starts and ends."""
    tail_start = file.seek(max(0, file.seek(0, io.SEEK_END) - _END.size - _LONGEST_COMMENT - _LOCATOR_64.size))
    tail = file.read()
    if (at := tail.rfind(b"PK\5\6")) < 0:
        raise Damaged("it is cut off")
    _, size, start = _END.unpack_from(tail, at)
    if at >= _LOCATOR_64.size and tail.startswith(b"PK\6\7", at - _LOCATOR_64.size):
        file.seek(_LOCATOR_64.unpack_from(tail, at - _LOCATOR_64.size)[1])
        _, size, start = _END_64.unpack(file.read(_END_64.size))
    if start + size > tail_start + at:
        raise Damaged("its directory is not valid")
    return start, start + size


def _widened(numbers: list[int], extra: bytes) -> list[int]:
    """Numbers that do not fit in 32 bits are in the extra field with the tag 1."""
    while extra:
        tag, length = struct.unpack_from("<HH", extra)
        if tag == 1:
            wide = struct.iter_unpack("<Q", extra[4 : 4 + length - length % 8])
            return [next(wide, (number,))[0] if number == _IN_EXTRA else number for number in numbers]
        extra = extra[4 + length :]
    return numbers


def _content(file: BinaryIO, info: zipfile.ZipInfo, most: int) -> bytes:
    if info.flag_bits & _ENCRYPTED:
        raise Damaged("it is encrypted")
    file.seek(info.header_offset)
    magic, name_length, extra_length = _LOCAL.unpack(file.read(_LOCAL.size))
    if magic != b"PK\3\4":
        raise Damaged("a header is not valid")
    file.seek(name_length + extra_length, io.SEEK_CUR)
    with zipfile.ZipExtFile(file, "r", info) as member:
        return member.read(most)


def _members(file: BinaryIO, wanted: Wanted) -> Iterator[Member]:
    at, end = _directory(file)
    while at < end:
        file.seek(at)
        magic, system, flags, method, crc, packed, size, *lengths, attributes, offset = _ENTRY.unpack(
            file.read(_ENTRY.size)
        )
        if magic != b"PK\1\2":
            raise Damaged("its directory is not valid")
        path, extra, mode = file.read(lengths[0]).partition(b"\0")[0], file.read(lengths[1]), attributes >> 16
        at += _ENTRY.size + sum(lengths)
        if system == _DOS:
            path = path.replace(b"\\", b"/")
        if _IN_EXTRA in (size, packed, offset):
            size, packed, offset = _widened([size, packed, offset], extra)
        if path.endswith(b"/"):
            yield path, "folder", 0o755, b"", None
        elif stat.S_ISLNK(mode) or wanted(path, size):
            info = zipfile.ZipInfo(path.decode(errors="replace"))
            info.flag_bits, info.compress_type, info.CRC = flags, method, crc
            info.file_size, info.compress_size, info.header_offset = size, packed, offset
            if stat.S_ISLNK(mode):
                yield path, "link", 0o777, _content(file, info, 4096).partition(b"\0")[0], None
            else:
                yield path, "file", mode & 0o777 or 0o644, b"", _content(file, info, size + 1)
        else:
            yield path, "file", mode & 0o777 or 0o644, b"", None


def members(file: BinaryIO, wanted: Wanted) -> Iterator[Member]:
    try:
        yield from _members(file, wanted)
    except (struct.error, EOFError) as error:
        raise Damaged("it is cut off") from error
    # A wrong offset makes a seek fail, and bz2 reports bad data as an OSError too.
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError, OSError, ValueError) as error:
        raise Damaged(str(error)) from error
