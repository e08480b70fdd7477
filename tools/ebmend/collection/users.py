"""Which recipes of a repository use a patch."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend import fs, parallel
from ebmend.config import Settings, cpu_count
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import on_other_architectures, read_recipe
from ebmend.recipe.search import FileFinder, RepositoryLayout, files_under


class PatchUse(NamedTuple):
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
    uses: list[PatchUse] = []
    has_any = "patch" in recipe.document.text.text
    for variant in (
        recipe,
        *(on_other_architectures(recipe, eb_info.vocabulary, only_patched=True) if has_any else ()),
    ):
        finder = FileFinder(variant, eb_info.site, settings)
        for part, entry in variant.patches():
            path = finder.find(part, entry)
            uses.append(PatchUse(str(recipe.path), part.name, entry.filename, os.path.realpath(path) if path else None))
    return list(dict.fromkeys(uses))


def possible_users(patches: Iterable[Path], known: Container[str] = ()) -> Iterator[Path]:
    """The recipes, in the patches' repositories, that could use one. Telling takes a glance and no evaluation.

    Those whose uses are `known`, by absolute path, are given only if they are for the same software.
    """
    by_repository: dict[RepositoryLayout, set[Path]] = {}
    for patch in patches:
        by_repository.setdefault(RepositoryLayout.around_patch(patch), set()).add(Path(os.path.abspath(patch)).parent)
    for layout, folders in by_repository.items():
        names = tuple({folder.name for folder in folders})
        is_for_all = any(str(folder) in layout.roots for folder in folders)
        for path in files_under(layout.recipes, (".eb",)):
            if is_for_all or path.parent.name in names or path.name.rpartition("-")[0].startswith(names):
                yield path
                continue
            if str(path) in known:
                continue
            try:
                data = fs.read_bounded(path, MOST_BYTES, "recipe")
            except EbmendError:
                continue
            if b"alt_location" in data and any(os.fsencode(name) in data for name in names):
                yield path


def find_users(
    patches: Iterable[Path], eb_info: EasyBuildInfo, settings: Settings, progress: Progress = SILENT
) -> dict[Path, list[PatchUse]]:
    """Recipes that cannot be read are passed over."""
    real = {patch: os.path.realpath(patch) for patch in patches}

    def read(path: Path) -> list[PatchUse]:
        try:
            return uses_in(read_recipe(as_typed(path), eb_info.vocabulary), eb_info, settings)
        except EbmendError:
            return []

    by_name: dict[str, list[PatchUse]] = {}
    recipes = list(dict.fromkeys(possible_users(real)))
    for done, uses in enumerate(parallel.map_in_order(read, recipes, cpu_count(), chunk=100)):
        if len(recipes) > 200 and done % 100 == 0:
            progress.status("reading recipes", done, len(recipes))
        for use in uses:
            by_name.setdefault(os.path.basename(use.path or use.name), []).append(use)
    return {
        patch: [u for u in by_name.get(os.path.basename(path), []) if u.is_of(path)] for patch, path in real.items()
    }


def as_typed(path: Path) -> Path:
    """A path as short as the user would write it."""
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path
