"""Decompress a file in a thread. Decompressors let go of the interpreter, so other work goes on meanwhile."""

import contextlib
import functools
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from ebmend import fs
from ebmend.sources import member
from ebmend.sources.member import DamagedArchiveError, UnsupportedArchiveError

XZ_MEMORY = 272 * fs.MIB  # a dictionary of 256 MiB, and the rest of the decoder
_CHUNK = 1 << 20
_PACKED_CHUNK = 1 << 16
_AHEAD = 4
_MAGIC: dict[str, bytes | tuple[bytes, ...]] = {
    "gzip": b"\x1f\x8b",
    "bzip2": b"BZh",
    "xz": b"\xfd7zXZ\0",
    "zip": (b"PK\3\4", b"PK\5\6"),
    "compress": b"\x1f\x9d",
    "zstd": b"\x28\xb5\x2f\xfd",
    "7z": b"7z\xbc\xaf",
    "lzip": b"LZIP",
}


def packing_of(file: BinaryIO) -> str | None:
    """The program that packed a file, going by its first bytes."""
    start = file.read(512)
    file.seek(0)
    if start[257:262] == b"ustar":  # a tar starts with a name, which may look like anything
        return None
    return next((name for name, magic in _MAGIC.items() if start.startswith(magic)), None)


def _gunzipped(file: BinaryIO) -> Iterator[bytes]:
    from isal import igzip, isal_zlib

    fault: type[Exception] = isal_zlib.error  # type: ignore[assignment]
    try:
        yield from iter(functools.partial(igzip.open(file).read, _CHUNK), b"")  # type: ignore[no-untyped-call]
    except fault as error:
        raise DamagedArchiveError(str(error)) from error


def stream(decompressor: Any, packed: bytes, more: Callable[[], bytes]) -> Iterator[bytes]:
    """What a decompressor of `bz2` or `lzma` gives up to its stream's end, in chunks of a bounded size."""
    while not decompressor.eof:
        if decompressor.needs_input and not (packed := packed or more()):
            raise EOFError
        if chunk := decompressor.decompress(packed, _CHUNK):
            yield chunk
        packed = b""


def _streams(file: BinaryIO, packing: str) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` take a later stream that is damaged for the end, and set no limit on memory."""
    import bz2
    import lzma

    more = functools.partial(file.read, _PACKED_CHUNK)
    packed = more()
    while packed:
        if packing == "bzip2" and not b"BZh".startswith(packed[:3]):
            return  # bzip2 ignores what follows, and xz only zeros
        if packed := packed.lstrip(b"\0"):
            decompressor = (
                lzma.LZMADecompressor(lzma.FORMAT_XZ, XZ_MEMORY) if packing == "xz" else bz2.BZ2Decompressor()
            )
            try:
                yield from stream(decompressor, packed, more)
            except lzma.LZMAError as error:
                if "limit" in str(error):
                    raise UnsupportedArchiveError("its xz dictionary is larger than the limit of 256 MiB") from error
                raise DamagedArchiveError(str(error)) from error
            packed = decompressor.unused_data
        packed = packed or more()


class Inflater:
    """Starts at once, and keeps some chunks ready. It closes the file when it is closed."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.packing = packing_of(file)
        self.is_compressed = self.packing in ("gzip", "bzip2", "xz")
        self.position = 0
        """How much of the file the chunks so far came from."""
        self._ready: queue.Queue[tuple[bytes, int] | BaseException] = queue.Queue(_AHEAD)
        self._is_closed = False
        # The thread needs the interpreter for a moment between steps, and by default would wait 5 ms for it each time.
        self._interval = sys.getswitchinterval()
        sys.setswitchinterval(0.0001)
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _content(self) -> Iterator[bytes]:
        if self.packing == "gzip":
            return _gunzipped(self._file)
        if self.packing in ("bzip2", "xz"):
            return _streams(self._file, self.packing)
        return iter(functools.partial(self._file.read, _CHUNK), b"")

    def _read(self) -> None:
        total = 0
        try:
            for chunk in self._content():
                if self._is_closed:
                    return
                if (total := total + len(chunk)) > member.MOST_UNPACKED:
                    raise member.too_large()
                self._ready.put((chunk, self._file.tell()))
            self._ready.put((b"", 0))
        except BaseException as error:
            self._ready.put(error)

    def chunks(self) -> Iterator[bytes]:
        """The file's content, decompressed. Raises `DamagedArchiveError` where it cannot be read on."""
        while True:
            ready = self._ready.get()
            if isinstance(ready, OSError | EOFError):
                raise DamagedArchiveError("it is cut off" if isinstance(ready, EOFError) else str(ready)) from ready
            if isinstance(ready, BaseException):
                raise ready
            chunk, self.position = ready
            if not chunk:
                return
            yield chunk

    def close(self) -> None:
        """Stop the thread, and close the file."""
        self._is_closed = True
        sys.setswitchinterval(self._interval)
        while self._thread.is_alive():
            with contextlib.suppress(queue.Empty):
                self._ready.get_nowait()
            self._thread.join(0.001)
        self._file.close()
