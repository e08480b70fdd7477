"""What the sources require, and the recipe does not provide."""

from collections.abc import Iterator

from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import REQUIREMENTS, RecipeRequirements
from ebmend.requirements.messages import describe
from ebmend.requirements.model import Need


@rule(
    "unmet-requirement",
    scope=REQUIREMENTS,
    error="A Python or R package needs what the recipe lacks, or a `sed` of the recipe fails. Only `check` can tell.",
)
def unmet(compared: RecipeRequirements) -> Iterator[Problem]:
    for found in compared.unmet:
        message, hint, has_fix = describe(compared.checker, found)
        line = compared.checker.line_of(found)
        yield Problem("unmet-requirement", line, message, hint, subject=_subject_of(found.need), has_check_fix=has_fix)


def _subject_of(need: Need) -> Subject | None:
    match need.kind:
        case "encoding" | "syntax" | "wheel":  # it is about a file of the sources
            return None
        case "file" | "command":
            return Subject("parameter", need.origin)
        case "crates":
            return Subject("parameter", "crates")
        case "rust" | "language":
            return Subject("dependency", need.name)
    return Subject("extension", need.name)
