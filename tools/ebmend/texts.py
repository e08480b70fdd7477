"""Text from bytes, as people save it and programs print it."""

import codecs
import os
import re
from pathlib import Path

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\([A-Z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def decode(data: bytes) -> tuple[str, str, bytes]:
    """The text, its encoding, and the byte order mark that came before it. What does not decode is Latin-1."""
    mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
    try:
        return data[len(mark) :].decode(encoding), encoding, mark
    except UnicodeDecodeError:
        return data[len(mark) :].decode("latin-1"), "latin-1", mark


def without_colours(text: str) -> str:
    """Also without a terminal's other escape sequences, such as links and titles."""
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def tail(path: Path, size: int) -> tuple[str, bool]:
    """The last bytes of a file that may be growing, and whether they are all of it."""
    with open(path, "rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
        return file.read(size).decode("utf-8", "replace"), not start
