"""The part of a log that a reader needs first."""

from collections.abc import Callable
from pathlib import Path

from ebmend import texts

_LINES = 40
_WIDEST = 400


def excerpt_of(path: Path) -> str:
    return last_lines(path, _LINES)


def last_lines(path: Path, count: int, mask: Callable[[str], str] = str) -> str:
    """The end of a log. It is masked before its lines are cut, as half of a secret would not be known."""
    text, is_whole = texts.tail(path, 256 * 1024)
    text = texts.without_colours(text)
    if not is_whole and "\n" in text.rstrip():
        text = text.partition("\n")[2]
    lines = [line.rstrip().rpartition("\r")[2] for line in mask(text).rstrip().split("\n")[-count:]]
    return "\n".join(line if len(line) <= _WIDEST else line[:_WIDEST] + " ..." for line in lines)
