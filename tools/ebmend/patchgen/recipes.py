"""Generated patches for recipes, under names that hide no other patch."""

from collections.abc import Mapping
from dataclasses import replace

from ebmend.patchgen.engine import GeneratedPatch
from ebmend.recipe.search import FileFinder
from ebmend.series.changes import PendingChanges
from ebmend.series.patch_store import PatchStore, numbered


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
