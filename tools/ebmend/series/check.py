"""Try every patch of a recipe on its sources."""

import contextlib
import posixpath
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from ebmend import fs
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.result import ApplyResult, PatchVerdict
from ebmend.patch.tree import Tree
from ebmend.patch.warning import PatchWarning
from ebmend.progress import SILENT, Progress
from ebmend.recipe.model import PATCH_ENDINGS, Part, PatchEntry, Source
from ebmend.recipe.search import FileFinder
from ebmend.series.cache import SeriesCache, TriedSeries, settled_stamp
from ebmend.series.result import PatchResult
from ebmend.series.scope import CheckScope
from ebmend.series.unpacked import UnpackedSources, extension_class
from ebmend.sources.obtain import Fetcher, FetchResult

# The patch engine is imported on use, as verdicts that are in the cache do not need it.
if TYPE_CHECKING:
    from ebmend.series.attempt import PatchFile

_IGNORE_PATCHES = ("Tarball", "OCamlPackage")  # when they install an extension


class SeriesResult(NamedTuple):
    """The verdict on each patch, and where each source was found."""

    patches: tuple[PatchResult, ...]
    sources: tuple[FetchResult, ...]
    notes: tuple[str, ...]
    """Where eb may come to another result."""
    archive_faults: tuple[tuple[str, str], ...] = ()
    """The file name of each archive that eb would fail to unpack, and why."""


class _Item(NamedTuple):
    part: Part
    entry: PatchEntry
    path: Path | None
    file: "PatchFile | None"
    settled: PatchResult | None
    """The verdict, if it does not depend on the sources."""


def check_series(
    finder: FileFinder,
    settings: Settings,
    scope: CheckScope,
    progress: Progress = SILENT,
    before_sources: Callable[[], None] = lambda: None,
) -> SeriesResult:
    """Try every patch in order. One that fails is left out, so the rest still get a verdict.

    `before_sources` is called once the patches are read, unless their verdicts are in the cache.
    """
    return SeriesChecker(Fetcher(finder, settings, progress), scope).run(before_sources)


class SeriesChecker:
    """Gets a recipe's sources, and tries its patches on them."""

    def __init__(self, fetcher: Fetcher, scope: CheckScope) -> None:
        self.fetcher = fetcher
        self.scope = scope
        self.recipe = fetcher.finder.recipe
        self.first_source = next((source for part in self.recipe.parts for source in part.sources), None)
        self.obtained: dict[int, FetchResult] = {}
        self.unpacking_notes: list[str] = []
        self.archive_faults: dict[str, str] = {}
        self._stamps: dict[int, list[object] | None] = {}
        """Of the sources that were unpacked, by their `id`."""

    def run(self, before_sources: Callable[[], None] = lambda: None) -> SeriesResult:
        """Try the whole series, or take its verdicts from the cache."""
        wanted = [pair for pair in self.recipe.patches() if self.scope.post_install or not pair[1].is_post_install]
        sources = [(part, source) for part in self.recipe.parts for source in part.sources]
        files = [self.fetcher.finder.find(part, entry) for part, entry in wanted]
        scope = self.scope._replace(all_sources=False, keep=())
        known = SeriesCache(self.fetcher.settings.cache_dir, self.recipe, files, scope)
        if not (tried := known.get(lambda number: self.obtain(*sources[number], download=True).path)):
            items = [self.load(part, entry) for part, entry in wanted]
            before_sources()
            tried = self._try_all(items)
            numbers = {id(source): number for number, (_, source) in enumerate(sources)}
            known.put(tried, {numbers[key]: stamp for key, stamp in self._stamps.items()})
        found = tuple(self.obtain(part, source, download=self.scope.all_sources) for part, source in sources)
        return SeriesResult(tuple(tried.patches), found, tuple(tried.notes), tuple(tried.archive_faults))

    def _try_all(self, items: list[_Item]) -> TriedSeries:
        groups: dict[int, list[_Item]] = {}
        for item in items:
            if not item.settled:
                on_its_own = item.part.kind == "extension" and item.part.sources
                groups.setdefault(id(item.part) if on_its_own else 0, []).append(item)
        results = {key: result for group in groups.values() for key, result in self.try_group(group).items()}
        patches = tuple(item.settled or results[id(item)] for item in items)
        return TriedSeries(patches, self.notes(items, patches), tuple(self.archive_faults.items()))

    def obtain(self, part: Part, source: Source, *, download: bool) -> FetchResult:
        """Find a source, or what stands in for it. With `download`, fetch one that is not here."""
        if self.scope.source and source is self.first_source:
            return FetchResult(source, self.scope.source)
        if id(source) not in self.obtained:
            self.obtained[id(source)] = self.fetcher.obtain(part, source, download=download)
        return self.obtained[id(source)]

    def load(self, part: Part, entry: PatchEntry) -> _Item:
        """Find and parse a patch. If that settles its verdict, as for a missing one, the item has it."""
        from ebmend.series.attempt import load_patch

        def settled(verdict: PatchVerdict, message: str, hint: str | None, file: "PatchFile | None" = None) -> _Item:
            path, sha256 = (file.path, file.sha256) if file else (None, None)
            result = PatchResult(entry.name, part.name, verdict, path, sha256, problems=(PatchWarning(message, hint),))
            return _Item(part, entry, None, None, result)

        found = self.fetcher.obtain_patch(part, entry)
        if found.path is None:
            if entry.is_downloaded:
                return settled("unchecked", found.failure or "", found.hint)
            roots = ", ".join(self.fetcher.finder.roots(entry.alt_location))
            return settled("missing", f"it is not in {roots}", "put it beside the recipe, or correct its name")
        try:
            file = None if entry.copy is not None else load_patch(found.path)
        except EbmendError as error:
            return settled("unchecked", error.message, error.hint)
        if file and entry.level is None and not entry.name.endswith(PATCH_ENDINGS):
            return settled("failed", "eb takes only names that end in .patch", "rename it, or give it a level", file)
        if entry.is_post_install and file and file.patch.error:  # it would fail at the very end of the build
            return settled("failed", file.patch.error.message, file.patch.error.hint, file)
        if entry.is_post_install and file:
            hint = "pass --no-post-install to leave such patches out"
            return settled("unchecked", "it goes on the installed files, which only a build makes", hint, file)
        if entry.is_post_install:
            result = PatchResult(entry.name, part.name, "copied", found.path, fs.digest(found.path))
            return _Item(part, entry, None, None, result)
        return _Item(part, entry, found.path, file, None)

    def try_group(self, items: list[_Item]) -> dict[int, PatchResult]:
        """Try patches that share a build folder."""
        parts = {id(item.part): item.part for item in items}
        if not (items[0].part.kind == "extension" and items[0].part.sources):
            parts = {id(self.recipe.main): self.recipe.main} | parts
        names = {name for item in items if item.file for name in item.file.patch.file_names}
        with contextlib.ExitStack() as stack:
            unpacked = UnpackedSources({*names, *self.scope.keep}, self.fetcher.settings, self.fetcher.progress, stack)
            self.lay_out(parts.values(), unpacked)
            results = {id(item): self.try_item(item, unpacked) for item in items}
            self.unpacking_notes += unpacked.notes
            self.archive_faults |= unpacked.faults
            return results

    def lay_out(self, parts: Iterable[Part], unpacked: UnpackedSources) -> None:
        """Get the sources of these parts, and add those to the build folder that it lacks."""
        for part in parts:
            for source in part.sources:
                if unpacked.lacks(part, source):
                    found = self.obtain(part, source, download=True)
                    self._stamps.setdefault(id(source), settled_stamp(found.path))
                    unpacked.add(part, source, found, self.recipe.main)

    def try_item(self, item: _Item, unpacked: UnpackedSources) -> PatchResult:
        """Give a patch its verdict. If it applies, `unpacked` keeps its changes."""
        assert item.path
        outcome = self.outcome(item, unpacked)
        if outcome.lacks_files and self.may_reach_other_components(item, unpacked):
            self.lay_out((part for part in self.recipe.parts if part.kind == "component"), unpacked)
            outcome = self.outcome(item, unpacked)
        is_as_unpacked = not any(source.extract_cmd for source in item.part.sources)
        if is_as_unpacked and (folder := _read_only_folder(unpacked.tree, outcome.tree)):
            hint = "make it writable, as with `'extract_cmd': 'tar xf %s && chmod -R u+w .'`"
            warning = PatchWarning(f"the folder {folder} is read-only, so only root can change a file in it", hint)
            outcome = outcome._replace(warnings=(*outcome.warnings, warning))
        unpacked.tree = outcome.tree
        if item.part.kind == "extension" and (name := extension_class(item.part, self.recipe.main)) in _IGNORE_PATCHES:
            hint = "make it a component, or install it with another easyblock"
            ignored = PatchWarning(f"eb never applies it: {name} ignores the patches of an extension", hint)
            outcome = outcome._replace(warnings=(*outcome.warnings, ignored))
        sha256 = item.file.sha256 if item.file else fs.digest(item.path)
        return PatchResult.of(item.entry.name, item.part.name, item.path, sha256, outcome)

    def may_reach_other_components(self, item: _Item, unpacked: UnpackedSources) -> bool:
        """eb unpacks all components side by side. Those without patches are fetched only if one could be meant."""
        if item.part.kind != "component":
            return False
        place = unpacked.place(item.part, self.recipe.main, item.entry.sourcepath)
        return not place or unpacked.tree.kind(place) is None

    def outcome(self, item: _Item, unpacked: UnpackedSources) -> ApplyResult:
        """Apply a patch, or copy a file, where eb would. `unpacked` stays as it is."""
        from ebmend.patch.apply import ApplyOptions
        from ebmend.series.attempt import attempt, copy

        part, entry, tree = item.part, item.entry, unpacked.tree
        sources = part.sources or self.recipe.main.sources
        if not sources:
            return ApplyResult("failed", tree, problems=(PatchWarning("there are no sources to apply it to"),))
        if gap := unpacked.gap_for(sources[0]):
            return ApplyResult("unchecked", tree, problems=(gap,))
        place = unpacked.place_of(part, self.recipe.main, entry)
        if item.file is None:
            assert item.path
            folders = map(str, PurePosixPath(entry.copy or "").parents) if place is None else ()
            for folder in folders:
                if tree.kind(unpacked.place(part, self.recipe.main, folder) or "") == "file":
                    problem = PatchWarning(f"it is to be copied into {folder}, which is a file", "correct its path")
                    return ApplyResult("failed", tree, problems=(problem,))
            return copy(item.path, entry.filename, tree, place)
        if place is None:
            return ApplyResult(
                "unchecked", tree, problems=(PatchWarning(f"{entry.sourcepath} is outside the build folder"),)
            )
        if tree.kind(place) == "folder":
            hint = f"it applies at level {{level}}: write ({entry.name!r}, {{level}}) in the recipe"
            options = ApplyOptions(place, entry.level, level_hint=hint, explain=self.scope.explain)
            outcome = attempt(item.file.patch, tree, options, entry.opts)
        else:
            hint = "check the entry's `sourcepath`, or the component's `start_dir`"
            notice = PatchWarning(
                f"the folder {place}, where it is applied, is not in the sources", hint, kind="no-file"
            )
            outcome = ApplyResult("failed", tree, problems=(notice,))
        if outcome.lacks_files and unpacked.gaps:
            doubt = unpacked.gaps[0].notice
            doubt = doubt._replace(message=f"it may be for another source, and {doubt.message}")
            return outcome._replace(verdict="unchecked", problems=(*outcome.problems, doubt))
        return outcome

    def notes(self, items: list[_Item], results: tuple[PatchResult, ...]) -> tuple[str, ...]:
        """Say where an easyblock's own steps may give other verdicts than these."""
        notes = list(self.unpacking_notes)
        for item, result in zip(items, results, strict=True):
            easyblock = item.part.easyblock
            if item.part.kind == "extension" or result.verdict in ("missing", "unchecked"):
                continue
            if easyblock.patch_step:
                notes.append(
                    f"the {easyblock.patch_step} easyblock has its own patch step, so eb's verdicts may differ"
                )
            elif not result.applied and easyblock.extract_step not in (None, "Binary", "PythonPackage"):
                notes.append(
                    f"the {easyblock.extract_step} easyblock unpacks in its own way, so eb's verdicts may differ"
                )
        return tuple(dict.fromkeys(notes))


def _read_only_folder(before: Tree, after: Tree) -> str | None:
    """A folder in which a patch changes a file, and that its archive gives no permission to write."""
    changed = (path for path, entry in after.changes.items() if entry is not before.changes.get(path, ...))
    for folder in dict.fromkeys(map(posixpath.dirname, changed)):
        if (entry := before.entry(folder) if folder else None) and entry.mode is not None and not entry.mode & 0o200:
            return folder
    return None
