"""The part of a log that a reader needs first."""

import os
import re
from pathlib import Path

_LINES = 40
_WIDEST = 400
_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def excerpt_of(path: Path) -> str:
    """The last lines of a log."""
    with open(path, "rb") as file:
        start = max(file.seek(0, os.SEEK_END) - 256 * 1024, 0)
        file.seek(start)
        text = _ANSI.sub("", file.read().decode("utf-8", "replace"))
    lines = [line.rstrip().rpartition("\r")[2] for line in text.rstrip().split("\n")[-_LINES:]]
    return "\n".join(line if len(line) <= _WIDEST else line[:_WIDEST] + " ..." for line in lines)
