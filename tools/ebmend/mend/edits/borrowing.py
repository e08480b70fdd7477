"""Take a patch from another recipe of the same software, if it is likely to fix the failure."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from patiencediff import PatienceSequenceMatcher

from ebmend.collection.robot import Collection
from ebmend.collection.versions import version_key
from ebmend.errors import EbmendError
from ebmend.mend.edits.includes import add_patch
from ebmend.mend.edits.model import Failure, RecipeEdit
from ebmend.mend.edits.places import named_place, place_in
from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.model import Patch
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import Tree
from ebmend.port.model import OriginalPatch, Versions
from ebmend.port.series import port_series, ported_name
from ebmend.progress import Progress
from ebmend.recipe.model import Recipe
from ebmend.recipe.search import FileFinder
from ebmend.series.attempt import load_patch
from ebmend.series.membership import EditSession, PatchPosition, find_part
from ebmend.series.other_recipes import OtherPatch, patches_of_others
from ebmend.series.source_tree import SourceTree
from ebmend.sources.obtain import Fetcher

_NEAR = 3  # lines
_LEAST_QUOTED = 25  # characters
_QUOTES = str.maketrans('‘’`"', "''''")  # noqa: RUF001
_MESSAGE = re.compile(r"^.*?(?:\berror|\bError|ERROR|\)):? +")
_IDENTIFIER = re.compile(r"'([A-Za-z_][\w:]{3,})'")


def _plain(text: str) -> str:
    return " ".join(text.translate(_QUOTES).split())


class PatchBorrower:
    """Finds patches for one recipe. `sources_of` opens a part's sources, and is called only for a likely patch."""

    def __init__(
        self,
        session: EditSession,
        path: Path,
        collection: Collection,
        sources_of: Callable[[str | None], SourceTree],
        progress: Progress,
    ) -> None:
        self._session, self._path, self._collection = session, path, collection
        self._sources_of, self._progress = sources_of, progress

    def edits(self, failure: Failure) -> Iterator[RecipeEdit]:
        """Yield an edit for each patch that may fix the failure, from the nearest version to the farthest."""
        cause, recipe = failure.cause, self._session.read(self._path)
        named, message = named_place(cause), _MESSAGE.sub("", _plain(cause.headline)).split(" [-W")[0]
        identifiers = _IDENTIFIER.findall(message)[:1]
        for other, patch in self._patches_of_others(recipe, cause.part):
            description = _plain(patch.header.decode(errors="replace"))
            quotes = len(message) >= _LEAST_QUOTED and message[:100] in description
            files = {posixpath.basename(name) for name in patch.file_names}
            if not (quotes or (named and posixpath.basename(named.path) in files)):
                continue
            sources = self._sources_of(cause.part)
            with contextlib.suppress(EbmendError):  # a patch past a limit, or sources that cannot be had
                name, level = other.entry.filename, other.entry.level
                folder = posixpath.join(sources.folder, other.entry.sourcepath).rstrip("/")
                outcome = apply(patch, sources.tree, ApplyOptions(folder, level, fuzz=0))
                if is_ported := not outcome.applied:
                    name, patch, level = self._ported(other, patch, recipe)
                    outcome = apply(patch, sources.tree, ApplyOptions(folder, level, fuzz=0))
                if outcome.applied and (quotes or _bears_on(failure, identifiers, sources, outcome.tree)):
                    bearing = "quotes the error" if quotes else "changes the place that fails"
                    reason = f"{other.finder.recipe.path.name} has it, and it {bearing}" + "; it was ported" * is_ported
                    position = PatchPosition(cause.part, level, other.entry.sourcepath)
                    make = functools.partial(add_patch, self._path, name.removesuffix(".patch"), patch.data, position)
                    yield RecipeEdit("borrow-patch", f"add the patch {name}", reason, (cause,), failure.symptoms, make)

    def _patches_of_others(self, recipe: Recipe, part_name: str | None) -> Iterator[tuple[OtherPatch, Patch]]:
        """The part's patches in recipes of this version or newer, and then in older ones."""

        def is_wanted(part: str | None, name: str) -> bool:
            return part == part_name and name.endswith(".patch")

        session, known = self._session, [entry.name for _, entry in recipe.patches()]
        own, others = version_key(recipe.version), self._collection.of_software(recipe.name)
        newer = [other for other in others if version_key(other.version) >= own]
        nearest_first = [*newer, *(other for other in reversed(others) if other not in newer)]
        for other in patches_of_others(nearest_first, known, session.eb_info, session.settings, is_wanted):
            with contextlib.suppress(EbmendError):
                yield other, load_patch(other.file).patch

    def _ported(self, other: OtherPatch, patch: Patch, recipe: Recipe) -> tuple[str, Patch, int | None]:
        """Port the patch to this version, and return its name, text and level. Raises if it would need review."""
        session, part = self._session, find_part(recipe, other.part.name)
        own = FileFinder(recipe, session.eb_info.site, session.settings)
        old, new = (
            Fetcher(finder, session.settings, self._progress).obtain(one, one.sources[0]).path if one.sources else None
            for finder, one in ((other.finder, other.part), (own, part))
        )
        if old and new:
            original = OriginalPatch(other.entry.filename, patch.data, other.entry.level, other.entry.sourcepath)
            versions = Versions(other.part.version, part.version)
            [ported] = port_series([original], old, new, versions, session.settings, self._progress)
            if ported.data and not ported.review:
                return ported_name(ported, versions), parse_patch(ported.data), ported.level
        raise EbmendError(f"{other.entry.name} cannot be ported")


def _bears_on(failure: Failure, identifiers: list[str], sources: SourceTree, patched: Tree) -> bool:
    """Whether the patch changes the failing line or its neighbours, or adds the missing name to that file."""
    place = place_in(sources, failure.cause)
    if not place or not patched.changes.get(path := posixpath.join(sources.folder, place.path)):
        return False
    before, after = sources.read(place.path).splitlines(), patched.read(path).splitlines()
    words = [word.encode() for word in identifiers]
    if failure.diagnosis and (include := failure.diagnosis.include):
        bare = include.header.removesuffix(".h")
        words += (f"<{name}>".encode() for name in (include.header, f"c{bare}", f"{bare.removeprefix('c')}.h"))
    if "#error" in failure.cause.headline:  # it is reached through conditions that may be anywhere above it
        words += [b"#if", b"# if", b"#elif", b"# elif"]
    for change, start, end, new_start, new_end in PatienceSequenceMatcher(None, before, after).get_opcodes():
        added = b"\n".join(after[new_start:new_end])
        if change != "equal" and (start - _NEAR < place.line <= end + _NEAR or any(word in added for word in words)):
            return True
    return False
