"""Find the patches that other recipes of some software have, and one recipe lacks."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.recipe.model import Part, PatchEntry
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.series.patch_store import topic_of


class OtherPatch(NamedTuple):
    """A patch of another recipe. `finder` and `part` are that recipe's."""

    finder: FileFinder
    part: Part
    entry: PatchEntry
    file: Path


def patches_of_others(
    others: Iterable[IndexedRecipe],
    known: Iterable[str],
    eb_info: EasyBuildInfo,
    settings: Settings,
    is_wanted: Callable[[str | None, str], bool] = lambda part, name: True,
) -> Iterator[OtherPatch]:
    """Yield each patch once, from the first recipe that has it. Names that differ only in the version count as one.

    `known` names the patches to leave out, and `is_wanted` is asked with the names of the part and the patch.
    Entries that copy a file or have `opts` are left out too, as are recipes that cannot be read.
    """
    topics = set(map(topic_of, known))

    def is_new(part: str | None, name: str) -> bool:
        return topic_of(name) not in topics and is_wanted(part, name)

    for other in others:
        if not any(is_new(patch.part, patch.name) for patch in other.patches):
            continue
        with contextlib.suppress(EbmendError):
            recipe = read_recipe(Path(other.path), eb_info.vocabulary)
            finder = FileFinder(recipe, eb_info.site, settings)
            for part, entry in recipe.patches():
                is_plain = entry.parameter == "patches" and entry.copy is None and not entry.opts
                if is_plain and is_new(part.name, entry.name) and (file := finder.find(part, entry)):
                    topics.add(topic_of(entry.name))
                    yield OtherPatch(finder, part, entry, file)
