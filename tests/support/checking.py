"""Check a recipe's series in this process."""

from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.series.check import check_series
from ebmend.series.scope import CheckScope


def series_of(path, eb_info, settings, *, mirrors=(), **scope):
    """Downloads go to `sources` beside the recipe."""
    site = eb_info.site._replace(source_paths=[str(path.parent / "sources")], mirrors=mirrors)
    return check_series(
        FileFinder(read_recipe(path, eb_info.vocabulary), site, settings), settings, CheckScope(**scope)
    )


def verdicts_of(series):
    return [patch.verdict for patch in series.patches]


def change(name, old="one", new="ONE"):
    """A patch for a file with one line."""
    return f"Shout.\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"
