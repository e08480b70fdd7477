"""Run every rule that needs only one recipe and the files that it names."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.facts import Facts
from ebmend.errors import EbmendError, RecipeError
from ebmend.lint import dependencies, excluded_tests, identity, patches, syntax, whitespace
from ebmend.lint.checksums import PartChecksums
from ebmend.lint.finding import Problem
from ebmend.lint.parameters import ParameterRules
from ebmend.lint.subject import Ignores, Subject
from ebmend.recipe.document import read_document
from ebmend.recipe.evaluate import MISSING_COMMA
from ebmend.recipe.read import recipe_of
from ebmend.recipe.search import Finder

_OF_THE_TEXT = (
    syntax.encoding,
    syntax.displays,
    syntax.repeated_parameters,
    whitespace.stray_whitespace,
    dependencies.unordered,
    excluded_tests.spelling,
)


class Examined(NamedTuple):
    problems: list[Problem]
    finder: Finder | None = None
    """None if the recipe cannot be read."""
    ignores: Ignores = Ignores("")


class RecipeLinter:
    def __init__(self, facts: Facts, settings: Settings) -> None:
        self.facts = facts
        self.settings = settings
        self._parameters = ParameterRules(facts.language)

    def examine(self, path: Path, data: bytes | None = None) -> Examined:
        """Lint the recipe at `path`, or `data` as if it were saved there."""
        language, finder = self.facts.language, None
        try:
            subject = Subject(read_document(path, language, data), language)
        except EbmendError as error:
            return Examined([_unreadable(error)])
        problems = [*self._parameters.values(subject), *self._parameters.names(subject)]
        problems += (problem for rule in _OF_THE_TEXT for problem in rule(subject))
        ignores = Ignores(subject.document.text.text)
        problems = [problem for problem in problems if not ignores.cover(problem.rule, problem.line)]
        try:
            finder = Finder(recipe_of(subject.document, language), self.facts.site, self.settings)
            problems += (
                problem for problem in self._of_files(subject, finder) if not ignores.cover(problem.rule, problem.line)
            )
        except (EbmendError, OSError) as error:
            finder = None
            if not any(problem.rule == "schema" for problem in problems):  # which has said it better
                problems.append(_unreadable(error))
        return Examined(sorted(problems, key=lambda problem: problem[1::-1]), finder, ignores)

    def _of_files(self, subject: Subject, finder: Finder) -> Iterator[Problem]:
        recipe, language = finder.recipe, self.facts.language
        yield from identity.file_name(recipe)
        yield from identity.cuda(recipe)
        yield from dependencies.duplicates(subject, recipe)
        yield from patches.entries(finder, language)
        for part in recipe.parts:
            if part.sources or part.patches:
                yield from PartChecksums(finder, part, language).problems()


def _unreadable(error: EbmendError | OSError) -> Problem:
    if isinstance(error, OSError):
        return Problem("unreadable", 1, f"cannot read {error.filename}: {error.strerror}")
    if not isinstance(error, RecipeError):
        return Problem("unreadable", 1, error.message, error.hint)
    if error.reason == MISSING_COMMA:
        return Problem("missing-comma", error.line, error.reason)
    return Problem("unreadable", error.line, error.reason, error.hint)
