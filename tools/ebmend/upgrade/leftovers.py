"""Find where a new recipe still has the old version number."""

import re

from ebmend.recipe.model import Recipe
from ebmend.wording import some_of


def leftover_notes(recipe: Recipe, old_version: str) -> list[str]:
    """A note that lists the lines. Those of patches and crates do not count, as these have versions of their own."""
    mention = re.compile(rf"(?<![\d.]){re.escape(old_version)}(?!\.?\d)")
    crates = [source for source in recipe.main.sources if source.is_crate and old_version in source.name]
    files = {*(entry.name for _, entry in recipe.patches()), *(crate.name for crate in crates)}
    of_crates = {crate.line for crate in crates}
    lines = [
        str(number)
        for number, line in enumerate(recipe.document.text.text.splitlines(), 1)
        if mention.search(line) and number not in of_crates and not any(file in line for file in files)
    ]
    return [f"{recipe.path.name} still says {old_version} on line {some_of(lines)}"] if lines else []
