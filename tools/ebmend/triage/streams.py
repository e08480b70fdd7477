"""Files as streams of chunks, whether they are compressed or not, and logs as clean text."""

import codecs
import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.texts import without_colours

STDIN = Path("-")
CHUNK = 1 << 18
_LONGEST_LINE = 1 << 20
_LARGE = 20 << 20  # long enough for a progress bar
_WIDE = {
    "utf-16": re.compile(rb"\xff\xfe|\xfe\xff"),
    "utf-16-le": re.compile(rb"(?:[\t-~]\x00){8}"),
    "utf-16-be": re.compile(rb"(?:\x00[\t-~]){8}"),
}


class UnreadableError(EbmendError):
    """A file that cannot be read to its end. What came before still counts."""


def _decompressed(file: IO[bytes], magic: bytes) -> IO[bytes]:
    if magic.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.open(file)  # type: ignore[return-value]
    if re.match(rb"BZh\d1A", magic):
        import bz2

        return bz2.open(file)
    if magic == b"\xfd7zXZ\0":
        import lzma

        return lzma.open(file)
    return file


def read_chunks(path: Path, progress: Progress = SILENT) -> Iterator[bytes]:
    """Yield the bytes of a file or of standard input, decompressed."""
    if path == STDIN and sys.stdin is None:
        raise UnreadableError("standard input is closed")
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            reader = _decompressed(file, file.peek(6)[:6])  # type: ignore[union-attr]
            # `read` would throw away what it had of a compressed file that is cut off.
            pieces, size = [], 0
            total = os.fstat(file.fileno()).st_size if path != STDIN and file.seekable() else 0
            progress.status(f"reading {path}")
            try:
                while piece := reader.read1(CHUNK):  # type: ignore[attr-defined]
                    pieces.append(piece)
                    size += len(piece)
                    if size >= CHUNK:
                        if total > _LARGE:
                            progress.status(f"reading {path}", file.tell(), total)
                        yield b"".join(pieces)
                        pieces, size = [], 0
            except Exception:
                yield b"".join(pieces)
                raise
            if pieces:
                yield b"".join(pieces)
    except EOFError as error:
        raise UnreadableError("it is cut off") from error
    except Exception as error:  # each decompressor has errors of its own
        raise UnreadableError(getattr(error, "strerror", None) or str(error)) from error


def require_text(first: bytes) -> None:
    """Refuse a file by its first chunk. The texts in a program or an archive would pass for a log's."""
    if first.startswith(b"PK\3\4") or first.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise UnreadableError("it is an archive", "Unpack it, and name the folder.")
    if first.startswith(b"\x28\xb5\x2f\xfd"):
        raise UnreadableError("it is compressed with zstd", "Pipe it through `zstdcat` to `ebmend triage -`.")
    if b"\0" in first[:16] and re.search(rb"[\1-\6]", first[:16]) and not _wide_encoding(first):
        raise UnreadableError("it is not text", "Name a log or a JUnit file.")


def _wide_encoding(first: bytes) -> str | None:
    return next((name for name, start in _WIDE.items() if start.match(first)), None)


def decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    """UTF-8, or UTF-16 as PowerShell writes it. Bytes that are neither are taken as Latin-1."""
    first = next(chunks, b"")
    wide = _wide_encoding(first)
    decoder = codecs.getincrementaldecoder(wide or "utf-8-sig")("replace" if wide else "ebmend.latin")
    return (decoder.decode(chunk) for chunk in itertools.chain([first], chunks))


def _as_latin(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("ebmend.latin", _as_latin)


class CleanText:
    """Blocks of whole lines, each line after a newline, without colours, zero bytes and carriage returns at its end."""

    def __init__(self, texts: Iterator[str]) -> None:
        self._texts = texts
        self.ends_in_mid_line = False

    def __iter__(self) -> Iterator[str]:
        rest, ends_with_cr = "\n", None
        try:
            for text in self._texts:
                if ends_with_cr is None:
                    ends_with_cr = "\n" not in text and "\r" in text
                if ends_with_cr:
                    text = text.replace("\r\n", "\n").replace("\r", "\n")
                if "\0" in text:  # a hole, as a crash leaves on a network file system
                    text = text.replace("\0", "")
                end = text.rfind("\n")
                if end >= 0:
                    yield _cleaned(rest + text[:end])
                    rest = text[end:]
                elif len(rest) < _LONGEST_LINE:
                    rest += text
        except UnreadableError:
            yield _cleaned(rest)
            raise
        if rest != "\n":
            self.ends_in_mid_line = True
            yield _cleaned(rest)


def _cleaned(block: str) -> str:
    block = without_colours(block).replace("\xa0", " ")  # a log that was copied from a web page
    if "\r" in block:
        block = "\n".join([line.rstrip("\r") for line in block.split("\n")])
    return block
