"""What lint rules are given to look at. Each rule names one of the scopes at the end of this module."""

import ast
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.generations import Generations
from ebmend.collection.graph import DependencyGraph
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.lint.change import ChangeUnderReview
from ebmend.lint.finding import MOST_PROBLEMS, Problem
from ebmend.lint.registry import RuleScope
from ebmend.recipe.document import RecipeDocument
from ebmend.recipe.model import Dependency, Part, Recipe
from ebmend.recipe.read import recipe_of
from ebmend.recipe.search import FileFinder
from ebmend.recipe.spans import Brackets, SpanEdit, Spans

if TYPE_CHECKING:
    from ebmend.patch.model import Patch
    from ebmend.recipe.editor import RecipeEditor
    from ebmend.recipe.part_editor import PartEditor
    from ebmend.requirements.model import UnmetNeed
    from ebmend.requirements.unmet import RequirementChecker
    from ebmend.series.check import SeriesChecker, SeriesResult

_IGNORE = re.compile(r"ebmend: *ignore(-file)?(?:\[([^\[\]\n]*)\])?(?![\w\[-])")


class LintedRecipe:
    """One recipe, with what its rules share."""

    def __init__(self, document: RecipeDocument, eb_info: EasyBuildInfo, settings: Settings) -> None:
        self.document = document
        self.eb_info = eb_info
        self.vocabulary = eb_info.vocabulary
        self.settings = settings

    @cached_property
    def finder(self) -> FileFinder:
        """Raises `RecipeError` if the values make no recipe, so the rules of `DOCUMENT` cannot use it."""
        return FileFinder(recipe_of(self.document, self.vocabulary), self.eb_info.site, self.settings)

    @property
    def recipe(self) -> Recipe:
        return self.finder.recipe

    def collection(self) -> Collection:
        """The recipe's robot path, for a fix. Findings are cached by file, so they must not depend on it."""
        return Collection(self.finder.recipe_roots, self.eb_info, self.settings)

    @cached_property
    def spans(self) -> Spans:
        return Spans(self.document.text.text)

    @cached_property
    def literals(self) -> dict[str, list[ast.Constant]]:
        """Where each string is written."""
        found: dict[str, list[ast.Constant]] = {}
        for node in ast.walk(self.document.module):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.setdefault(node.value, []).append(node)
        return found

    def editor(self) -> "RecipeEditor":
        """An editor for a fix. Editors are imported on use, as most runs fix nothing."""
        from ebmend.recipe.editor import RecipeEditor

        return RecipeEditor(self.recipe, self.vocabulary)

    def part_editor(self, part: Part) -> "PartEditor":
        """Like `editor`, for one part's files and checksums."""
        from ebmend.recipe.part_editor import PartEditor

        return PartEditor(self.recipe, part, self.vocabulary)

    def fix(self, edits: Iterable[SpanEdit]) -> Callable[[], str]:
        """A fix that makes these edits."""
        return lambda: self.spans.edited(edits)

    def rewording(self, node: ast.expr | None, old: str, new: str) -> Callable[[], str] | None:
        """A fix for a string that is written out plainly, which keeps its quotes."""
        if not isinstance(node, ast.Constant) or node.lineno != node.end_lineno or not new:
            return None
        written = self.spans.text(*self.spans.of(node))
        if written.strip("'\"") != old:
            return None
        return self.fix([self.spans.replace(node, written.replace(old, new))])

    def removal(self, container: Any, index: int) -> Callable[[], str] | None:
        """A fix that takes an item out of a list that is written out."""
        display = self.document.evaluation.display_of(container)
        if not isinstance(display, ast.List) or self.document.node_of(container, index) is None:
            return None
        return lambda: self.spans.edited(Brackets(self.spans, display).remove(index))


class Ignores:
    """The `ebmend: ignore[rule, ...]` and `ebmend: ignore-file[rule, ...]` comments of a file."""

    def __init__(self, text: str) -> None:
        self._rules: dict[int, set[str]] = {}
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text) if "ebmend:" in text else (), 1):
            for whole_file, names in _IGNORE.findall(line):
                self._rules.setdefault(0 if whole_file else number, set()).update(
                    names.replace(",", " ").split() or "*"
                )

    def cover(self, rule: str, line: int) -> bool:
        """Whether a comment turns this rule off on this line."""
        return any({rule, "*"} & self._rules.get(key, set()) for key in (0, line)) if self._rules else False

    def kept(self, problems: Iterable[Problem]) -> list[Problem]:
        """The problems that no comment turns off, up to the limit for one file."""
        return list(itertools.islice((p for p in problems if not self.cover(p.rule, p.line)), MOST_PROBLEMS))


class RecipeWithSources(NamedTuple):
    """A recipe whose series `check` has tried."""

    recipe: Recipe
    series: "SeriesResult"
    settings: Settings


class RecipeRequirements(NamedTuple):
    """What a recipe's sources require and will not find."""

    unmet: Sequence["UnmetNeed"]
    checker: "RequirementChecker"


class RecipeInCollection(NamedTuple):
    """A recipe, and the robot path on which its dependencies are resolved."""

    recipe: IndexedRecipe
    collection: Collection
    graph: DependencyGraph
    generations: Generations
    change: ChangeUnderReview | None
    read: Recipe | None = None
    """The whole recipe, where it has been read. Only fixes need it."""

    @classmethod
    def alone(cls, recipe: Recipe, collection: Collection, change: ChangeUnderReview | None) -> "RecipeInCollection":
        """For one recipe, which need not be saved as it is."""
        entry = collection.entry_for(recipe)
        collection.prefer([entry])
        return cls(entry, collection, DependencyGraph(collection), Generations(collection), change, recipe)

    def version_fix(self, dependency: Dependency, version: str) -> Callable[[], str]:
        """A fix that gives a dependency another version."""

        def fix() -> str:
            from ebmend.recipe.dependency_editor import DependencyEditor

            assert self.read
            editor = DependencyEditor(self.read, self.collection.eb_info.vocabulary)
            if dependency in self.read.dependencies:
                editor.set_version(self.read.dependencies.index(dependency), version)
            if editor.recipe is self.read:
                message = f"{self.read.path}:{dependency.line}: the version of {dependency.name} is computed"
                raise EbmendError(message, f"set it to {version!r}")
            return editor.recipe.document.text.text

        return fix


# Records are plain data, since they cross processes and go into the cache.
class LintedRecipeRecord(NamedTuple):
    """What examining one recipe gave."""

    findings: Sequence[Sequence[Any]]
    """Without their path, which depends on how the file was named."""
    uses: Sequence[str] | None = None
    """The real paths of its patches. None if it cannot be read."""
    applied: Sequence[str] = ()
    """Those that are neither copied nor downloaded."""


class LintedPatchRecord(NamedTuple):
    """What examining one patch gave."""

    findings: Sequence[Sequence[Any]]
    sha256: str | None = None
    changes: str | None = None
    """A digest of its hunks alone, the same for patches that differ only in descriptions, dates and footers."""
    ignored: Sequence[str] = ()
    """The rules about whole repositories that its description turns off."""


class LintedFiles(NamedTuple):
    """All files of one run, after each was examined alone."""

    recipes: Mapping[Path, LintedRecipeRecord]
    patches: Mapping[Path, LintedPatchRecord]
    named_patches: Mapping[str, Path]
    """Those that were asked for, by real path. The others came with a recipe."""
    counts: Callable[[str, Path], bool]
    """Whether a rule is selected for a file."""
    examine: Callable[[Sequence[Path]], Mapping[Path, LintedRecipeRecord]]
    """Gives the records of further recipes."""


DOCUMENT = RuleScope[LintedRecipe]()
"""A recipe's text and values, even where they make no recipe."""
RECIPE = RuleScope[LintedRecipe]()
"""A recipe that could be read, and the files that it names."""
PATCH: "RuleScope[Patch]" = RuleScope()
"""One patch file."""
SOURCES = RuleScope[RecipeWithSources]()
"""A recipe and its sources, which only `check` has."""
REQUIREMENTS = RuleScope[RecipeRequirements]()
"""A recipe's sources against all that it loads, which only `check` has."""
BUILD: "RuleScope[SeriesChecker]" = RuleScope()
"""A recipe, with the means to lay out and patch its sources, which only `check` has."""
COLLECTION = RuleScope[RecipeInCollection]()
"""A recipe among the others on the robot path."""
REPOSITORY = RuleScope[LintedFiles]()
"""All files of a run. Each problem names its `path`."""
