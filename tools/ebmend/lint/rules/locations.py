"""Where upstream keeps a recipe and its patches, and with what permissions. They count with `--profile upstream`."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import upstream_rule
from ebmend.lint.scopes import RECIPE, LintedRecipe
from ebmend.recipe.search import letter_of


def _upstream_root(recipe: Path) -> Path | None:
    """A recipe outside such a tree has not been put in its place yet, which `pr new` does."""
    folders = Path(os.path.abspath(recipe)).parents
    return next((folder for folder in folders if folder.parts[-2:] == ("easybuild", "easyconfigs")), None)


@upstream_rule("file-location", scope=RECIPE, error="The recipe or a patch is not in its software's folder.")
def file_locations(linted: LintedRecipe) -> Iterator[Problem]:
    """Upstream takes the name from the text, so it must be written out."""
    recipe, line = linted.recipe, linted.document.line_of_parameter("name")
    if not re.search(rf"""^[ \t]*name\s*=\s*(['"]){re.escape(recipe.name)}\1""", linted.document.text.text, re.M):
        yield Problem(
            "file-location",
            line,
            "the name is computed, so the folder cannot be told from the text",
            f"write name = {recipe.name!r}",
        )
    if not (root := _upstream_root(recipe.path)):
        return
    inner = f"{letter_of(recipe.name)}/{recipe.name}"
    if Path(os.path.abspath(recipe.path)).parent != root / inner:
        yield Problem("file-location", line, f"it belongs in easybuild/easyconfigs/{inner}", "move it there")
        return
    for part, entry in recipe.patches():
        home = entry.alt_location or recipe.name
        place = root / letter_of(home) / home / entry.name
        if entry.name.endswith(".patch") and not os.path.isfile(place) and (found := linted.finder.find(part, entry)):
            message = (
                f"{entry.name} is in {found.parent}, and belongs in easybuild/easyconfigs/{letter_of(home)}/{home}"
            )
            yield Problem(
                "file-location",
                entry.line,
                message,
                "copy it there, or use `alt_location`",
                subject=Subject("patch", entry.name),
            )


@upstream_rule("name-clash", scope=RECIPE, error="Other software has the same name but for its case.")
def name_clashes(linted: LintedRecipe) -> Iterator[Problem]:
    name, others = linted.recipe.name, set()
    for root in linted.finder.recipe_roots:
        with contextlib.suppress(OSError):
            others |= {other for other in os.listdir(f"{root}/{letter_of(name)}") if other.lower() == name.lower()}
    for other in sorted(others - {name}):
        message = f"there is software called {other}, and some file systems cannot tell the two apart"
        yield Problem(
            "name-clash", linted.document.line_of_parameter("name"), message, f"write {other}, if it is the same"
        )


@upstream_rule("file-mode", scope=RECIPE, error="The recipe is executable.")
def file_mode(linted: LintedRecipe) -> Iterator[Problem]:
    """Upstream also wants it readable by all, but git passes on only the owner's executable bit."""
    with contextlib.suppress(OSError):
        if os.stat(linted.recipe.path).st_mode & stat.S_IXUSR:
            yield Problem("file-mode", 1, "the file is executable", f"chmod a-x {linted.recipe.path.name}")
