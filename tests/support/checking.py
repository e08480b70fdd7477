"""Check a recipe's series in this process."""

from dataclasses import replace

from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import Finder
from ebmend.series.check import Scope, check_series


def series_of(path, facts, settings, *, mirrors=(), **scope):
    """Downloads go to `sources` beside the recipe."""
    site = replace(facts.site, source_paths=[str(path.parent / "sources")], mirrors=mirrors)
    return check_series(Finder(read_recipe(path, facts.language), site, settings), settings, Scope(**scope))


def verdicts_of(series):
    return [patch.verdict for patch in series.patches]


def change(name, old="one", new="ONE"):
    """A patch for a file with one line."""
    return f"Shout.\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"
