"""What the sources require, and the recipe does not provide."""

from collections.abc import Iterator

from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import REQUIREMENTS, RecipeRequirements


@rule(
    "unmet-requirement",
    scope=REQUIREMENTS,
    error="A Python or R package needs what the recipe lacks, or a `sed` of the recipe fails. Only `check` can tell.",
)
def unmet(compared: RecipeRequirements) -> Iterator[Problem]:
    for found in compared.unmet:
        message, hint = compared.checker.describe(found)
        line = compared.checker.line_of(found)
        subject: Subject | None = Subject("extension", found.need.name)
        if found.fault == "broken":  # it is about a `sed` or a setup file, and no package
            subject = Subject("parameter", found.need.origin) if found.need.kind in ("file", "command") else None
        yield Problem("unmet-requirement", line, message, hint, subject=subject)
