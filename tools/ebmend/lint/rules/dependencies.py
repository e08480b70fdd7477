"""Rules about one recipe's dependencies."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import replace

from ebmend.lint.context import LintedRecipe
from ebmend.lint.finding import Problem
from ebmend.recipe.dependencies import PARAMETERS
from ebmend.recipe.model import Dependency, Recipe
from ebmend.recipe.spans import SpanEdit


def unordered(subject: LintedRecipe) -> Iterator[Problem]:
    document = subject.document
    for name in PARAMETERS:
        value = document.parameters.get(name)
        if isinstance(value, set):
            node, fix = document.evaluation.display_of(value), None
            if isinstance(node, ast.Set):
                start, end = subject.spans.of(node)
                fix = subject.fix([SpanEdit(start, start + 1, "["), SpanEdit(end - 1, end, "]")])
            message = f"`{name}` is written as a set, so the modules load in another order each time"
            line = node.lineno if node else document.line_of_parameter(name)
            yield Problem("unordered-dependencies", line, message, "use square brackets", fix)


def duplicates(subject: LintedRecipe, recipe: Recipe) -> Iterator[Problem]:
    # One may be both a build dependency and a dependency, even in two versions.
    seen: dict[tuple[str, int, str], Dependency] = {}
    repeats = functools.cache(lambda parameter: _repeats(subject, parameter))
    for dependency in recipe.dependencies:
        first = seen.setdefault((dependency.parameter, dependency.iteration, dependency.name), dependency)
        if first is dependency:
            continue
        message = f"{dependency.name} is in `{dependency.parameter}` already, on line {first.line}"
        if replace(dependency, line=first.line) == first:
            index = repeats(dependency.parameter).get(dependency.line)
            fix = None if index is None else subject.removal(subject.document.parameters[dependency.parameter], index)
            yield Problem("duplicate-dependency", dependency.line, message, None, fix)
        else:
            message += f", as {first.version}{first.suffix} and not {dependency.version}{dependency.suffix}"
            yield Problem("duplicate-dependency", dependency.line, message, "keep one of them", severity="error")


def _repeats(subject: LintedRecipe, parameter: str) -> dict[int, int]:
    """For each line, the index of its first item that is the same as an earlier one."""
    listed = subject.document.parameters[parameter]
    first_at: dict[str, int] = {}
    found: dict[int, int] = {}
    for index, item in enumerate(listed) if isinstance(listed, list) else ():
        if first_at.setdefault(repr(item), index) != index:
            found.setdefault(subject.document.line_of(listed, index, 0), index)
    return found
