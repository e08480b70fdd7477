"""PyTorch's `excluded_tests`: test files without `.py`, by architecture, with `''` for all."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ebmend.config import Settings
from ebmend.lint.context import LintedRecipe
from ebmend.lint.finding import Problem
from ebmend.progress import SILENT
from ebmend.recipe.document import RecipeDocument
from ebmend.recipe.model import Recipe
from ebmend.series.check import SeriesResult
from ebmend.series.stage import Stage
from ebmend.wording import did_you_mean

# Names that run_test.py knows although no file has them.
_WITHOUT_A_FILE = ("doctests", "cpp/", "test_cpp_extensions_aot_", "test_autoload_")


def _entries(document: RecipeDocument) -> Iterator[tuple[Any, list[Any], int, int]]:
    """Architecture, list, index and line of each excluded test. Those for all architectures come first."""
    groups = document.parameters.get("excluded_tests")
    for arch, tests in sorted(groups.items(), key=lambda group: bool(group[0])) if isinstance(groups, dict) else ():
        for index, test in enumerate(tests) if isinstance(tests, list) else ():
            if isinstance(test, str):
                yield arch, tests, index, document.line_of(tests, index, document.line_of_parameter("excluded_tests"))


def spelling(subject: LintedRecipe) -> Iterator[Problem]:
    seen: dict[tuple[Any, str], int] = {}
    for arch, tests, index, line in _entries(subject.document):
        test = tests[index]
        name = test.strip().removesuffix(".py")
        if first := seen.get((arch, name)) or seen.get(("", name)):
            message = f"{name} is excluded already, on line {first}"
            yield Problem("excluded-test-duplicate", line, message, None, subject.removal(tests, index))
        seen.setdefault((arch, name), line)
        if test.strip().endswith(".py"):
            fix = subject.rewording(subject.document.node_of(tests, index), test, name)
            message = f"{test.strip()} excludes nothing, as tests are named without .py"
            yield Problem("excluded-test-suffix", line, message, f"write {name!r}", fix)


def absent(recipe: Recipe, series: SeriesResult, settings: Settings) -> Iterator[Problem]:
    entries = list(_entries(recipe.document))
    if not entries or not recipe.main.sources or series.sources[0].path is None:
        return
    patched = [hunk.file for patch in series.patches if patch.applied for hunk in patch.hunks]
    with contextlib.ExitStack() as stack:
        stage = Stage((), settings, SILENT, stack)
        stage.add(recipe.main, recipe.main.sources[0], series.sources[0])
        folder = stage.place(recipe.main, recipe.main, "test")
        if stage.gaps or folder is None or stage.tree.kind(folder) != "folder":
            return
        for _, tests, index, line in entries:
            name = tests[index].strip().removesuffix(".py")
            found = stage.tree.kind(f"{name}.py", folder) or stage.tree.kind(name, folder)
            if not found and not name.startswith(_WITHOUT_A_FILE) and f"test/{name}.py" not in patched:
                elsewhere = stage.tree.files.named(name.rpartition("/")[2] + ".py")
                moved = [path[len(folder) + 1 : -3] for path in elsewhere if path.startswith(folder + "/")]
                hint = did_you_mean(name, moved) or (
                    f"did you mean {moved[0]}?" if moved else "it may be gone; remove it"
                )
                yield Problem("excluded-test-missing", line, f"test/{name}.py is not in the sources", hint)
