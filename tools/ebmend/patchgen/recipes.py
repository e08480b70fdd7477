"""Generated patches for recipes, under names that hide no other patch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ebmend.patchgen.engine import GeneratedPatch
from ebmend.progress import Progress
from ebmend.recipe.search import FileFinder
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession, PatchPosition
from ebmend.series.patch_store import PatchStore, numbered
from ebmend.series.source_tree import SourceTree, open_recipe

Make = Callable[[SourceTree, Path], GeneratedPatch]
"""From the sources, and the folder whose git settings name the author."""


def named_freely(
    patch: GeneratedPatch,
    finder: FileFinder,
    changes: PendingChanges,
    others: Mapping[str, GeneratedPatch] | None = None,
) -> GeneratedPatch:
    """Put a number in the patch's name if another patch has that: one that eb would find, or one of `others`."""
    store, others = PatchStore(finder, changes), others or {}
    names = numbered(patch.name.removesuffix(".patch"))
    free = (name for name in names if others.get(name, patch).data == patch.data and store.is_free(name, patch.data))
    return replace(patch, name=next(free))


def for_recipes(
    make: Make, paths: Sequence[Path], membership: EditSession, source: Path | None, progress: Progress, *, add: bool
) -> tuple[list[GeneratedPatch], list[str]]:
    """The patches, and notes. Recipes share a patch where it comes out the same for them."""
    made, notes = dict[str, GeneratedPatch](), list[str]()
    for path in paths:
        finder = FileFinder(membership.read(path), membership.eb_info.site, membership.settings)
        with open_recipe(finder, membership.settings, source, progress) as sources:
            notes += sources.notes
            patch = make(sources, path.parent)
            patch = next((other for other in made.values() if other.fits(sources, patch)), patch)
        patch = named_freely(patch, finder, membership.changes, made)
        made[patch.name] = patch
        if add:
            notes += membership.add(path, patch.name, patch.data, PatchPosition(level=patch.level))
    return list(made.values()), notes
