"""All versions of a piece of software share `checksums.json`, so a recipe brings its entries and not the file."""

from collections.abc import Iterable
from typing import Any

from ebmend.recipe.model import Recipe
from ebmend.recipe.search import FileFinder

NAME = "checksums.json"


def entries_for(finder: FileFinder, variants: Iterable[Recipe]) -> dict[str, Any]:
    """The entries of `checksums.json` against which eb would verify the recipe's files."""
    files = (entry for variant in variants for part in variant.parts for entry in part.files)
    names = [entry.name for entry in files if entry.checksum is None or finder.site.json_checksums_first]
    return {name: finder.json_checksums[name] for name in names if name in finder.json_checksums}
