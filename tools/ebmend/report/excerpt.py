"""The part of a log that a reader needs first."""

import os
import re
from collections.abc import Callable
from pathlib import Path

_LINES = 40
_WIDEST = 400
_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def excerpt_of(path: Path) -> str:
    return last_lines(path, _LINES)


def last_lines(path: Path, count: int, mask: Callable[[str], str] = str) -> str:
    """The end of a log. It is masked before its lines are cut, as half of a secret would not be known."""
    with open(path, "rb") as file:
        start = max(file.seek(0, os.SEEK_END) - 256 * 1024, 0)
        file.seek(start)
        text = _ANSI.sub("", file.read().decode("utf-8", "replace"))
    if start and "\n" in text.rstrip():
        text = text.partition("\n")[2]
    lines = [line.rstrip().rpartition("\r")[2] for line in mask(text).rstrip().split("\n")[-count:]]
    return "\n".join(line if len(line) <= _WIDEST else line[:_WIDEST] + " ..." for line in lines)
