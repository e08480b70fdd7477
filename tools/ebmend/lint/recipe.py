"""Run every rule that needs only one recipe and the files that it names."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError, RecipeError
from ebmend.lint.context import Ignores, LintedRecipe
from ebmend.lint.finding import MOST_PROBLEMS, Problem
from ebmend.lint.rules import dependencies, excluded_tests, identity, misreading, patches, syntax, whitespace
from ebmend.lint.rules.checksums import PartChecksums, Sums, is_plainly_sound
from ebmend.lint.rules.parameters import ParameterRules
from ebmend.recipe.document import read_document
from ebmend.recipe.evaluate import MISSING_COMMA
from ebmend.recipe.read import recipe_of
from ebmend.recipe.search import FileFinder

_OF_THE_TEXT = (
    misreading.encoding,
    misreading.searches,
    syntax.displays,
    syntax.repeated_parameters,
    whitespace.stray_whitespace,
    dependencies.unordered,
    excluded_tests.spelling,
)


class RecipeExamination(NamedTuple):
    problems: list[Problem]
    finder: FileFinder | None = None
    """None if the recipe cannot be read."""
    ignores: Ignores = Ignores("")


class RecipeLinter:
    def __init__(self, eb_info: EasyBuildInfo, settings: Settings) -> None:
        self.eb_info = eb_info
        self.settings = settings
        self._parameters = ParameterRules(eb_info.vocabulary)

    def examine(self, path: Path, data: bytes | None = None) -> RecipeExamination:
        """Lint the recipe at `path`, or `data` as if it were saved there."""
        vocabulary = self.eb_info.vocabulary
        try:
            subject = LintedRecipe(read_document(path, vocabulary, data), vocabulary)
        except EbmendError as error:
            return RecipeExamination([_unreadable(error)])
        found: list[Problem] = []
        finder, failure = None, None
        try:
            found += itertools.islice(self._of_text(subject), MOST_PROBLEMS + 1)
            finder = FileFinder(recipe_of(subject.document, vocabulary), self.eb_info.site, self.settings)
            found += itertools.islice(self._of_files(subject, finder), MOST_PROBLEMS + 1 - len(found))
        except (EbmendError, OSError) as error:
            finder, failure = None, _unreadable(error)
        except RecursionError:
            finder, failure = None, Problem("unreadable", 1, "a value is nested too deeply", "take out some brackets")
        ignores = Ignores(subject.document.text.text)
        problems = [problem for problem in found[:MOST_PROBLEMS] if not ignores.cover(problem.rule, problem.line)]
        if len(found) > MOST_PROBLEMS:
            message = f"it has more than the limit of {MOST_PROBLEMS:,} findings, so the rest was not examined"
            problems.append(Problem("unreadable", 1, message, "mend these first"))
        elif failure and not any(problem.rule == "schema" for problem in problems):  # which has said it better
            problems.append(failure)
        return RecipeExamination(sorted(problems, key=lambda problem: (problem.line, problem.rule)), finder, ignores)

    def _of_text(self, subject: LintedRecipe) -> Iterator[Problem]:
        for rule in (self._parameters.values, self._parameters.names, *_OF_THE_TEXT):
            yield from rule(subject)

    def _of_files(self, subject: LintedRecipe, finder: FileFinder) -> Iterator[Problem]:
        recipe, vocabulary = finder.recipe, self.eb_info.vocabulary
        yield from identity.file_name(recipe)
        yield from identity.cuda(recipe)
        yield from dependencies.duplicates(subject, recipe)
        yield from patches.entries(finder, vocabulary)
        sums: dict[Path, Sums] = {}  # parts may share a patch
        for part in recipe.parts:
            if (part.sources or part.patches) and not is_plainly_sound(part, finder):
                yield from PartChecksums(finder, part, vocabulary, sums).problems()


def _unreadable(error: EbmendError | OSError) -> Problem:
    if isinstance(error, OSError):
        return Problem("unreadable", 1, f"cannot read {error.filename}: {error.strerror}")
    if not isinstance(error, RecipeError):
        return Problem("unreadable", 1, error.message, error.hint)
    if error.reason == MISSING_COMMA:
        return Problem("missing-comma", error.line, error.reason)
    return Problem("unreadable", error.line, error.reason, error.hint)
