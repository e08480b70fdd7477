"""Rules about one recipe's dependencies."""

import ast
from collections.abc import Callable, Iterator

from ebmend.lint.finding import Problem
from ebmend.lint.subject import Subject
from ebmend.recipe.dependencies import PARAMETERS
from ebmend.recipe.model import Dependency, Recipe
from ebmend.recipe.spans import Edit


def unordered(subject: Subject) -> Iterator[Problem]:
    document = subject.document
    for name in PARAMETERS:
        value = document.parameters.get(name)
        if isinstance(value, set):
            node, fix = document.evaluation.display_of(value), None
            if isinstance(node, ast.Set):
                start, end = subject.spans.of(node)
                fix = subject.fix([Edit(start, start + 1, "["), Edit(end - 1, end, "]")])
            message = f"`{name}` is written as a set, so the modules load in another order each time"
            line = node.lineno if node else document.line_of_parameter(name)
            yield Problem("unordered-dependencies", line, message, "use square brackets", fix)


def duplicates(subject: Subject, recipe: Recipe) -> Iterator[Problem]:
    # One may be both a build dependency and a dependency, even in two versions.
    seen: dict[tuple[str, int, str], Dependency] = {}
    for dependency in recipe.dependencies:
        first = seen.setdefault((dependency.parameter, dependency.iteration, dependency.name), dependency)
        if first is dependency:
            continue
        message = f"{dependency.name} is in `{dependency.parameter}` already, on line {first.line}"
        if (first.version, first.suffix, first.toolchain) == (
            dependency.version,
            dependency.suffix,
            dependency.toolchain,
        ):
            yield Problem("duplicate-dependency", dependency.line, message, None, _removal(subject, dependency))
        else:
            message += f", as {first.version}{first.suffix} and not {dependency.version}{dependency.suffix}"
            yield Problem("duplicate-dependency", dependency.line, message, "keep one of them", severity="error")


def _removal(subject: Subject, dependency: Dependency) -> Callable[[], str] | None:
    listed = subject.document.parameters[dependency.parameter]
    if not isinstance(listed, list):
        return None
    repeats = (at for at, item in enumerate(listed) if item in listed[:at])
    index = next((at for at in repeats if subject.document.line_of(listed, at, 0) == dependency.line), None)
    return None if index is None else subject.removal(listed, index)
