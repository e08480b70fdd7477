"""PyTorch's `excluded_tests`: test files without `.py`, by architecture, with `''` for all."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import DOCUMENT, SOURCES, LintedRecipe, RecipeWithSources
from ebmend.progress import SILENT
from ebmend.recipe.document import RecipeDocument
from ebmend.series.unpacked import UnpackedSources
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


@rule("excluded-test-suffix", scope=DOCUMENT, error="An excluded test ends in .py, so it excludes nothing.", fixes=True)
@rule("excluded-test-duplicate", scope=DOCUMENT, warning="A test is excluded twice.", fixes=True)
def spelling(linted: LintedRecipe) -> Iterator[Problem]:
    seen: dict[tuple[Any, str], int] = {}
    for arch, tests, index, line in _entries(linted.document):
        test = tests[index]
        name = test.strip().removesuffix(".py")
        if first := seen.get((arch, name)) or seen.get(("", name)):
            message = f"{name} is excluded already, on line {first}"
            yield Problem(
                "excluded-test-duplicate",
                line,
                message,
                None,
                linted.removal(tests, index),
                subject=Subject("test", name),
            )
        seen.setdefault((arch, name), line)
        if test.strip().endswith(".py"):
            fix = linted.rewording(linted.document.node_of(tests, index), test, name)
            message = f"{test.strip()} excludes nothing, as tests are named without .py"
            yield Problem("excluded-test-suffix", line, message, f"write {name!r}", fix, subject=Subject("test", name))


@rule("excluded-test-missing", scope=SOURCES, warning="An excluded test is not in the sources. Only `check` can tell.")
def absent(checked: RecipeWithSources) -> Iterator[Problem]:
    recipe, series, settings = checked
    entries = list(_entries(recipe.document))
    if not entries or not recipe.main.sources or series.sources[0].path is None:
        return
    patched = [hunk.file for patch in series.patches if patch.applied for hunk in patch.hunks]
    with contextlib.ExitStack() as stack:
        stage = UnpackedSources((), settings, SILENT, stack)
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
                yield Problem(
                    "excluded-test-missing",
                    line,
                    f"test/{name}.py is not in the sources",
                    hint,
                    subject=Subject("test", name),
                )
