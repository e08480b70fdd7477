"""Mend what is safe to mend. Fixes are made one at a time, and the recipe is read and linted again after each."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ebmend.collection.users import find_users
from ebmend.errors import EbmendError
from ebmend.lint.examine import RecipeExamination
from ebmend.lint.finding import Finding, Problem
from ebmend.lint.run import Linter
from ebmend.recipe.text import RecipeText
from ebmend.series.changes import PendingChanges

_MOST_FIXES = 1000  # in one recipe
# These come first: until they are mended, a list does not have the items that its author meant.
_FIRST = ("missing-comma", "stray-whitespace", "duplicate-patch")


class Fixer:
    """Collects fixes in `changes`, and writes nothing itself."""

    def __init__(self, linter: Linter) -> None:
        self._linter = linter
        self.changes = PendingChanges()
        self.fixed: list[Finding] = []
        self.refused: list[EbmendError] = []
        self._edited_patches: set[str] = set()

    def fix(self, findings: Iterable[Finding]) -> None:
        """Mend the recipes that have fixable findings."""
        linter = self._linter
        for path in dict.fromkeys(finding.path for finding in findings if finding.fixable):
            self._fix_recipe(Path(path), lambda problem: True)
        # A checksum belongs to the patch, so it is updated in recipes that were not named too.
        for uses in find_users(map(Path, self._edited_patches), linter.eb_info, linter.settings).values():
            for use in uses:
                self._fix_recipe(Path(use.recipe), lambda problem: problem.edited_patch in self._edited_patches)

    def _fix_recipe(self, path: Path, wanted: Callable[[Problem], bool]) -> None:
        examined = self._linter.examine(path, self.changes.read(path))
        most = examined.finder.recipe.document.most_rereads(_MOST_FIXES) if examined.finder else _MOST_FIXES
        tried: set[tuple[str, str]] = set()
        for _ in range(most):
            candidates = [
                problem
                for problem in examined.problems
                if problem.fix and wanted(problem) and (problem.rule, problem.message) not in tried
            ]
            candidates = [problem for problem in candidates if self._linter.selection.kept([problem.found_in(path)])]
            if not candidates:
                return
            problem = min(candidates, key=lambda candidate: candidate.rule not in _FIRST)
            if after := self._try(path, examined, problem):
                examined = after
                self.fixed.append(problem.found_in(path))
                self._edited_patches.update(filter(None, [problem.edited_patch]))
            else:
                tried.add((problem.rule, problem.message))
        self.refused.append(EbmendError(f"{path}: stopped after trying {most:,} fixes", "run it again for the rest"))

    def _try(self, path: Path, before: RecipeExamination, problem: Problem) -> RecipeExamination | None:
        assert problem.fix
        try:
            data = problem.fix()
            if isinstance(data, str):
                data = RecipeText.decode(self.changes.read(path) or b"").encode(data, path)
        except EbmendError as error:
            self.refused.append(error)
            return None
        after = self._linter.examine(path, data)

        def count(examined: RecipeExamination, *key: str) -> int:
            return sum((other.rule, other.message)[: len(key)] == key for other in examined.problems)

        is_gone = count(after, problem.rule, problem.message) < count(before, problem.rule, problem.message)
        is_broken = any(count(after, rule) > count(before, rule) for rule in ("unreadable", "schema"))
        if not is_gone or is_broken:
            return None
        self.changes.write(path, data)
        return after
