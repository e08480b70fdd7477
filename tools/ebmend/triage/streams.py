"""Files as streams of chunks, whether they are compressed or not, and logs as clean text."""

import codecs
import contextlib
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from ebmend.errors import EbmendError

STDIN = Path("-")
CHUNK = 1 << 18
_LONGEST_LINE = 4 << 20
_ANSI = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\([A-Z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_SAMPLE = 6000
_WIDE = {
    "utf-16": re.compile(rb"\xff\xfe|\xfe\xff"),
    "utf-16-le": re.compile(rb"(?:[\t-~]\x00){8}"),
    "utf-16-be": re.compile(rb"(?:\x00[\t-~]){8}"),
}


class Unreadable(EbmendError):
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


def read_chunks(path: Path) -> Iterator[bytes]:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            reader = _decompressed(file, file.peek(6)[:6])  # type: ignore[union-attr]
            # `read` would throw away what it had of a compressed file that is cut off.
            pieces, size = [], 0
            try:
                while piece := reader.read1(CHUNK):  # type: ignore[attr-defined]
                    pieces.append(piece)
                    size += len(piece)
                    if size >= CHUNK:
                        yield b"".join(pieces)
                        pieces, size = [], 0
            except Exception:
                yield b"".join(pieces)
                raise
            if pieces:
                yield b"".join(pieces)
    except EOFError as error:
        raise Unreadable("it is cut off") from error
    except Exception as error:  # each decompressor has errors of its own
        raise Unreadable(getattr(error, "strerror", None) or str(error)) from error


def decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    """UTF-8, or UTF-16 as PowerShell writes it. Bytes that are neither are taken as Latin-1."""
    first = next(chunks, b"")
    wide = next((name for name, start in _WIDE.items() if start.match(first)), None)
    decoder = codecs.getincrementaldecoder(wide or "utf-8-sig")("replace" if wide else "ebmend.latin")
    return (decoder.decode(chunk) for chunk in itertools.chain([first], chunks))


def _as_latin(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("ebmend.latin", _as_latin)


def clean_blocks(texts: Iterator[str], prefixes: Sequence[re.Pattern[str]]) -> Iterator[str]:
    """Blocks of whole lines, each line after a newline, without colours, time stamps and carriage returns."""
    rest, ends_with_cr = "\n", None
    try:
        for text in texts:
            if ends_with_cr is None:
                ends_with_cr = "\n" not in text and "\r" in text
            if ends_with_cr:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            block, newline, last = (rest + text).rpartition("\n")
            rest = (newline + last)[:_LONGEST_LINE]
            if block:
                yield _cleaned(block, prefixes)
    except Unreadable:
        yield _cleaned(rest, prefixes)
        raise
    if rest != "\n":
        yield _cleaned(rest, prefixes)


def _cleaned(block: str, prefixes: Sequence[re.Pattern[str]]) -> str:
    if "\x1b" in block:
        block = _ANSI.sub("", block)
    if "\r" in block:
        block = block.replace("\r\n", "\n").rstrip("\r")
    if 2 * block.count(" \n", 0, _SAMPLE) > block.count("\n", 0, _SAMPLE):  # padded, as when copied from a terminal
        block = "\n".join(line.rstrip(" ") for line in block.split("\n"))
    for prefix in prefixes:
        if prefix.search(block, 0, _SAMPLE) or prefix.search(block, max(len(block) - _SAMPLE, 0)):
            block = prefix.sub("\n", block)
    return block
