"""Shorten the paths in an excerpt, whose first hundred characters are often the same on every line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PATH = re.compile(r"(?:(?<![\w./-])|(?<=-[IL]))/[^\s\"':,()]+")
_PACKAGES = re.compile(r"/(?:site|dist)-packages/")
_STANDARD_LIBRARY = re.compile(r"/lib(?:64)?/python\d\.\d+/")
_SHORTEST_HEAD = 20


class ExcerptPiece(NamedTuple):
    """A stretch of an excerpt."""

    text: str
    is_folded: bool
    """Whether it is the start of a long path, which a view may leave out."""


def split_paths(text: str, build_path: str) -> Iterator[ExcerptPiece]:
    """Cut a text into pieces, which joined give the text again.

    Folded are the build folder, and in a Python traceback the folder of the library. Any other path stays whole, since
    it may tell which compiler or library was used.
    """
    done = 0
    for path in _PATH.finditer(text):
        is_frame = text.endswith('File "', 0, path.start())
        if (length := _head_length(path[0], build_path, is_frame=is_frame)) >= _SHORTEST_HEAD:
            yield ExcerptPiece(text[done : path.start()], is_folded=False)
            yield ExcerptPiece(path[0][:length], is_folded=True)
            done = path.start() + length
    yield ExcerptPiece(text[done:], is_folded=False)


def with_short_paths(text: str, build_path: str) -> str:
    """The text with dots in place of the start of each long path."""
    return "".join("..." if piece.is_folded else piece.text for piece in split_paths(text, build_path))


def _head_length(path: str, build_path: str, *, is_frame: bool) -> int:
    root = build_path.rstrip("/")
    if root and path.startswith(f"{root}/"):
        *folders, rest = path[len(root) + 1 :].split("/", 3)  # eb builds in NAME/VERSION/TOOLCHAIN
        return len(path) - len(rest) - 1 if len(folders) == 3 else len(root)
    library = _PACKAGES.search(path) or _STANDARD_LIBRARY.search(path)
    return library.start() if library and is_frame else 0
