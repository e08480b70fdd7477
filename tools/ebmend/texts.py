"""Text from bytes, as people save it and programs print it."""

import codecs
import os
import re
from collections.abc import Callable
from pathlib import Path

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\([A-Z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"  # slow to compile
_WIDEST_LINE = 400


def decode(data: bytes) -> tuple[str, str, bytes]:
    """The text, its encoding, and the byte order mark that came before it. What does not decode is Latin-1."""
    mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
    try:
        return data[len(mark) :].decode(encoding), encoding, mark
    except UnicodeDecodeError:
        return data[len(mark) :].decode("latin-1"), "latin-1", mark


def without_colours(text: str) -> str:
    """Remove a terminal's escape sequences: colours, links and titles."""
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def tail(path: Path, size: int) -> tuple[str, bool]:
    """The last bytes of a file that may be growing, and whether they are all of it."""
    with open(path, "rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
        return file.read(size).decode("utf-8", "replace"), not start


def last_lines(path: Path, count: int, mask: Callable[[str], str] = str) -> str:
    """The end of a log as a terminal would show it. Long lines are cut after masking, which needs whole secrets."""
    text, is_whole = tail(path, 256 * 1024)
    text = without_colours(text)
    if not is_whole and "\n" in text.rstrip():
        text = text.partition("\n")[2]
    lines = [line.rstrip().rpartition("\r")[2] for line in mask(text).rstrip().split("\n")[-count:]]
    return "\n".join(line if len(line) <= _WIDEST_LINE else line[:_WIDEST_LINE] + " ..." for line in lines)


def printable(text: str) -> str:
    """Replace what could steer a terminal or turn the text around, and bytes that were not UTF-8."""
    return re.sub(_UNPRINTABLE, "?", text)
