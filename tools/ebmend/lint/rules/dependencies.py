"""Rules about one recipe's dependencies."""

import ast
from collections.abc import Iterator

from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import DOCUMENT, RECIPE, LintedRecipe
from ebmend.recipe.dependencies import PARAMETERS
from ebmend.recipe.model import Dependency
from ebmend.recipe.spans import SpanEdit


@rule(
    "unordered-dependencies",
    scope=DOCUMENT,
    warning="Dependencies are a set, so their order is left to chance.",
    fixes=True,
)
def unordered(linted: LintedRecipe) -> Iterator[Problem]:
    document = linted.document
    for name in PARAMETERS:
        value = document.parameters.get(name)
        if isinstance(value, set):
            node, fix = document.evaluation.display_of(value), None
            if isinstance(node, ast.Set):
                start, end = linted.spans.of(node)
                fix = linted.fix([SpanEdit(start, start + 1, "["), SpanEdit(end - 1, end, "]")])
            message = f"`{name}` is written as a set, so the modules load in another order each time"
            line = node.lineno if node else document.line_of_parameter(name)
            yield Problem(
                "unordered-dependencies", line, message, "use square brackets", fix, subject=Subject("parameter", name)
            )


@rule("duplicate-dependency", scope=RECIPE, warning="A dependency is listed twice.", fixes=True)
def duplicates(linted: LintedRecipe) -> Iterator[Problem]:
    """One may be both a build dependency and a dependency, even in two versions."""
    seen: dict[tuple[str, int, str], Dependency] = {}
    repeats: dict[str, dict[int, int]] = {}
    for dependency in linted.recipe.dependencies:
        first = seen.setdefault((dependency.parameter, dependency.iteration, dependency.name), dependency)
        if first is dependency:
            continue
        message = f"{dependency.name} is in `{dependency.parameter}` already, on line {first.line}"
        subject = Subject("dependency", dependency.name)
        if dependency._replace(line=first.line, span=first.span) == first:
            if dependency.parameter not in repeats:
                repeats[dependency.parameter] = _repeats(linted, dependency.parameter)
            index = repeats[dependency.parameter].get(dependency.line)
            fix = None if index is None else linted.removal(linted.document.parameters[dependency.parameter], index)
            yield Problem("duplicate-dependency", dependency.line, message, None, fix, subject=subject)
        else:
            message += f", as {first.version}{first.suffix} and not {dependency.version}{dependency.suffix}"
            yield Problem("duplicate-dependency", dependency.line, message, "keep one of them", None, "error", subject)


def _repeats(linted: LintedRecipe, parameter: str) -> dict[int, int]:
    """For each line, the index of its first item that is the same as an earlier one."""
    listed = linted.document.parameters[parameter]
    first_at: dict[str, int] = {}
    found: dict[int, int] = {}
    for index, item in enumerate(listed) if isinstance(listed, list) else ():
        if first_at.setdefault(repr(item), index) != index:
            found.setdefault(linted.document.line_of(listed, index, 0), index)
    return found
