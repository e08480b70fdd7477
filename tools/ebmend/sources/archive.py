"""The members of a tar or zip archive, or of one compressed file, whatever its name claims."""

import contextlib
import itertools
import os
import queue
import sys
import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, BinaryIO

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.sources import tar
from ebmend.sources.tar import Damaged, Member, Wanted

_CHUNK = 1 << 20
_AHEAD = 8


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


def _chunks(reader: IO[bytes], errors: tuple[type[Exception], ...]) -> Generator[bytes, None, None]:
    """Read ahead in a thread: decompressors let go of the interpreter, so the headers are parsed meanwhile."""
    ready: queue.Queue[bytes | BaseException] = queue.Queue(_AHEAD)
    stop = threading.Event()
    errors += (OSError, EOFError)

    def read() -> None:
        try:
            while not stop.is_set() and (chunk := reader.read(_CHUNK)):
                ready.put(chunk)
            ready.put(b"")
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=read, daemon=True)
    # The thread needs the interpreter for a moment between steps, and by default would wait 5 ms for it each time.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0001)
    thread.start()
    try:
        while chunk := ready.get():
            if isinstance(chunk, BaseException):
                raise chunk
            yield chunk
    except errors as error:
        raise Damaged("it is cut off" if isinstance(error, EOFError) else str(error)) from error
    finally:
        sys.setswitchinterval(interval)
        stop.set()
        while thread.is_alive():
            with contextlib.suppress(queue.Empty):
                ready.get_nowait()
            thread.join(0.001)


def members(path: Path, wanted: Wanted) -> Iterator[Member]:
    try:
        with open(path, "rb") as file:
            if file.read(4) in (b"PK\x03\x04", b"PK\x05\x06"):
                from ebmend.sources.zip import members as zip_members

                yield from zip_members(file, wanted)
                return
            file.seek(0)
            reader, errors = _decompressed(file)
            with contextlib.closing(_chunks(reader or file, errors)) as chunks:
                first = next(chunks, b"")
                if tar.starts_tar(first):
                    yield from tar.members(itertools.chain([first], chunks), wanted)
                    for _ in chunks:  # the compressor's own checksum is at the very end
                        pass
                elif reader and ".tar" not in path.name and path.suffix in (".gz", ".bz2", ".xz"):
                    yield (os.fsencode(path.stem), "file", 0o644, b"", _joined(itertools.chain([first], chunks), path))
                else:
                    page = " but a web page" if first.lstrip()[:1] == b"<" else ""
                    hint = "download it again, or unpack it and give the folder with --source"
                    raise EbmendError(f"{path} is not a tar (gz, bz2, xz) or zip archive{page}", hint)
    except Damaged as error:
        raise EbmendError(f"{path} cannot be read: {error}", "delete it and download it again") from error
    except OSError as error:
        raise EbmendError(f"cannot read {path}: {error.strerror}", "check the name and the permissions") from error


def _joined(chunks: Iterator[bytes], path: Path, limit: int = 64 * fs.MIB) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > limit:
            raise EbmendError(f"{path} unpacks to more than the limit of {limit // fs.MIB} MiB", "check what it holds")
    return bytes(data)


def read_unpacked(path: Path, limit: int, what: str) -> bytes:
    """The content of a file that may be compressed."""
    import io

    data = fs.read_bounded(path, limit, what)
    if path.suffix not in (".gz", ".bz2", ".xz"):
        return data
    reader, errors = _decompressed(io.BytesIO(data))
    if not reader:
        raise EbmendError(f"{path} is not compressed, although its name says so", f"drop {path.suffix} from the name")
    try:
        with contextlib.closing(_chunks(reader, errors)) as chunks:
            return _joined(chunks, path, limit)
    except Damaged as error:
        raise EbmendError(f"{path} cannot be read: {error}", "get a whole copy of it") from error
