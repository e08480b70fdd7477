"""Names for the new recipe and its patches, under which nothing is overwritten or hidden."""

import os
import re
from pathlib import Path

from ebmend.collection.users import as_typed
from ebmend.errors import EbmendError
from ebmend.patchgen.engine import numbered
from ebmend.recipe.model import Part, PatchEntry, Recipe
from ebmend.recipe.search import FileFinder, RepositoryLayout, letter_of
from ebmend.series.changes import PendingChanges

_UNSAFE = re.compile(r"[^\w.+-]+", re.A)


def recipe_path(old: Recipe, new: Recipe, part: Part) -> Path:
    """eb's name for the new recipe. A bundle that keeps its version gets the part's name and version as well."""
    stem = f"{new.name}-{new.full_version}"
    if new.full_version == old.full_version:
        stem += f"-{part.name}-{part.version}"
    return old.path.with_name(_UNSAFE.sub("-", stem).lstrip(".-") + ".eb")


def store_patch(
    finder: FileFinder, part: Part, entry: PatchEntry, wanted: str, data: bytes, changes: PendingChanges
) -> Path:
    """A file that holds these bytes already is shared. One with other bytes makes the name get a number."""
    layout, location = RepositoryLayout.around(finder.recipe.path), entry.alt_location
    stem = _UNSAFE.sub("-", wanted.rpartition("/")[2]).lstrip(".-").removesuffix(".diff").removesuffix(".patch")
    for name in numbered(stem):
        places = [Path(at) for at in finder.candidates(name, location, extension=part.kind == "extension")]
        target = layout.home_of_patches(finder.recipe) / name
        if location and target not in places:
            target = Path(layout.roots[-1], letter_of(location), location, name)
        if target not in places:
            hint = f"check the `alt_location` of {entry.name} in {finder.recipe.path}"
            raise EbmendError(f"eb would not find a patch in {target.parent}", hint)
        taken = [at for at in places if os.path.lexists(at)]
        if all(at.is_file() and changes.read(at) == data for at in taken) and changes.read(target) in (None, data):
            break
    changes.write(target, data)
    return as_typed(target)
