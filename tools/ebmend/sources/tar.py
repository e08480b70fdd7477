"""A tar stream, read once.

`tarfile` spends longer on the headers of PyTorch's sources than inflating them takes, so this reads them itself.
"""

import functools
import struct
from collections.abc import Iterator

from isal.isal_zlib import adler32

from ebmend.sources import member
from ebmend.sources.member import DamagedArchiveError, Member, MemberFilter, UnsupportedArchiveError

_BLOCK = 512
_MOST_METADATA = 1 << 20
_METADATA_COST = 8  # it is read in Python, so it counts for more than its size
# tar takes a type that it does not know for a file.
_KINDS = {b"1": "hardlink", b"2": "link", b"5": "folder", b"D": "folder", b"S": "sparse"}
_KINDS |= dict.fromkeys([b"3", b"4", b"6", b"M"], "other")
_KINDS |= dict.fromkeys([b"x", b"X", b"g", b"L", b"K", b"V"], "metadata")
_WITHOUT_DATA = b"123456"
_END = bytes(_BLOCK)
_FIELDS = struct.Struct("100s8s16x11sB12x8sc188xB").unpack_from
"""Name, mode, size, the byte after the size, checksum, type, and the first byte of the name's prefix."""


class _Stream:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.chunk = b""
        self.at = 0

    def read(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        end = self.at + size
        if end <= len(self.chunk):
            self.at = end
            return self.chunk[end - size : end]
        parts = [self.chunk[self.at :]]
        self.at = end
        while self.at > len(self.chunk):
            self.at -= len(self.chunk)
            self.chunk = next(self.chunks, b"")
            if not self.chunk:
                self.at = 0
            parts.append(self.chunk[: self.at])
        return b"".join(parts)

    def skip(self, size: int) -> None:
        self.at += size
        while self.at > len(self.chunk):
            self.at -= len(self.chunk)
            self.chunk = next(self.chunks, b"")
            if not self.chunk:
                raise DamagedArchiveError("it ends in the middle of a file")

    def content(self, size: int) -> bytes:
        at, end = self.at, self.at + size + -size % _BLOCK
        if end <= len(self.chunk):
            self.at = end
            return self.chunk[at : at + size]
        data = self.read(size)
        if len(data) < size:
            raise DamagedArchiveError("it ends in the middle of a file")
        self.skip(-size % _BLOCK)
        return data


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # too large for octal digits
        return int.from_bytes(field[1:])
    digits = field.removeprefix(b"\0").partition(b"\0")[0].strip()
    if digits.strip(b"01234567"):
        raise DamagedArchiveError("a header is not valid")
    return int(digits or b"0", 8)


@functools.lru_cache(256)
def _mode(field: bytes) -> int:
    return _number(field) & 0o777


def is_header(block: bytes) -> bool:
    """Whether the block has a tar header's checksum: the sum of its other bytes, which old tars take as signed."""
    if len(block) < _BLOCK:
        return False
    others = block[:148] + b" " * 8 + block[156:]
    try:
        return _number(block[148:156]) in (sum(others), sum(others) - 256 * sum(byte > 127 for byte in others))
    except DamagedArchiveError:
        return False


def starts_tar(data: bytes) -> bool:
    """Whether these first bytes are those of a tar archive, which may be empty."""
    return is_header(data[:_BLOCK]) or data.startswith(_END * 2)


def _pax_records(data: bytes) -> dict[bytes, bytes]:
    records, at = {}, 0
    while at < len(data) and data[at]:
        length = data[at : at + 12].partition(b" ")[0]
        if not length.isdigit() or int(length) <= len(length) or not data.startswith(b"\n", at + int(length) - 1):
            raise DamagedArchiveError("an extended header is not valid")
        key, _, value = data[at + len(length) + 1 : at + int(length) - 1].partition(b"=")
        records[key] = value
        at += int(length)
    return records


@functools.lru_cache(16384)
def _sum_of_header(checksum: bytes) -> int:
    """What all bytes of a header add up to, if it has this checksum. It is -1 for an unusual one."""
    digits = checksum[:6]
    return int(digits, 8) - 256 + sum(checksum) if not digits.strip(b"01234567") else -1


def members(chunks: Iterator[bytes], wanted: MemberFilter) -> Iterator[Member]:
    """Each member of a tar stream, with its content if it is wanted.

    This loop is what a first `check` waits for, so it makes few calls for a usual header.
    """
    stream = _Stream(chunks)
    extended: dict[bytes, bytes] = {}
    room, total, most = member.MOST_MEMBERS, 0, member.MOST_UNPACKED
    while True:
        at = stream.at
        if len(block := stream.chunk[at : at + _BLOCK]) == _BLOCK:
            stream.at = at + _BLOCK
        elif 0 < len(block := stream.read(_BLOCK)) < _BLOCK:
            raise DamagedArchiveError("it ends in the middle of a header")
        if not block or block == _END:
            return
        name, mode, digits, after_digits, checksum, flag, has_prefix = _FIELDS(block)
        # Adler-32 ends with the sum of the bytes.
        if (
            adler32(block, 0) & 0xFFFF == _sum_of_header(checksum)
            and after_digits <= 32
            and not digits.strip(b"01234567")
        ):
            size = int(digits, 8)
        elif is_header(block):
            size = _number(block[124:136])
        else:
            raise DamagedArchiveError("a header is not valid")
        kind, target = _KINDS.get(flag, "file"), b""
        if kind == "metadata":
            if (total := total + _METADATA_COST * (size + _BLOCK)) > most:
                raise member.too_large()
            extended = _with_metadata(extended, flag, size, stream)
            continue
        name = name.partition(b"\0")[0]
        if has_prefix and block[257:263] == b"ustar\0":
            name = block[345:500].partition(b"\0")[0] + b"/" + name
        if kind != "file" and flag in b"12":
            target = extended.get(b"linkpath", block[157:257]).partition(b"\0")[0]
        if extended:
            name = extended.get(b"GNU.sparse.name", extended.get(b"path", name)).partition(b"\0")[0]
            size = int(extended[b"size"][:20]) if extended.get(b"size", b"").isdigit() else size
            kind = "sparse" if b"GNU.sparse.size" in extended or b"GNU.sparse.major" in extended else kind
            extended = {}
        if kind != "file":
            size = 0 if flag in _WITHOUT_DATA else size
            is_mapped_further = flag == b"S" and block[482]  # the map of an old sparse file
            while is_mapped_further:
                is_mapped_further = stream.content(_BLOCK)[504]
        elif name[-1:] == b"/":
            kind = "folder"
        room, total = room - 1, total + size
        if room < 0 or total > most:
            raise member.too_many() if room < 0 else member.too_large()
        if kind == "file" and wanted(name, size):
            yield name, kind, _mode(mode), b"", stream.content(size)
            continue
        stream.at += size + -size % _BLOCK
        if stream.at > len(stream.chunk):
            stream.skip(0)
        yield name, kind, _mode(mode), target, None


def _with_metadata(extended: dict[bytes, bytes], flag: bytes, size: int, stream: _Stream) -> dict[bytes, bytes]:
    """Take in a header that is no member, but may tell of the next. What pax says outranks GNU's long names."""
    if size > _MOST_METADATA:
        raise UnsupportedArchiveError("a header is larger than the limit of 1 MiB")
    data = stream.content(size)
    if flag in (b"L", b"K"):
        extended.setdefault(b"path" if flag == b"L" else b"linkpath", data)
    elif flag in (b"x", b"X"):
        return {key: extended[key] for key in (b"path", b"linkpath") if key in extended} | _pax_records(data)
    return {} if flag == b"V" else extended  # a long name before a volume's label is the label's
