"""One version of a file: its lines, and the functions and classes that they lie in."""

import ast
import gc
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ebmend.patch.hunks import split_lines
from ebmend.port.tokens import line_key

_C_LIKE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".cuh")
_C_HEADING = re.compile(r"(?=[A-Za-z_])[^(;=]*?([A-Za-z_][\w:~]*) ?\((\w+, \w+\) \{)?[^;]*$")


class Scope(NamedTuple):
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


class Document:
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
        return _parse(self.data) if self.python else None

    @property
    def parses(self) -> bool:
        return self._parsed is not None

    @property
    def scopes(self) -> list[Scope]:
        """Outer ones come first. What is defined inside a function does not count."""
        return self._parsed or []

    def scope_of(self, start: int, end: int) -> Scope | None:
        """The innermost one around these lines."""
        return next((scope for scope in reversed(self.scopes) if scope.start <= start and end <= scope.end), None)

    def heading(self, index: int) -> str:
        """The name of the function or class that a line is in, or nothing."""
        if self.python:
            scope = self.scope_of(index, index + 1)
            return scope.name if scope else ""
        if self.path.endswith(_C_LIKE):
            for line in reversed(self.lines[:index]):
                if line.startswith("}"):
                    break
                if found := _C_HEADING.match(line):
                    return found[1] + (f"({found[2][:-2]}" if found[2] else "")
        return ""


@lru_cache(128)
def _parse(data: bytes) -> list[Scope] | None:
    collecting = gc.isenabled()
    gc.disable()  # a syntax tree has no cycles, and looking for them takes longer than parsing
    try:
        with warnings.catch_warnings(action="ignore"):
            scopes = list(_scopes(ast.parse(data), ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    finally:
        if collecting:
            gc.enable()
    # Python ends a line at a lone CR and patch does not, so their line numbers would differ.
    return [] if re.search(rb"\r(?!\n)", data) else scopes


def _scopes(node: ast.AST, prefix: str) -> Iterator[Scope]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(part.lineno for part in (child, *child.decorator_list))
            yield Scope(prefix + child.name, start - 1, child.lineno - 1, child.end_lineno or child.lineno)
            if isinstance(child, ast.ClassDef):
                yield from _scopes(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from _scopes(child, prefix)
