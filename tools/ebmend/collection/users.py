"""Which recipes of a repository use a patch."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.collection.entry import IndexedPatch, IndexedRecipe, patches_of
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.model import Recipe
from ebmend.recipe.search import FileFinder, RepositoryLayout, SearchPath, paths_under


class PatchUse(NamedTuple):
    """One recipe's use of one patch."""

    recipe: str
    part: str | None
    name: str
    path: str | None
    """The file that eb would take, with links resolved."""

    def is_of(self, patch: str) -> bool:
        """`patch` is a real path. One that is gone is known by its name."""
        return self.path == patch if self.path else os.path.basename(patch) == self.name and not os.path.exists(patch)


def uses_in(recipe: Recipe, eb_info: EasyBuildInfo, settings: Settings) -> list[PatchUse]:
    """The patches that a recipe has on any architecture."""
    patches = patches_of(recipe, eb_info.vocabulary)
    return located(str(recipe.path), patches, FileFinder(recipe, eb_info.site, settings))


def indexed_uses(recipe: IndexedRecipe, eb_info: EasyBuildInfo, settings: Settings) -> list[PatchUse]:
    """Like `uses_in`, for a recipe of the index."""
    path = as_typed(Path(recipe.path))
    return located(
        str(path), recipe.patches, SearchPath(path, recipe.name, eb_info.site, settings, is_data=recipe.is_data)
    )


def located(recipe: str, patches: Iterable[IndexedPatch], search: SearchPath) -> list[PatchUse]:
    """A recipe's patches, each with the file that eb would take."""
    uses = []
    for patch in patches:
        places = search.places_of(patch.name, patch.alt_location, extension=patch.of_extension)
        path = next(filter(fs.is_file, places), None)
        uses.append(PatchUse(recipe, patch.part, patch.name.rpartition("/")[2], path and os.path.realpath(path)))
    return list(dict.fromkeys(uses))


def possible_users(patches: Iterable[Path], known: Container[str] = ()) -> Iterator[Path]:
    """The recipes, in the patches' repositories, that could use one. Telling takes a glance and no evaluation.

    Those whose uses are `known`, by absolute path, are given only if they are for the same software.
    """
    by_repository: dict[RepositoryLayout, set[Path]] = {}
    for patch in patches:
        by_repository.setdefault(RepositoryLayout.around_patch(patch), set()).add(Path(os.path.abspath(patch)).parent)
    for layout, folders in by_repository.items():
        names = {folder.name for folder in folders}
        starts = tuple(names)
        is_for_all = any(str(folder) in layout.roots for folder in folders)
        for path in paths_under(str(layout.recipes), (".eb",)):
            folder, _, file = path.rpartition("/")
            if is_for_all or folder.rpartition("/")[2] in names or file.rpartition("-")[0].startswith(starts):
                yield Path(path)
                continue
            if path in known:
                continue
            try:
                data = fs.read_bounded(Path(path), MOST_BYTES, "recipe")
            except EbmendError:
                continue
            if b"alt_location" in data and any(os.fsencode(name) in data for name in names):
                yield Path(path)


def find_users(
    patches: Iterable[Path], eb_info: EasyBuildInfo, settings: Settings, progress: Progress = SILENT
) -> dict[Path, list[PatchUse]]:
    """The recipes that use each patch. Those that cannot be read are passed over."""
    real = {patch: os.path.realpath(patch) for patch in patches}
    roots = {str(RepositoryLayout.around_patch(patch).recipes) for patch in real}
    with Collection(roots, eb_info, settings, progress) as collection:
        recipes = collection.index.get_all(list(dict.fromkeys(map(str, possible_users(real)))))
    by_name: dict[str, list[PatchUse]] = {}
    for recipe in recipes:
        for use in indexed_uses(recipe, eb_info, settings) if recipe.patches else ():
            by_name.setdefault(os.path.basename(use.path or use.name), []).append(use)
    return {
        patch: [u for u in by_name.get(os.path.basename(path), []) if u.is_of(path)] for patch, path in real.items()
    }


def as_typed(path: Path) -> Path:
    """A path as short as the user would write it."""
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path
