"""Find the functions and classes of a Python file by its indentation, which is ten times as fast as parsing it."""

import itertools
import re
from functools import lru_cache
from typing import NamedTuple

# It starts with a plain set of characters, for which the search is twice as fast. A string that is not closed matches
# to the end of its line or the file, so no text is searched twice.
_COMMENT_OR_STRING = re.compile(
    rb"""(["'#](?:(?<=#)[^\n]*"""
    rb'|(?<=")""(?>(?:[^"\\]++|\\.|"(?!""))*)(?:""")?'
    rb"|(?<=')''(?>(?:[^'\\]++|\\.|'(?!''))*)(?:'{3})?"
    rb'|(?<=")(?>(?:[^"\\\n]++|\\.)*)"?'
    rb"|(?>(?:[^'\\\n]++|\\.)*)'?))",
    re.S,
)
_DEFINITION = re.compile(rb"(?:async\s++)?(def|class)[\s()]++([\w\x80-\xff]+)")
_CODE, _END_OF_LINE = re.compile(rb"\S"), re.compile(rb"\n")
_BRACKETS = bytes.maketrans(b"[{]}", b"(())")
_HASH, _NEWLINE = b"#\n"
_DEEPEST = 100  # as for Python itself


class Scope(NamedTuple):
    """A Python function or class, and its lines."""

    name: str
    """Dotted, from the outermost class."""
    start: int
    """The index of its first line, decorators included."""
    head: int
    """That of its `def` or `class` line."""
    end: int

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]


class FileScopes(NamedTuple):
    """What the indentation of a file shows."""

    scopes: list[Scope]
    """Outer ones come first. What is defined inside a function does not count."""
    cuts: list[int]
    """The lines at which a definition starts that parses alone, or alone in a class, with all up to the next."""


class _NotPython(Exception):
    pass


class _OpenClass(NamedTuple):
    indent: int
    scope: int
    """Its number."""


def find_scopes(data: bytes) -> FileScopes | None:
    """None if its quotes, brackets or indentation cannot be Python's."""
    try:
        return _scan(_bare(data))
    except _NotPython:
        return None


def _bare(data: bytes) -> bytes:
    """The text without comments. A string has become `0`, or a pair of brackets if it spans lines, as has a `\\`."""
    # Looking for one byte takes a fraction of the time of a replacement that finds nothing.
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    parts = _COMMENT_OR_STRING.split(data.removeprefix(b"\xef\xbb\xbf"))
    last = parts[-2] if len(parts) > 1 and not parts[-1] else b""
    if b"\0" in data or (last.startswith((b'"', b"'")) and not last[1:].endswith(last[:1])):
        raise _NotPython
    parts[1::2] = [
        b"" if text[0] == _HASH else b"(" + b"\n" * text.count(b"\n") + b")" if _NEWLINE in text else b"0"
        for text in parts[1::2]
    ]
    text = b"".join(parts).translate(_BRACKETS, b"\f")
    text = text.replace(b"\\\n", b"(\n)") if b"\\" in text else text
    return text.expandtabs() if b"\t" in text else text


def _scan(text: bytes) -> FileScopes:
    """A function is taken whole, like one statement, so the indentation within it is not checked."""
    found, classes, levels = FileScopes([], []), list[_OpenClass](), list[int]()
    at, last, decorated, opens_block = 0, 0, None, True
    while word := _CODE.search(text, at):
        index, indent = (
            last + text.count(b"\n", at, word.start()),
            word.start() - text.rfind(b"\n", 0, word.start()) - 1,
        )
        if opens_block or indent != levels[-1]:
            _change_level(levels, indent, opens_block)
        while classes and classes[-1].indent >= indent:
            _close(classes.pop(), last, found)
        named = _DEFINITION.match(text, word.start())
        end = _end_of(text, word.start(), _end_of_block(indent) if named and named[1] == b"def" else _END_OF_LINE)
        code = text[word.start() : end].rstrip()
        at, last, opens_block = word.start() + len(code), index + code.count(b"\n"), code.endswith(b":")
        if named:
            start, outer = index if decorated is None else decorated, classes[-1].scope if classes else None
            is_method = len(levels) == len(classes) + 1  # in nothing but classes
            if not indent or (is_method and outer != len(found.scopes) - 1):
                found.cuts.append(start)
            name = ("" if outer is None else f"{found.scopes[outer].name}.") + named[2].decode(errors="replace")
            if named[1] == b"class":
                classes.append(_OpenClass(indent, len(found.scopes)))
            found.scopes.append(Scope(name, start, index, last + 1))
        decorated = (index if decorated is None else decorated) if code.startswith(b"@") else None
    if opens_block and levels:
        raise _NotPython
    for open_class in classes:
        _close(open_class, last, found)
    return found


@lru_cache(_DEEPEST)
def _end_of_block(indent: int) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?= {0,%d}\S)" % indent)


def _end_of(text: bytes, at: int, ending: re.Pattern[bytes]) -> int:
    """The first match of `ending` that is outside all brackets, or else the end of the text."""
    depth = 0
    for end in itertools.chain((found.start() for found in ending.finditer(text, at)), [len(text)]):
        depth, at = depth + text.count(b"(", at, end) - text.count(b")", at, end), end
        if not depth:
            return end
        if depth < 0:
            break
    raise _NotPython


def _change_level(levels: list[int], indent: int, opens_block: bool) -> None:
    """Follow the indentation as Python does: it grows after a colon, and goes back only to a level that is open."""
    if opens_block:
        if not (levels[-1] < indent if levels else indent == 0) or len(levels) > _DEEPEST:
            raise _NotPython
        levels.append(indent)
    elif indent in levels:
        del levels[levels.index(indent) + 1 :]
    else:
        raise _NotPython


def _close(open_class: _OpenClass, last: int, found: FileScopes) -> None:
    found.scopes[open_class.scope] = found.scopes[open_class.scope]._replace(end=last + 1)
