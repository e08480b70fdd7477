"""Find the functions and classes of a Python file by its indentation, which is ten times as fast as parsing it."""

import re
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


class _Block(NamedTuple):
    """A statement that has indented lines below it, or may have."""

    indent: int
    scope: int | None
    """Its number, if it is a scope."""
    prefix: str | None
    """What the names that are defined in it start with. None inside a function."""


def find_scopes(data: bytes) -> FileScopes | None:
    """None if its quotes, brackets or indentation cannot be Python's."""
    try:
        return _scan(_bare_lines(data))
    except _NotPython:
        return None


def _bare_lines(data: bytes) -> list[bytes]:
    """The lines without comments. A string has become `0`, or a pair of brackets if it spans lines, as has a `\\`."""
    parts = _COMMENT_OR_STRING.split(data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
    last = parts[-2] if len(parts) > 1 and not parts[-1] else b""
    if b"\0" in data or (last.startswith((b'"', b"'")) and not last[1:].endswith(last[:1])):
        raise _NotPython
    parts[1::2] = [
        b"" if text[0] == _HASH else b"(" + b"\n" * text.count(b"\n") + b")" if _NEWLINE in text else b"0"
        for text in parts[1::2]
    ]
    return b"".join(parts).replace(b"\\\n", b"(\n)").translate(_BRACKETS, b"\f").expandtabs().split(b"\n")


def _scan(lines: list[bytes]) -> FileScopes:
    found, blocks = FileScopes([], []), [_Block(-1, None, "")]
    depth, last, decorated, opens_block = 0, 0, None, True
    levels: list[int] = []
    for index, line in enumerate(lines):
        if not (code := line.lstrip()):
            continue
        if not depth:
            indent = len(line) - len(code)
            if opens_block or indent != levels[-1]:
                _change_level(levels, indent, opens_block)
            while blocks[-1].indent >= indent:
                _close(blocks.pop(), last, found)
            if code.startswith(b"@"):
                decorated = index if decorated is None else decorated
            else:
                if code.startswith((b"def", b"class", b"async")) and (named := _DEFINITION.match(code)):
                    start = index if decorated is None else decorated
                    is_method = len(levels) == len(blocks) > 1 and blocks[-1].prefix  # in nothing but classes
                    if not indent or (is_method and blocks[-1].scope != len(found.scopes) - 1):
                        found.cuts.append(start)
                    blocks.append(_open(named, blocks[-1].prefix, indent, (start, index), found))
                decorated = None
        depth += code.count(b"(") - code.count(b")")
        if depth < 0:
            raise _NotPython
        last, opens_block = index, code.rstrip().endswith(b":")
    if depth or (opens_block and levels):
        raise _NotPython
    for block in blocks:
        _close(block, last, found)
    return found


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


def _open(named: re.Match[bytes], prefix: str | None, indent: int, lines: tuple[int, int], found: FileScopes) -> _Block:
    if prefix is None:
        return _Block(indent, None, None)
    name = prefix + named[2].decode(errors="replace")
    found.scopes.append(Scope(name, *lines, 0))
    return _Block(indent, len(found.scopes) - 1, f"{name}." if named[1] == b"class" else None)


def _close(block: _Block, last: int, found: FileScopes) -> None:
    if block.scope is not None:
        found.scopes[block.scope] = found.scopes[block.scope]._replace(end=last + 1)
