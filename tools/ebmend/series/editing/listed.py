"""The patches that one part of a recipe lists, and the sources under them."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.patch.apply import ApplyOptions
from ebmend.patch.level import intended_level
from ebmend.patch.model import Patch
from ebmend.patch.result import ApplyResult
from ebmend.patch.tree import Tree
from ebmend.recipe.model import Part, PatchEntry, Recipe
from ebmend.series.attempt import attempt, copy, copy_target, load_patch
from ebmend.series.membership import find_part
from ebmend.series.unpacked import UnpackedSources
from ebmend.sources.obtain import Fetcher, FetchResult


class LoadedPatch(NamedTuple):
    """An entry of `patches`, with its file read."""

    entry: PatchEntry
    path: Path
    sha256: str
    patch: Patch | None
    """None for a file that is copied."""

    def copy_target(self, tree: Tree, place: str | None) -> str | None:
        """The path in the tree to which this entry's file is copied."""
        return copy_target(self.path, self.entry.filename, tree, place)

    def apply(self, tree: Tree, place: str | None) -> ApplyResult:
        """The verdict is never `unchecked`."""
        if self.patch is None:
            return copy(self.path, self.entry.filename, tree, place)
        if place is None:
            raise EbmendError(f"{self.entry.name} is applied outside the build folder", "correct its `sourcepath`")
        outcome = attempt(self.patch, tree, ApplyOptions(place, self.entry.level), self.entry.opts)
        if outcome.verdict == "unchecked":
            raise EbmendError(
                f"cannot apply {self.entry.name}: {outcome.problems[0].message}", outcome.problems[0].hint
            )
        return outcome

    def level_meant(self, outcome: ApplyResult, tree: Tree, folder: str) -> int:
        """The level that its names are written for, also where eb finds none or takes the wrong file."""
        is_doubtful = not outcome.applied and self.entry.level is None and outcome.lacks_files
        if outcome.level is not None and not is_doubtful:
            return outcome.level
        if self.entry.level is not None:
            return self.entry.level
        return intended_level(self.patch.sections[0].label, tree, folder) if self.patch and self.patch.sections else 1


def series_of(part: Part) -> list[PatchEntry]:
    """The entries of a part's `patches`, without those that are applied after the installation."""
    return [entry for entry in part.patches if entry.parameter == "patches"]


def choose_part(recipe: Recipe, name: str | None) -> Part:
    """Find the named part, and refuse one that has no sources to patch."""
    part = find_part(recipe, name)
    if part.sources or (part.kind == "extension" and recipe.main.sources):
        return part
    patched = [other.name for other in recipe.parts if other.name and other.patches]
    hint = "name an extension or component with --part" + (
        f"; these have patches: {', '.join(patched)}" * bool(patched)
    )
    raise EbmendError(f"{name or recipe.path} has no sources of its own", hint)


def load_series(fetcher: Fetcher, part: Part) -> list[LoadedPatch]:
    """Read the part's patches. One that is missing is an error."""
    series = []
    for entry in series_of(part):
        found = fetcher.obtain_patch(part, entry)
        if found.path is None:
            where = f"{entry.name} is not in {', '.join(fetcher.finder.roots(entry.alt_location))}"
            hint = found.hint or "put it beside the recipe, or take it out with `ebmend patch remove`"
            raise EbmendError(found.failure if found.hint and found.failure else where, hint)
        if entry.copy is None:
            series.append(LoadedPatch(entry, *load_patch(found.path)))
        else:
            series.append(LoadedPatch(entry, found.path, fs.digest(found.path), None))
    return series


def earlier_parts(recipe: Recipe, part: Part) -> list[Part]:
    """The parts whose patches are already in the sources when this one's turn comes."""
    if part.kind == "main" or (part.kind == "extension" and part.sources):
        return []
    before = recipe.parts[: next(index for index, other in enumerate(recipe.parts) if other is part)]
    names = {source.name for source in part.sources}
    return [
        other
        for other in before
        if other.kind == "main"
        or (other.kind == part.kind and (not other.sources or names & {source.name for source in other.sources}))
    ]


def lay_out(unpacked: UnpackedSources, fetcher: Fetcher, part: Part, stand_in: Path | None) -> None:
    """Make the stage's tree what the part's first patch finds. `stand_in` replaces the part's first source."""
    recipe, earlier = fetcher.finder.recipe, earlier_parts(fetcher.finder.recipe, part)
    first = (part.sources or recipe.main.sources)[0]

    def add(parts: Iterable[Part]) -> None:
        for owner, source in [(other, source) for other in parts for source in other.sources]:
            if not unpacked.lacks(owner, source):
                continue
            found = FetchResult(source, stand_in) if stand_in and source.name == first.name else None
            found = found or fetcher.obtain(owner, source)
            if found.mismatch and found.path:
                hint = "delete it to download it again, or use it as it is with --source"
                raise EbmendError(f"{found.path} does not have the checksum that {recipe.path.name} gives", hint)
            unpacked.add(owner, source, found, recipe.main)

    add([*earlier, part])
    if gap := unpacked.gap_for(first):
        raise EbmendError(gap.message, gap.hint or "give the sources with --source")
    home = unpacked.place(part, recipe.main, "")
    if part.kind == "component" and (not home or unpacked.tree.kind(home) is None):
        add(other for other in recipe.parts if other.kind == "component")  # eb unpacks them all side by side
    for other in earlier:
        for item in load_series(fetcher, other):
            unpacked.tree = item.apply(unpacked.tree, unpacked.place_of(other, recipe.main, item.entry)).tree


def file_names(series: Sequence[LoadedPatch]) -> set[str]:
    """Every path that the headers of these patches name."""
    return {name for item in series if item.patch for name in item.patch.file_names}


def sha256_of(data: bytes) -> str:
    """The SHA-256 of some bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()
