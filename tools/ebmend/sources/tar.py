"""A tar stream, read once.

`tarfile` spends longer on the headers of PyTorch's sources than inflating them takes, so this reads them itself.
"""

import functools
import struct
import zlib
from collections.abc import Callable, Iterator

MOST_UNPACKED = 256 << 30
_BLOCK = 512
_MOST_METADATA = 1 << 20
_HEADER = struct.Struct("100s8s16x12s12x8sc100s8s80x155s12x")
_KINDS = {b"0": "file", b"\0": "file", b"7": "file", b"1": "hardlink", b"2": "link", b"5": "folder", b"D": "folder"}
_WITHOUT_DATA = (b"1", b"2", b"3", b"4", b"5", b"6")
_END = bytes(_BLOCK)


class Damaged(Exception):
    """An archive that cannot be read to its end."""


Member = tuple[bytes, str, int, bytes, bytes | None]
"""Path, kind, mode, a link's target, and the content if it was asked for."""

Wanted = Callable[[bytes, int], bool]
"""Whether to keep the content of the file with this path and size."""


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
                raise Damaged("it ends in the middle of a file")

    def content(self, size: int) -> bytes:
        data = self.read(size)
        if len(data) < size:
            raise Damaged("it ends in the middle of a file")
        self.skip(-size % _BLOCK)
        return data


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # too large for octal digits
        return int.from_bytes(field[1:])
    try:
        return abs(int(field.partition(b"\0")[0].strip() or b"0", 8))
    except ValueError:
        raise Damaged("a header is not valid") from None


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
    except Damaged:
        return False


def starts_tar(data: bytes) -> bool:
    return is_header(data[:_BLOCK]) or data.startswith(_END * 2)


def _pax_records(data: bytes) -> dict[bytes, bytes]:
    records, at = {}, 0
    while at < len(data) and data[at]:
        length = data[at : at + 12].partition(b" ")[0]
        if not length.isdigit() or int(length) <= len(length):
            raise Damaged("an extended header is not valid")
        key, _, value = data[at + len(length) + 1 : at + int(length) - 1].partition(b"=")
        records[key] = value
        at += int(length)
    return records


def members(chunks: Iterator[bytes], wanted: Wanted) -> Iterator[Member]:
    stream = _Stream(chunks)
    extended: dict[bytes, bytes] = {}
    total, unpack, adler32 = 0, _HEADER.unpack, zlib.adler32
    while (block := stream.read(_BLOCK)) and block != _END:
        try:
            name, mode, size_field, stated, flag, target, magic, prefix = unpack(block)
            # The usual header, checked without a call into Python: this loop is what a first `check` waits for.
            # Adler-32 ends with the sum of the bytes.
            size = int(size_field[:11], 8)
            usual = (
                size >= 0
                and size_field[11] <= 32
                and (adler32(block, 0) - adler32(stated, 0) + 256) & 0xFFFF == int(stated[:6], 8)
            )
        except struct.error:
            raise Damaged("it ends in the middle of a header") from None
        except ValueError:
            usual = False
        if not usual:
            if not is_header(block):
                raise Damaged("a header is not valid")
            size = _number(size_field)
        if flag in b"xXgLK":
            if size > _MOST_METADATA:
                raise Damaged("a header is larger than the limit of 1 MiB")
            data = stream.content(size)
            if flag in b"xX":
                extended = _pax_records(data)
            elif flag != b"g":
                extended[b"path" if flag == b"L" else b"linkpath"] = data
            continue
        name, kind = name.partition(b"\0")[0], _KINDS.get(flag, "other")
        if prefix[0] and magic == b"ustar\x0000":
            name = prefix.partition(b"\0")[0] + b"/" + name
        if extended:
            name = extended.get(b"GNU.sparse.name", extended.get(b"path", name)).partition(b"\0")[0]
            target = extended.get(b"linkpath", target)
            size = int(extended[b"size"][:20]) if extended.get(b"size", b"").isdigit() else size
            kind = "other" if any(key.startswith(b"GNU.sparse") for key in extended) else kind
            extended = {}
        if flag == b"S" and block[482]:  # the map of an old sparse file goes on in further blocks
            while stream.content(_BLOCK)[504]:
                pass
        if flag in _WITHOUT_DATA:
            size = 0
        total += size
        if total > MOST_UNPACKED:
            raise Damaged(f"it unpacks to more than the limit of {MOST_UNPACKED >> 30} GiB")
        content = None
        if kind == "file" and name[-1:] == b"/":
            kind = "folder"
        if kind == "file" and wanted(name, size):
            content = stream.content(size)
        else:
            stream.skip(size + -size % _BLOCK)
        yield name, kind, _mode(mode), target.partition(b"\0")[0], content
