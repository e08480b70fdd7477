"""Add an argument to a call, or take an item out of a call or a list, in the layout that it has."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from ebmend.patchgen.module import Placed, PythonFile, SourceEdit

Container = ast.Call | ast.List | ast.Tuple | ast.Set

_MARK = re.compile(rb"#[^\r\n]*|([^\s\\])")
_REST_OF_LINE = re.compile(rb"[ \t]*(#[^\r\n]*)?(\r\n?|\n)")
_WIDTH = 120


class _BracketItem(NamedTuple):
    """An item's span with any brackets around it, which `ast` leaves out."""

    node: Placed
    start: int
    end: int
    after_comma: int
    """The same as `end` if no comma follows."""


def _marks(module: PythonFile, start: int, end: int) -> list[int]:
    """Where the brackets and commas are in a gap between nodes."""
    return [found.start() for found in _MARK.finditer(module.data, start, end) if found[1]]


def _items(module: PythonFile, container: Container) -> Iterator[_BracketItem]:
    data, nodes = module.data, list[Placed]()
    if isinstance(container, ast.Call):
        nodes += sorted([*container.args, *container.keywords], key=module.start)
        gap = _marks(module, module.end(container.func), module.end(container))
        done = next(at for at in gap if data[at] == ord("(")) + 1
    else:
        nodes += container.elts
        done = module.start(container) + 1
    for node, limit in zip(nodes, [*map(module.start, nodes[1:]), module.end(container) - 1], strict=False):
        start = next(iter(_marks(module, done, module.start(node))), module.start(node))
        gap = _marks(module, module.end(node), limit)
        comma = next((at for at in gap if data[at] == ord(",")), None)
        end = max((at + 1 for at in gap if comma is None or at < comma), default=module.end(node))
        done = end if comma is None else comma + 1
        yield _BracketItem(node, start, end, done)


def _line_start(module: PythonFile, item: _BracketItem) -> int | None:
    """Where the item's line starts, if the item is the first thing on it."""
    start = max(module.data.rfind(b"\n", 0, item.start), module.data.rfind(b"\r", 0, item.start)) + 1
    return None if module.data[start : item.start].strip() else start


def remove_items(module: PythonFile, container: Container, nodes: Collection[ast.AST]) -> list[SourceEdit]:
    """Take items out, with their commas and any lines that they have to themselves."""
    items, data = list(_items(module, container)), module.data
    kept = [item for item in items if item.node not in nodes and getattr(item.node, "value", None) not in nodes]
    spans = []
    for index, item in enumerate(items):
        if item in kept:
            continue
        start, rest = _line_start(module, item), _REST_OF_LINE.match(data, item.after_comma)
        is_trailing = bool(kept) and item.start > kept[-1].start
        if start is not None and rest:
            spans.append((start, rest.end()))
        elif is_trailing and b"#" not in data[items[index - 1].end : item.start]:
            # A tuple of one needs the comma.
            needs_comma = isinstance(container, ast.Tuple) and len(kept) == 1 and items[index - 1] is kept[0]
            spans.append((kept[0].after_comma, item.after_comma) if needs_comma else (items[index - 1].end, item.end))
        else:
            following = items[index + 1].start if index + 1 < len(items) and not rest else item.after_comma
            spans.append((item.start, following))
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return [SourceEdit(module.path, start, end, "") for start, end in merged]


def add_arguments(module: PythonFile, call: ast.Call, texts: Sequence[str]) -> list[SourceEdit]:
    """Add arguments at the end of a call."""
    items, data = list(_items(module, call)), module.data
    last, newline = items[-1], module.newline(call.lineno)
    start, rest = _line_start(module, last), _REST_OF_LINE.match(data, last.after_comma)
    if start is not None and rest and last.after_comma > last.end:  # one argument a line
        indent = data[start : last.start].decode()
        return [SourceEdit(module.path, rest.end(), rest.end(), "".join(f"{indent}{text},{newline}" for text in texts))]
    text, gap = ", ".join(texts), " "
    if len(module.line(last.node.end_lineno or 0).rstrip()) + len(text) + 2 > _WIDTH:
        line = module.line(items[0].node.lineno).encode()
        before = line[: max(0, items[0].start - module.line_start(items[0].node.lineno))].decode()
        gap = newline + re.sub(r"[^\t]", " ", before)
    return [SourceEdit(module.path, last.end, last.end, f",{gap}{text}")]


def append_on_own_lines(module: PythonFile, container: Container, write: Callable[[str], Sequence[str]]) -> SourceEdit:
    """Add items below the last one, lined up with it. `write` is given the indentation, and returns their lines.

    Each item ends in a comma, and the container must not be empty.
    """
    items, data = list(_items(module, container)), module.data
    last, newline = items[-1], module.newline(container.lineno)
    model = next((item for item in reversed(items) if _line_start(module, item) is not None), items[0])
    before = data[max(data.rfind(b"\n", 0, model.start), data.rfind(b"\r", 0, model.start)) + 1 : model.start]
    indent = re.sub(r"[^\t]", " ", before.decode())
    text = newline.join(indent + line for line in write(indent))
    if last.after_comma > last.end and (rest := _REST_OF_LINE.match(data, last.after_comma)):
        return SourceEdit(module.path, rest.end(), rest.end(), text + newline)
    return SourceEdit(module.path, last.end, last.end, f",{newline}{text.removesuffix(',')}")
