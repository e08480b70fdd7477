"""One version of a file: its lines, and the functions and classes that they lie in."""

import ast
import codecs
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache

from ebmend.patchgen.module import LARGEST
from ebmend.port.scopes import FileScopes, Scope, find_scopes
from ebmend.port.tokens import line_keys

C_LIKE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".cuh")
_LONGEST_HEADING = 500
_C_HEADING = re.compile(r"(?=[A-Za-z_])[^(;=]*?(?<![\w:~])([A-Za-z_][\w:~]*) ?\((\w+, \w+\) \{)?[^;]*$")


class FileVersion:
    """The text is decoded as Latin-1, which carries every byte through."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        self.lines = io.StringIO(data.decode("latin-1"), newline="\n").readlines()
        self.python = path.endswith((".py", ".pyi"))
        self._lines_of: dict[str, dict[str, list[int]]] = {}

    @cached_property
    def keys(self) -> list[str]:
        return line_keys(self.data)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.keys)

    @cached_property
    def _found(self) -> FileScopes | None:
        return _find_scopes(self.data) if self.python and len(self.data) <= LARGEST else None

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", "".join(self.lines)))

    @property
    def is_wide(self) -> bool:
        return self.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    @cached_property
    def has_crlf(self) -> bool:
        return b"\r\n" in self.data[:4096]

    @cached_property
    def parses(self) -> bool:
        """Whether it is Python that this interpreter reads. That takes long to tell, so `breaks` avoids asking."""
        return self.python and len(self.data) <= LARGEST and _parses(self.data)

    def breaks(self, original: "FileVersion") -> bool:
        """Whether it no longer parses, and the original did. Mostly only the definitions that differ are parsed."""
        if self._found and original._found:
            changed = set(self._pieces()).difference(original._pieces())
            if all(_parses(("class _:\n" * text.startswith((" ", "\t")) + text).encode("latin-1")) for text in changed):
                return False
        return not self.parses and original.parses

    def _pieces(self) -> Iterator[str]:
        cuts = [0, *(self._found.cuts if self._found else ()), len(self.lines)]
        return ("".join(self.lines[start:end]) for start, end in itertools.pairwise(cuts))

    @property
    def has_scopes(self) -> bool:
        """Whether it is known where its functions and classes are, if it has any."""
        return self._found is not None

    @property
    def scopes(self) -> list[Scope]:
        """Outer ones come first. What is defined inside a function does not count."""
        return self._found.scopes if self._found else []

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

    def lines_of(self, name: str) -> dict[str, list[int]]:
        """For each key of a function's lines, where it is. With no name, that is for the whole file."""
        if name not in self._lines_of:
            if not name:
                spans = [range(len(self.lines))]
            elif self.python:
                spans = [range(scope.start, scope.end) for scope in self.named.get(name, ())]
            else:
                spans = self._heading_spans.get(name, [])
            found = self._lines_of[name] = {}
            for index in itertools.chain(*spans):
                found.setdefault(self.keys[index], []).append(index)
        return self._lines_of[name]

    @cached_property
    def _heading_spans(self) -> dict[str, list[range]]:
        spans: dict[str, list[range]] = {}
        for name, group in itertools.groupby(range(len(self.lines)), self.heading):
            indexes = list(group)
            spans.setdefault(name, []).append(range(indexes[0], indexes[-1] + 1))
        return spans

    @cached_property
    def _headings(self) -> list[str]:
        headings = [""]
        for line in self.lines:
            found = len(line) < _LONGEST_HEADING and "(" in line and ";" not in line and _C_HEADING.match(line)
            name = found[1] + (f"({found[2][:-2]}" if found[2] else "") if found else headings[-1]
            headings.append("" if line.startswith("}") else name)
        return headings


@lru_cache(64)
def _find_scopes(data: bytes) -> FileScopes | None:
    # Python ends a line at a lone CR and patch does not, so their line numbers would differ.
    return None if re.search(rb"\r(?!\n)", data) else find_scopes(data)


def _parses(data: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data) is not None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
