"""A Python file whose syntax tree leads to byte spans, and edits that leave every other byte alone."""

import ast
import codecs
import io
import re
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError

LARGEST = 4 * fs.MIB  # a syntax tree takes a hundred times the text's memory

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Placed = ast.expr | ast.stmt | ast.keyword


class UnparsableError(EbmendError):
    """A Python file that no rule can read."""


class SourceEdit(NamedTuple):
    """Puts `text` in place of some bytes of a Python file."""

    path: str
    start: int
    end: int
    text: str


def parse(text: str, mode: str = "exec") -> ast.AST:
    """Parse Python without warning of the code's own faults. Any failure raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text, mode=mode)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from error


def call_lines(function: str, arguments: Sequence[str], indent: str, step: str) -> list[str]:
    """The source of a call: one line if that fits after `indent`, and else a line for each argument."""
    line = f"{function}({', '.join(arguments)})"
    return [line] if len(indent + line) <= 120 else [f"{function}(", *(f"{step}{item}," for item in arguments), ")"]


def literal(text: str) -> str:
    """A string literal in ASCII, which suits a file of any encoding."""
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c` and for `a.b.c(...)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def string_of(node: ast.AST | None) -> str | None:
    """The value of a string literal. None for any other node."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def argument(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    """The argument with this keyword, or at this position."""
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def parameters_of(function: Function) -> list[str]:
    """The names of a function's parameters, without `*args` and `**kwargs`."""
    return [item.arg for item in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)]


def statements(body: Sequence[ast.AST]) -> Iterator[ast.stmt]:
    """The statements of one scope, also those under `if`, `try`, `with` and loops."""
    ahead = list(reversed(body))  # no recursion, as each `elif` is one level deeper
    while ahead:
        node = ahead.pop()
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, Definition):
            for part in ("cases", "finalbody", "orelse", "handlers", "body"):
                ahead += reversed(getattr(node, part, ()))


class PythonFile:
    """A parsed Python file."""

    def __init__(self, path: str, raw: bytes) -> None:
        self.path = path
        if len(raw) > LARGEST:
            limit = f"{LARGEST // fs.MIB} MiB, the limit for a Python file that a rule reads"
            raise UnparsableError(f"{path} is larger than {limit}", "write this patch by hand")
        if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise UnparsableError(f"{path} is in UTF-16, which Python cannot run either", "save it as UTF-8")
        try:
            self.encoding = tokenize.detect_encoding(io.BytesIO(raw).readline)[0]
            text = raw.decode(self.encoding)
        except (SyntaxError, ValueError, LookupError):
            self.encoding, text = "latin-1", raw.decode("latin-1")
        try:
            tree = parse(text)
        except SyntaxError as error:
            hint = "if its syntax is newer than this Python, run ebmend with a newer one"
            raise UnparsableError(f"{path}:{error.lineno or 1} cannot be parsed: {error.msg}", hint) from error
        assert isinstance(tree, ast.Module)
        self.tree = tree
        self.data = text.encode()
        """In UTF-8, which is what the columns of `ast` count. All offsets are into this."""
        self._starts = list(accumulate(map(len, self.data.splitlines(keepends=True)), initial=0))
        self._calls: dict[ast.AST | None, list[ast.Call]] = {}

    def start(self, node: Placed) -> int:
        """The offset at which a node starts."""
        return self._starts[node.lineno - 1] + node.col_offset

    def end(self, node: Placed) -> int:
        """The offset at which a node ends."""
        return self._starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)

    def text(self, node: Placed) -> str:
        """The source text of a node."""
        return self.data[self.start(node) : self.end(node)].decode()

    def line_start(self, line: int) -> int:
        """The offset at which a line starts. Lines count from 1."""
        return self._starts[min(max(line, 1), len(self._starts)) - 1]

    def line(self, line: int) -> str:
        """The text of a line, with its ending."""
        return self.data[self.line_start(line) : self.line_start(line + 1)].decode()

    def indent(self, line: int) -> str:
        """The white space at the start of a line."""
        text = self.line(line)
        return text[: len(text) - len(text.lstrip(" \t"))]

    def newline(self, line: int) -> str:
        """How the lines around this one end."""
        found = re.search(r"\r\n?|\n", self.line(line) + self.line(line - 1))
        return found[0] if found else "\n"

    def first_line(self, node: ast.stmt) -> int:
        """The first line of a statement, counting its decorators."""
        if not isinstance(node, Definition) or not node.decorator_list:
            return node.lineno
        return self.decorator_lines(node.decorator_list[0])[0]

    def decorator_lines(self, decorator: ast.expr) -> tuple[int, int]:
        """The first and last line of a decorator, even if it stands in brackets."""
        first, last = decorator.lineno, decorator.end_lineno or 0
        while not self.line(first).lstrip().startswith("@"):
            first -= 1
        while re.match(r"\s*\)", self.line(last + 1)):
            last += 1
        return first, last

    def replace(self, node: Placed, text: str) -> SourceEdit:
        """An edit that puts this text in place of a node."""
        return SourceEdit(self.path, self.start(node), self.end(node), text)

    def insert_lines(self, before: int, lines: Sequence[str], indent: str = "") -> SourceEdit:
        """An edit that inserts lines before a line, with the file's own line ending."""
        at, newline = self.line_start(before), self.newline(min(before, len(self._starts) - 1))
        text = "".join((indent + line if line else "") + newline for line in lines)
        is_open = at == len(self.data) and self.data[-1:] not in (b"", b"\n", b"\r")
        return SourceEdit(self.path, at, at, newline * is_open + text)

    def step(self, node: Definition) -> str:
        """The white space by which the body of a class or function is indented further."""
        return self.indent(node.body[0].lineno).removeprefix(self.indent(node.lineno)) or "    "

    def prepend(self, function: Function, lines: Sequence[str]) -> SourceEdit:
        """Put lines at the start of a function, below its docstring."""
        first, indent = function.body[0], self.indent(function.lineno) + self.step(function)
        if first.col_offset > len(self.indent(first.lineno)):  # the body shares the line of the `def`
            text = "".join(self.newline(function.lineno) + indent + line for line in [*lines, ""])
            return SourceEdit(self.path, len(self.data[: self.start(first)].rstrip()), self.start(first), text)
        is_docstring = isinstance(first, ast.Expr) and string_of(first.value) is not None
        if is_docstring and all(node.lineno > (first.end_lineno or 0) for node in function.body[1:]):
            return self.insert_lines((first.end_lineno or 0) + 1, lines, indent)
        line = self.first_line(first)
        while self.line(line - 1).strip()[:1] in ("#", ""):
            line -= 1
        return self.insert_lines(line, lines, indent)

    def remove_lines(self, first: int, last: int) -> SourceEdit:
        """An edit that removes the lines from `first` to `last`, both included."""
        return SourceEdit(self.path, self.line_start(first), self.line_start(last + 1), "")

    @cached_property
    def definitions(self) -> dict[Definition, tuple[Definition, ...]]:
        """Every class and function, with those that it stands in and itself, the outermost first."""
        found: dict[Definition, tuple[Definition, ...]] = {}

        def visit(body: Sequence[ast.stmt], around: tuple[Definition, ...]) -> None:
            for node in statements(body):
                if isinstance(node, Definition):
                    found[node] = (*around, node)
                    visit(node.body, found[node])

        visit(self.tree.body, ())
        return found

    @cached_property
    def _chains(self) -> dict[int, tuple[Definition, ...]]:
        chains: dict[int, tuple[Definition, ...]] = {}
        for node, chain in self.definitions.items():
            chains |= dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), chain)
        return chains

    def around(self, line: int) -> tuple[Definition, ...]:
        """The classes and functions that contain a line, the outermost first."""
        return self._chains.get(line, ())

    def owner(self, line: int) -> str:
        """`Class::method` for the outermost function around a line."""
        names = []
        for node in self.around(line):
            names.append(node.name)
            if isinstance(node, Function):
                break
        return "::".join(names)

    def calls(self, within: ast.AST | None = None) -> list[ast.Call]:
        """The calls inside a node, or in the whole file, in source order."""
        if within not in self._calls:
            found = (node for node in ast.walk(within or self.tree) if isinstance(node, ast.Call))
            self._calls[within] = sorted(found, key=lambda call: (call.lineno, call.col_offset))
        return self._calls[within]

    def edited(self, edits: Sequence[SourceEdit]) -> bytes:
        """The file with these edits, in its own encoding. Insertions at one place keep their order."""
        pieces, done = [], 0
        for edit in sorted(dict.fromkeys(edits), key=lambda edit: (edit.start, edit.end)):
            if edit.start < done:
                raise EbmendError(f"two changes to {self.path} overlap", "make a patch for each test")
            pieces += [self.data[done : edit.start].decode(), edit.text]
            done = edit.end
        text = "".join([*pieces, self.data[done:].decode()])
        try:
            parse(text)
            return text.encode(self.encoding)
        except SyntaxError as error:
            message = f"{self.path}:{error.lineno} would not parse after the change: {error.msg}"
            raise EbmendError(message, "write this patch by hand") from error
        except UnicodeError as error:
            message = f"{self.path} is in {self.encoding}, which cannot hold the new text"
            raise EbmendError(message, "keep the options to ASCII") from error
