"""Add an R package to a recipe's extensions, as another recipe lists it."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.versions import VersionKey, version_key
from ebmend.errors import EbmendError
from ebmend.recipe.extension_list import copy_extension, is_portable
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.read import read_recipe, reread
from ebmend.requirements.model import Need, UnmetNeed
from ebmend.requirements.unmet import RequirementChecker

_MOST_TRIED = 3


class CopiedExtension(NamedTuple):
    """A recipe with a new extension, and where its entry comes from."""

    recipe: Recipe
    version: str
    origin: str
    """The other recipe's file name."""


def with_r_extension(checker: RequirementChecker, unmet: UnmetNeed) -> CopiedExtension:
    """Put the package above the extension that needs it. Its source must be on this machine or downloadable."""
    recipe, need, vocabulary = checker.recipe, unmet.need, checker.collection.eb_info.vocabulary
    failures = []
    for other, entry in itertools.islice(_entries(checker, need), _MOST_TRIED):
        draft = reread(recipe, copy_extension(recipe, entry, unmet.part, vocabulary), vocabulary)
        part = next(part for part in draft.parts if part.name == entry.name)
        found = checker.for_draft(draft).fetcher.obtain(part, part.sources[0]) if part.sources else None
        if found and found.path and not found.mismatch:
            return CopiedExtension(draft, entry.version, other.file_name)
        failures.append((found and found.failure) or f"its source does not have the checksum in {other.file_name}")
    why = failures[0] if failures else "no other recipe has a version that fits and needs no patch or option"
    raise EbmendError(f"cannot add {need}: {why}", "add the extension by hand")


def _entries(checker: RequirementChecker, need: Need) -> Iterator[tuple[IndexedRecipe, Part]]:
    """One for each version: the newest that is used with this R or an older one, and then the oldest of the rest."""
    collection, limits = checker.collection, checker.limits_on(need.key)
    own = max(_r_version(one) for one in (checker.indexed, *checker.at_build_time.recipes))
    # Reading the whole collection would take seconds, and nearly all recipes for R have it in their names.
    named = collection.index.get_all([path for name, path in collection.paths().items() if "-R-" in f"-{name}"])
    listed = [
        (other, part.version)
        for other in (*named, *collection.built_with([checker.recipe.toolchain]))
        for part in (other.extensions if other.language == "R" else ())
        if part.name == need.name and all(limit.allows(part.version) for limit in limits)
    ]
    listed.sort(key=lambda pair: version_key(pair[1]))
    usable, seen = [pair for pair in reversed(listed) if _r_version(pair[0]) <= own], set[str]()
    for other, version in (*usable, *listed):
        parts = () if version in seen else read_recipe(Path(other.path), collection.eb_info.vocabulary).parts
        entries = (part for part in parts if (part.kind, part.name, part.version) == ("extension", need.name, version))
        if entry := next(filter(is_portable, entries), None):
            seen.add(version)
            yield other, entry


def _r_version(recipe: IndexedRecipe) -> VersionKey:
    versions = {one.name: one.version for one in recipe.dependencies} | {recipe.name: recipe.version}
    return version_key(versions.get("R", ""))
