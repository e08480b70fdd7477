"""Decompress a file in a thread. Decompressors let go of the interpreter, so other work goes on meanwhile."""

import contextlib
import queue
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

from ebmend import fs
from ebmend.sources.digests import index_file
from ebmend.sources.tar import Damaged

_CHUNK = 1 << 20
_AHEAD = 8
_HEAD_START = 64
_started: dict[tuple[Path, str], "Inflater"] = {}


def _decompressed(file: BinaryIO) -> tuple[IO[bytes] | None, tuple[type[Exception], ...]]:
    """A reader of the file's content if it is compressed, and the errors that it raises."""
    magic = file.read(6)
    file.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        from isal import igzip, isal_zlib

        return igzip.open(file), (isal_zlib.error,)  # type: ignore[no-untyped-call, return-value]
    if magic.startswith(b"BZh"):
        import bz2

        return bz2.open(file), ()
    if magic == b"\xfd7zXZ\0":
        import lzma

        return lzma.open(file), (lzma.LZMAError,)
    return None, ()


class Inflater:
    """Starts at once, and keeps `ahead` chunks ready. It closes the file when it is closed."""

    def __init__(self, file: BinaryIO, ahead: int = _AHEAD) -> None:
        self._file = file
        reader, errors = _decompressed(file)
        self.is_compressed = reader is not None
        self._errors: tuple[type[Exception], ...] = (OSError, EOFError, *errors)
        self._ready: queue.Queue[bytes | BaseException] = queue.Queue(ahead)
        self._is_closed = False
        # The thread needs the interpreter for a moment between steps, and by default would wait 5 ms for it each time.
        self._interval = sys.getswitchinterval()
        sys.setswitchinterval(0.0001)
        self._thread = threading.Thread(target=self._read, args=(reader or file,), daemon=True)
        self._thread.start()

    def _read(self, reader: IO[bytes]) -> None:
        try:
            while not self._is_closed and (chunk := reader.read(_CHUNK)):
                self._ready.put(chunk)
            self._ready.put(b"")
        except BaseException as error:
            self._ready.put(error)

    def chunks(self) -> Iterator[bytes]:
        while chunk := self._ready.get():
            if isinstance(chunk, BaseException):
                if isinstance(chunk, self._errors):
                    raise Damaged("it is cut off" if isinstance(chunk, EOFError) else str(chunk)) from chunk
                raise chunk
            yield chunk

    def close(self) -> None:
        self._is_closed = True
        sys.setswitchinterval(self._interval)
        while self._thread.is_alive():
            with contextlib.suppress(queue.Empty):
                self._ready.get_nowait()
            self._thread.join(0.001)
        self._file.close()


def inflating(path: Path) -> Inflater:
    """The one that has a head start on this very file, or a new one."""
    return _started.pop((path, repr(fs.stamp(path))), None) or Inflater(open(path, "rb"))


@contextlib.contextmanager
def head_start(archive: Path | None, cache_dir: Path) -> Iterator[None]:
    """Start on an archive that is not in the cache, while the recipe and its patches are still being read.

    Inflating is what a first `check` waits for. The process must not fork within the block.
    """
    with contextlib.suppress(OSError):  # whoever reads the archive will say what is wrong with it
        if archive and archive.is_file() and archive.suffix != ".zip" and not index_file(archive, cache_dir).exists():
            _started[archive, repr(fs.stamp(archive))] = Inflater(open(archive, "rb"), _HEAD_START)  # noqa: SIM115
    try:
        yield
    finally:
        while _started:
            _started.popitem()[1].close()
