"""Slips of the pen that are valid Python: a lost comma, a key that is set twice."""

import ast
import bisect
import itertools
import re
from collections.abc import Iterator

from ebmend.lint.finding import Problem, shown
from ebmend.lint.registry import rule
from ebmend.lint.scopes import DOCUMENT, LintedRecipe
from ebmend.recipe.evaluate import Display
from ebmend.recipe.spans import SpanEdit
from ebmend.recipe.text import COMMENT_OR_STRING

_STRING = re.compile(COMMENT_OR_STRING.encode(), re.S)
_JOINS = "/;,:=&|_"
_WHOLE_FILE_NAME = re.compile(r"\S+\.(patch|gz|bz2|xz|tgz|zip)")


@rule("missing-comma", scope=DOCUMENT, error="Two items of a list run together.", fixes=True)
@rule("duplicate-key", scope=DOCUMENT, warning="A dict key or a parameter is set twice, so the first value is lost.")
def slips_in_brackets(linted: LintedRecipe) -> Iterator[Problem]:
    """One pass over all brackets serves both rules."""
    for node in dict.fromkeys([node for _, node in linted.document.evaluation.displays.values()]):
        if isinstance(node, ast.Dict):
            if len(node.keys) > 1:
                yield from _repeated_keys(node)
            continue
        for item in node.elts:
            # As `_is_one_string`, without a call for each of the millions of items in a collection.
            if type(item) is ast.Constant:
                value = item.value
                if type(value) is not str or (
                    item.end_col_offset == item.col_offset + len(value) + 2 and item.lineno == item.end_lineno
                ):
                    continue
            elif type(item) is not ast.BinOp and type(item) is not ast.JoinedStr:
                continue
            yield from _run_together(linted, node, item)


def _is_one_string(node: ast.expr) -> bool:
    """Nearly every string is written in one piece, and its width gives that away."""
    if not isinstance(node, ast.Constant) or node.lineno != node.end_lineno:
        return False
    return node.end_col_offset == node.col_offset + len(str(node.value)) + 2


def _literals(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BinOp):
        yield from _literals(node.left)
        if isinstance(node.op, ast.Add):
            yield from _literals(node.right)
    elif isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        yield node


def _run_together(linted: LintedRecipe, display: Display, item: ast.expr) -> Iterator[Problem]:
    for literal in _literals(item):
        if _is_one_string(literal):
            continue
        spans = linted.spans
        start, end = spans.of(literal)
        pieces = [piece for piece in _STRING.finditer(spans.data, start, end) if piece[2]]
        before = start - 1
        while spans.data[before : before + 1].isspace():
            before -= 1
        if before > spans.of(display)[0] and spans.data[before] == ord("("):  # parentheses show that it is meant
            continue
        for left, right in itertools.pairwise(pieces):
            first, second = left[3].decode(), right[3].decode()
            if not _looks_continued(first, second):
                line = literal.lineno + spans.data.count(b"\n", start, left.end())
                message = f"{shown(first, 40)} and {shown(second, 40)} run together as one item"
                fix = None
                if isinstance(display, ast.List) and _splits_cleanly(item, literal, first):
                    fix = linted.fix([SpanEdit(left.end(), left.end(), ",")])
                yield Problem("missing-comma", line, message, "add a comma, or put parentheses around both", fix)


def _splits_cleanly(item: ast.expr, literal: ast.expr, first: str) -> bool:
    """A `%` that follows would be left with only the second string."""
    return item is literal or not re.search(r"%(?!\(\w+\)s)", first)


def _looks_continued(first: str, second: str) -> bool:
    if not first or not second or first[-1].isspace() or second[0].isspace():
        return True
    if first.endswith(("\\n", "\\t", "-", ".", "(", "[", "{", "+", *_JOINS)) or second.startswith(
        ("\\n", "\\t", ")", "]", "}")
    ):
        return True
    if first[-1] in "'\"" and second[0] in "'\"":  # one word of a shell command, quoted in two ways
        return True
    if _WHOLE_FILE_NAME.fullmatch(first) and _WHOLE_FILE_NAME.fullmatch(second):
        return False
    if second.startswith("-"):  # an option, unless a long name was broken at a dash
        return not (second.startswith("--") or first.split()[-1].startswith("-"))
    is_split_checksum = re.fullmatch("[0-9a-f]{64}|[0-9a-f]{128}", first + second) and len(first) != 64
    is_split_url = "://" in first.split()[-1] and "://" not in second and " " not in second
    return bool(second.startswith((".", *_JOINS)) or is_split_checksum or is_split_url)


def _repeated_keys(node: ast.Dict) -> Iterator[Problem]:
    seen: dict[object, ast.expr] = {}
    for key in node.keys:
        if type(key) is ast.Constant and seen.setdefault(key.value, key) is not key:
            message = f"the key {shown(key.value)} is set again, so its value on line {seen[key.value].lineno} is lost"
            yield Problem("duplicate-key", key.lineno, message, "merge the two, or remove one")


@rule("duplicate-key", scope=DOCUMENT)
def repeated_parameters(linted: LintedRecipe) -> Iterator[Problem]:
    body = linted.document.module.body
    positions = {statement: at for at, statement in enumerate(body)}
    reads = None
    for name, statements in linted.document.evaluation.assignments.items():
        if len(statements) < 2 or name.startswith(("local_", "_")) or len(name) == 1:
            continue
        for first, second in itertools.pairwise(statements):
            if isinstance(second, ast.Assign) and first in positions and second in positions:
                reads = _reads(body) if reads is None else reads
                places = reads.get(name, ())
                if bisect.bisect(places, positions[first]) == bisect.bisect(places, positions[second]):
                    message = f"`{name}` is set again, so its value on line {first.lineno} is lost"
                    yield Problem("duplicate-key", second.lineno, message, "use += to add to it, or remove one")


def _reads(body: list[ast.stmt]) -> dict[str, list[int]]:
    """For each name, the positions of the statements that use its value."""
    reads: dict[str, list[int]] = {}
    for at, statement in enumerate(body):
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                reads.setdefault(node.id, []).append(at)
    return reads
