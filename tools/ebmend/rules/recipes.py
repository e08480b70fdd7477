"""Generated patches for recipes, under names that hide no other patch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ebmend.progress import Progress
from ebmend.recipe.search import Finder, Layout
from ebmend.rules.engine import Generated, numbered
from ebmend.rules.sources import Sources, open_recipe
from ebmend.series.changes import Changes
from ebmend.series.membership import Membership, Placing

Make = Callable[[Sources, Path], Generated]
"""From the sources, and the folder whose git settings name the author."""


def named_freely(
    patch: Generated, finder: Finder, changes: Changes, others: Mapping[str, Generated] | None = None
) -> Generated:
    """With a number in its name if another patch has that: one that eb would find, or one of `others`."""
    home = Layout.around(finder.recipe.path).home_of_patches(finder.recipe)

    def stored(name: str) -> bytes | None:
        if others and name in others:
            return others[name].data
        places = [*map(Path, finder.candidates(name)), home / name]
        return next(filter(None, map(changes.read, places)), None)

    names = numbered(patch.name.removesuffix(".patch"))
    return replace(patch, name=next(name for name in names if stored(name) in (None, patch.data)))


def for_recipes(
    make: Make, paths: Sequence[Path], membership: Membership, source: Path | None, progress: Progress, *, add: bool
) -> tuple[list[Generated], list[str]]:
    """The patches, and notes. Recipes share a patch where it comes out the same for them."""
    made, notes = dict[str, Generated](), list[str]()
    for path in paths:
        finder = Finder(membership.read(path), membership.facts.site, membership.settings)
        with open_recipe(finder, membership.settings, source, progress) as sources:
            notes += sources.notes
            patch = make(sources, path.parent)
            patch = next((other for other in made.values() if other.fits(sources, patch)), patch)
        patch = named_freely(patch, finder, membership.changes, made)
        made[patch.name] = patch
        if add:
            notes += membership.add(path, patch.name, patch.data, Placing(level=patch.level))
    return list(made.values()), notes
