"""One version of a file: its lines, and the functions and classes that they lie in."""

import ast
import codecs
import gc
import hashlib
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ebmend.patch.hunks import split_lines
from ebmend.patchgen.module import LARGEST, statements
from ebmend.port.tokens import line_key

C_LIKE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".cuh")
_LONGEST_HEADING = 500
_WORTH_CUTTING = 20_000  # bytes
_MOST_PIECES = 50_000
_CUT = re.compile(rb"\n\n(?=(?:    )?(?:@|def |class |async def ))")
_OTHER_ENCODING = re.compile(rb"(?:.*\n)?.*coding[:=](?! ?utf-8\b)")
_C_HEADING = re.compile(r"(?=[A-Za-z_])[^(;=]*?(?<![\w:~])([A-Za-z_][\w:~]*) ?\((\w+, \w+\) \{)?[^;]*$")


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


class FileVersion:
    """The text is decoded as Latin-1, which carries every byte through."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        self.lines = [line.decode("latin-1") for line in split_lines(data)]
        self.python = path.endswith((".py", ".pyi"))

    @cached_property
    def keys(self) -> list[str]:
        return [line_key(line) for line in self.lines]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.keys)

    @cached_property
    def _parsed(self) -> list[Scope] | None:
        return _parse(self.data) if self.python and len(self.data) <= LARGEST else None

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", "".join(self.lines)))

    @property
    def is_wide(self) -> bool:
        return self.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    @cached_property
    def has_crlf(self) -> bool:
        return b"\r\n" in self.data[:4096]

    @property
    def parses(self) -> bool:
        return self._parsed is not None

    @property
    def scopes(self) -> list[Scope]:
        """Outer ones come first. What is defined inside a function does not count."""
        return self._parsed or []

    @cached_property
    def _around(self) -> dict[int, tuple[Scope, ...]]:
        found: dict[int, tuple[Scope, ...]] = {}
        for scope in self.scopes:
            found |= dict.fromkeys(range(scope.start, scope.end), (scope, *found.get(scope.start, ())))
        return found

    def around(self, index: int) -> tuple[Scope, ...]:
        """The scopes that a line is in, the innermost first."""
        return self._around.get(index, ())

    @cached_property
    def named(self) -> dict[str, list[Scope]]:
        found: dict[str, list[Scope]] = {}
        for scope in self.scopes:
            found.setdefault(scope.name, []).append(scope)
        return found

    def scope_of(self, start: int, end: int) -> Scope | None:
        """The innermost one around these lines."""
        return next((scope for scope in self.around(start) if end <= scope.end), None)

    def heading(self, index: int) -> str:
        """The name of the function or class that a line is in, or nothing."""
        if self.python:
            scope = self.scope_of(index, index + 1)
            return scope.name if scope else ""
        return self._headings[index] if self.path.endswith(C_LIKE) else ""

    @cached_property
    def _headings(self) -> list[str]:
        headings = [""]
        for line in self.lines:
            found = len(line) < _LONGEST_HEADING and "(" in line and ";" not in line and _C_HEADING.match(line)
            name = found[1] + (f"({found[2][:-2]}" if found[2] else "") if found else headings[-1]
            headings.append("" if line.startswith("}") else name)
        return headings


@lru_cache(64)
def _parse(data: bytes) -> list[Scope] | None:
    collecting = gc.isenabled()
    gc.disable()  # a syntax tree has no cycles, and looking for them takes longer than parsing
    try:
        with warnings.catch_warnings(action="ignore"):
            in_pieces = _can_be_cut(data) and _scopes_by_piece(data)
            scopes = in_pieces or list(_scopes(ast.parse(data).body, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    finally:
        if collecting:
            gc.enable()
    # Python ends a line at a lone CR and patch does not, so their line numbers would differ.
    return [] if re.search(rb"\r(?!\n)", data) else scopes


class _Piece(NamedTuple):
    """Some definitions of a file. If they are indented, the first scope stands for the class that they continue."""

    scopes: list[Scope]
    open_class: int | None
    """The number of the last scope at the top level, if that is a class which the next piece could continue."""


_pieces: dict[bytes, _Piece | None] = {}


def _can_be_cut(data: bytes) -> bool:
    """An encoding holds only for the piece that declares it, and cuts are sought after spaces and line feeds."""
    return len(data) > _WORTH_CUTTING and not _OTHER_ENCODING.match(data) and not any(c in data for c in b"\r\t\f")


def _piece(text: bytes) -> _Piece | None:
    """None if it does not parse, as when it ends inside a string."""
    key = hashlib.sha256(text).digest()
    if key not in _pieces:
        if len(_pieces) >= _MOST_PIECES:
            _pieces.clear()
        try:
            body = ast.parse(text).body
        except SyntaxError:
            _pieces[key] = None
            return None
        scopes, last = list(_scopes(body, "")), body[-1] if body else None
        is_open = isinstance(last, ast.ClassDef) and last.body[0].col_offset == 4
        top = [number for number, scope in enumerate(scopes) if "." not in scope.name]
        _pieces[key] = _Piece(scopes, top[-1] if is_open else None)
    return _pieces[key]


def _scopes_by_piece(data: bytes) -> list[Scope] | None:
    """Parse a file between its definitions, since its old, new and patched versions have most of these in common.

    None if that fails, which leaves the verdict to a parse of the whole.
    """
    cuts = [0, *(found.end() for found in _CUT.finditer(data)), len(data)]
    scopes: list[Scope] = []
    first, step, line, open_class = 0, 1, 0, 0
    while first < len(cuts) - 1:
        last = min(first + step, len(cuts) - 1)
        text = data[cuts[first] : cuts[last]]
        continues = first > 0 and text.startswith(b" ")
        piece = _piece(b"class _:\n" * continues + text)
        if piece is None and last == len(cuts) - 1:
            return None
        if piece is None or (piece.open_class is None and data.startswith(b" ", cuts[last])):
            step += 1 + step // 2
            continue
        shift, owner = line - continues, scopes[open_class] if continues else None
        for number, (name, start, head, end) in enumerate(piece.scopes):
            if owner and number == 0:
                scopes[open_class] = owner._replace(end=end + shift)
                continue
            if number == piece.open_class:
                open_class = len(scopes)
            name = owner.name + name[1:] if owner and start < piece.scopes[0].end else name
            scopes.append(Scope(name, start + shift, head + shift, end + shift))
        first, step, line = last, 1, line + text.count(b"\n")
    return scopes


def _scopes(body: list[ast.stmt], prefix: str) -> Iterator[Scope]:
    for node in statements(body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(part.lineno for part in (node, *node.decorator_list))
            yield Scope(prefix + node.name, start - 1, node.lineno - 1, node.end_lineno or node.lineno)
            if isinstance(node, ast.ClassDef):
                yield from _scopes(node.body, f"{prefix}{node.name}.")
