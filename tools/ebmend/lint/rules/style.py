"""Upstream's style checks: pycodestyle as `eb --check-style` runs it, and the part of flake8 that its CI selects."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from ebmend.lint.finding import MOST_PROBLEMS, Problem
from ebmend.lint.registry import upstream_rule
from ebmend.lint.scopes import DOCUMENT, LintedRecipe
from ebmend.recipe.spans import WIDTH

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_NOQA = re.compile(r"# ?noqa\b", re.I)
_RESPACED = {
    "E201": "",
    "E202": "",
    "E203": "",
    "E211": "",
    "E221": " ",
    "E222": " ",
    "E261": "  ",
    "E271": " ",
    "E272": " ",
}
"""What takes the place of the whitespace at the column that pycodestyle names."""


@functools.cache
def _options() -> Any:
    import pycodestyle

    options = pycodestyle.StyleGuide(quiet=True, config_file=None, max_line_length=WIDTH).options
    # eb chooses the checks with pycodestyle's defaults, and only then replaces the list of codes to ignore.
    options.ignore = ("E741",)
    return options


@upstream_rule("style", scope=DOCUMENT, error="The layout breaks PEP 8, with lines of 120 columns.", fixes=True)
def style(linted: LintedRecipe) -> Iterator[Problem]:
    """eb's check allows trailing whitespace in comments and descriptions, but upstream's flake8 does not."""
    import pycodestyle

    lines, options = _LINE.findall(linted.document.text.text), _options()
    found: list[tuple[int, int, str]] = []

    class Collecting(pycodestyle.BaseReport):  # type: ignore[misc]
        def error(self, line_number: int, offset: int, text: str, check: object) -> None:
            if len(found) < MOST_PROBLEMS and not options.ignore_code(text[:4]):
                found.append((line_number, offset, text))

    plain = [line.rstrip("\r\n") + "\n" * line.endswith(("\r", "\n")) for line in lines]
    pycodestyle.Checker(lines=plain, options=options, report=Collecting(options)).check_all()
    for line, column, text in dict.fromkeys(found):
        code, _, message = text.partition(" ")
        if not (code == "W605" and _NOQA.search(plain[line - 1])):
            yield Problem("style", line, f"{message} ({code})", None, _fix(code, lines, line - 1, column))


def _fix(code: str, lines: list[str], at: int, column: int) -> Callable[[], str] | None:
    """Only whitespace changes, and a backslash is doubled where that leaves the string as it is."""
    if at >= len(lines):
        return None
    text = lines[at].rstrip("\r\n")
    before, after, ending = text[:column], text[column:], lines[at][len(text) :]
    start, end = at, at + 1
    if code in ("W291", "W293") and not text.rstrip().endswith("\\"):
        new = text.rstrip() + ending
    elif code == "W292":
        new = text + ("\r\n" if lines[0].endswith("\r\n") else "\n")
    elif code in ("W391", "E303"):
        end -= code == "E303"
        start, new = end, ""
        while start and not lines[start - 1].strip():
            start -= 1
        start += code == "E303"
    elif code in _RESPACED:
        new = before.rstrip() + _RESPACED[code] + after.lstrip() + ending
    elif code == "E231":
        new = f"{before}{after[0]} {after[1:]}{ending}"
    elif code in ("E225", "E226", "E228") and (
        found := re.search(r"(?<=\S) ?([-+*/%=<>!]{1,2}) ?(?=\S)", text[max(column - 3, 0) : column + 4])
    ):
        offset = max(column - 3, 0)
        new = f"{text[: offset + found.start()]} {found[1]} {text[offset + found.end() :]}{ending}"
    elif code in ("E262", "E265") and (found := re.match(r"#+ *", after)):
        new = f"{before}# {after[found.end() :]}{ending}"
    elif code == "W605" and after.startswith("\\"):
        new = f"{before}\\{after}{ending}"
    else:
        return None
    return lambda: "".join([*lines[:start], new, *lines[end:]])


@upstream_rule(
    "pyflakes",
    scope=DOCUMENT,
    error="pyflakes finds fault with the code, such as an f-string with no field.",
    fixes=True,
)
def flakes(linted: LintedRecipe) -> Iterator[Problem]:
    from pyflakes import checker, messages

    lines = _LINE.findall(linted.document.text.text)
    found = checker.Checker(linted.document.module, builtins=linted.vocabulary.constants, withDoctest=False).messages
    for fault in found:
        line, fix = lines[fault.lineno - 1], None
        if (
            isinstance(fault, messages.FStringMissingPlaceholders)
            and line.isascii()
            and not re.search("[{}]", line[fault.col :])
        ):
            plain = line[: fault.col] + line[fault.col :].removeprefix("f")
            fix = functools.partial("".join, [*lines[: fault.lineno - 1], plain, *lines[fault.lineno :]])
        if not _NOQA.search(line):
            yield Problem("pyflakes", fault.lineno, fault.message % fault.message_args, None, fix)
