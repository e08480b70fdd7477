"""Run every rule that needs only one recipe and the files that it names."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.facts import Facts
from ebmend.errors import EbmendError, RecipeError
from ebmend.lint import dependencies, excluded_tests, identity, misreading, patches, syntax, whitespace
from ebmend.lint.checksums import PartChecksums, Sums, is_plainly_sound
from ebmend.lint.finding import MOST_PROBLEMS, Problem
from ebmend.lint.parameters import ParameterRules
from ebmend.lint.subject import Ignores, Subject
from ebmend.recipe.document import read_document
from ebmend.recipe.evaluate import MISSING_COMMA
from ebmend.recipe.read import recipe_of
from ebmend.recipe.search import Finder

_OF_THE_TEXT = (
    misreading.encoding,
    misreading.searches,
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
        language = self.facts.language
        try:
            subject = Subject(read_document(path, language, data), language)
        except EbmendError as error:
            return Examined([_unreadable(error)])
        found: list[Problem] = []
        finder, failure = None, None
        try:
            found += itertools.islice(self._of_text(subject), MOST_PROBLEMS + 1)
            finder = Finder(recipe_of(subject.document, language), self.facts.site, self.settings)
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
        return Examined(sorted(problems, key=lambda problem: (problem.line, problem.rule)), finder, ignores)

    def _of_text(self, subject: Subject) -> Iterator[Problem]:
        for rule in (self._parameters.values, self._parameters.names, *_OF_THE_TEXT):
            yield from rule(subject)

    def _of_files(self, subject: Subject, finder: Finder) -> Iterator[Problem]:
        recipe, language = finder.recipe, self.facts.language
        yield from identity.file_name(recipe)
        yield from identity.cuda(recipe)
        yield from dependencies.duplicates(subject, recipe)
        yield from patches.entries(finder, language)
        sums: dict[Path, Sums] = {}  # parts may share a patch
        for part in recipe.parts:
            if (part.sources or part.patches) and not is_plainly_sound(part, finder):
                yield from PartChecksums(finder, part, language, sums).problems()


def _unreadable(error: EbmendError | OSError) -> Problem:
    if isinstance(error, OSError):
        return Problem("unreadable", 1, f"cannot read {error.filename}: {error.strerror}")
    if not isinstance(error, RecipeError):
        return Problem("unreadable", 1, error.message, error.hint)
    if error.reason == MISSING_COMMA:
        return Problem("missing-comma", error.line, error.reason)
    return Problem("unreadable", error.line, error.reason, error.hint)
