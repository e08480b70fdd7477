"""One version of a file: its lines, and the functions and classes that they lie in."""

import ast
import codecs
import gc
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
            scopes = list(_scopes(ast.parse(data).body, ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    finally:
        if collecting:
            gc.enable()
    # Python ends a line at a lone CR and patch does not, so their line numbers would differ.
    return [] if re.search(rb"\r(?!\n)", data) else scopes


def _scopes(body: list[ast.stmt], prefix: str) -> Iterator[Scope]:
    for node in statements(body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(part.lineno for part in (node, *node.decorator_list))
            yield Scope(prefix + node.name, start - 1, node.lineno - 1, node.end_lineno or node.lineno)
            if isinstance(node, ast.ClassDef):
                yield from _scopes(node.body, f"{prefix}{node.name}.")
