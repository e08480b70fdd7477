"""Run the rules that need only one file, and the files that it names."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError, RecipeError
from ebmend.lint.finding import MOST_PROBLEMS, Finding, Problem, Subject
from ebmend.lint.rules.patches import digest_of_changes
from ebmend.lint.scopes import (
    COLLECTION,
    DOCUMENT,
    PATCH,
    RECIPE,
    Ignores,
    LintedPatchRecord,
    LintedRecipe,
    LintedRecipeRecord,
    RecipeInCollection,
)
from ebmend.lint.selection import RuleSelection
from ebmend.recipe.document import read_document
from ebmend.recipe.evaluate import MissingCommaError
from ebmend.recipe.model import Recipe
from ebmend.recipe.search import FileFinder
from ebmend.recipe.text import RecipeSyntaxError


class RecipeExamination(NamedTuple):
    """The problems of one recipe, less those that its comments turn off."""

    problems: list[Problem]
    finder: FileFinder | None = None
    """None if the recipe cannot be read."""
    ignores: Ignores = Ignores("")


def examine_recipe(
    path: Path,
    eb_info: EasyBuildInfo,
    settings: Settings,
    rules: frozenset[str],
    data: bytes | None = None,
    read: FileFinder | None = None,
) -> RecipeExamination:
    """Lint the recipe at `path`, or `data` as if it were saved there. `read` spares reading it again."""
    try:
        document = read.recipe.document if read else read_document(path, eb_info.vocabulary, data)
    except EbmendError as error:
        return RecipeExamination([_unreadable(error)])
    linted = LintedRecipe(document, eb_info, settings)
    if read:
        linted.finder = read
    found: list[Problem] = []
    finder, failure = None, None
    try:
        found += itertools.islice(DOCUMENT.problems(linted, rules), MOST_PROBLEMS + 1)
        finder = linted.finder
        found += itertools.islice(RECIPE.problems(linted, rules), MOST_PROBLEMS + 1 - len(found))
    except (EbmendError, OSError) as error:
        finder, failure = None, _unreadable(error)
    except RecursionError:
        finder, failure = None, Problem("unreadable", 1, "a value is nested too deeply", "take out some brackets")
    ignores = Ignores(linted.document.text.text)
    problems = ignores.kept(found)
    if len(found) > MOST_PROBLEMS:
        message = f"it has more than the limit of {MOST_PROBLEMS:,} findings, so the rest was not examined"
        problems.append(Problem("unreadable", 1, message, "mend these first"))
    elif failure and not any(problem.rule == "schema" for problem in problems):  # which has said it better
        problems.append(failure)
    return RecipeExamination(sorted(problems, key=lambda problem: (problem.line, problem.rule)), finder, ignores)


def examine_in_collection(recipe: Recipe, collection: Collection, selection: RuleSelection) -> list[Problem]:
    """Run the rules about one recipe among the others on its robot path."""
    linted = RecipeInCollection.alone(recipe, collection, selection.change)
    return list(itertools.islice(COLLECTION.problems(linted, selection.to_run(recipe.path)), MOST_PROBLEMS))


def is_committed(patch: str) -> bool:
    """Whether a patch is as git has it, or is in no repository. Upstream asks a description only of a changed one."""
    from ebmend import vcs

    if not any((folder / ".git").exists() for folder in Path(patch).absolute().parents):
        return True
    try:
        return vcs.committed(Path(patch)) == Path(patch).read_bytes()
    except (EbmendError, OSError):
        return False


def examine_patch(path: Path, rules: frozenset[str]) -> LintedPatchRecord:
    """Lint one patch file."""
    from ebmend.series.attempt import load_patch

    try:
        file = load_patch(path)
    except EbmendError as error:
        return LintedPatchRecord(rows_of([Problem("unreadable", 1, error.message, error.hint)]))
    ignores, subject = Ignores(file.patch.header.decode("latin-1")), Subject("patch", path.name)
    problems = ignores.kept(problem._replace(subject=subject) for problem in PATCH.problems(file.patch, rules))
    ignored = tuple(rule for rule in ("unused-patch", "identical-patch") if ignores.cover(rule, 1))
    return LintedPatchRecord(rows_of(problems), file.sha256, digest_of_changes(file.patch), ignored)


def rows_of(problems: Iterable[Problem]) -> list[tuple[object, ...]]:
    """Problems as a record holds them."""
    findings = (problem.found_in("") for problem in problems)
    return [found._replace(subject=found.subject and tuple(found.subject))[1:] for found in findings]  # type: ignore[arg-type]


def findings_in(path: Path, record: LintedPatchRecord | LintedRecipeRecord) -> Iterator[Finding]:
    """The findings that a record holds."""
    for line, rule, severity, message, hint, fixable, subject, upstream in record.findings:
        yield Finding(str(path), line, rule, severity, message, hint, fixable, subject and Subject(*subject), upstream)


def _unreadable(error: EbmendError | OSError) -> Problem:
    if isinstance(error, OSError):
        return Problem("unreadable", 1, f"cannot read {error.filename}: {error.strerror}")
    if not isinstance(error, RecipeError):
        return Problem("unreadable", 1, error.message, error.hint)
    if isinstance(error, MissingCommaError):
        return Problem("missing-comma", error.line, error.reason)
    subject = Subject("syntax") if isinstance(error, RecipeSyntaxError) else None
    return Problem("unreadable", error.line, error.reason, error.hint, subject=subject)
