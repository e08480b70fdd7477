"""What the sources require and the recipe does not provide, and what the recipe expects of them in vain."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import BUILD, REQUIREMENTS, RecipeRequirements
from ebmend.requirements.commands import compiled_parts
from ebmend.requirements.messages import describe
from ebmend.requirements.model import Need

if TYPE_CHECKING:
    from ebmend.series.check import SeriesChecker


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


@rule(
    "missing-build-file",
    scope=BUILD,
    error="The sources lack a file that the build starts from, or edits first. Only `check` can tell.",
)
@rule(
    "unknown-configure-option",
    scope=BUILD,
    error="The configure script does not know an option in `configopts`. Only `check` can tell.",
)
def unfit_builds(checker: "SeriesChecker") -> Iterator[Problem]:
    for part in compiled_parts(checker.recipe):
        from ebmend.lint.build_faults import problem_of
        from ebmend.requirements.build_files import build_faults

        is_stand_in = bool(checker.scope.source) and part.sources[0] is checker.first_source
        for fault in build_faults(checker, part):
            yield problem_of(fault, part, checker.recipe, is_stand_in=is_stand_in)
