"""Lint many files: recipes, patches, and what only a whole repository shows."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ebmend import fs, parallel
from ebmend.collection.users import PatchUse, as_typed, possible_users, uses_in
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.lint.cache import LintCache
from ebmend.lint.context import Ignores
from ebmend.lint.finding import Finding, Problem
from ebmend.lint.providers import Providers
from ebmend.lint.recipe import RecipeLinter
from ebmend.lint.rules.patches import examine_patch
from ebmend.lint.selection import RuleSelection
from ebmend.lint.targets import LintFiles
from ebmend.progress import SILENT, Progress
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder, RepositoryLayout, distinct, robot_paths

CachedFinding = Sequence[Any]
"""A finding without its path, which depends on how the file was named."""


# Records are plain data, since they cross processes and go into the cache.
class RecipeRecord(NamedTuple):
    findings: Sequence[CachedFinding]
    uses: Sequence[str] | None = None
    """The real paths of its patches. None if it cannot be read."""
    applied: Sequence[str] = ()
    """Those that are neither copied nor downloaded."""


class PatchRecord(NamedTuple):
    findings: Sequence[CachedFinding]
    sha256: str | None
    changes: str | None
    ignored: Sequence[str]


LintRecord = TypeVar("LintRecord", RecipeRecord, PatchRecord)


class Linter:
    def __init__(
        self,
        eb_info: EasyBuildInfo,
        settings: Settings,
        selection: RuleSelection,
        jobs: int,
        progress: Progress = SILENT,
    ):
        self.eb_info = eb_info
        self.settings = settings
        self.selection = selection
        self.recipes = RecipeLinter(eb_info, settings)
        self._jobs = jobs
        self._progress = progress

    def lint(self, targets: LintFiles) -> list[Finding]:
        first = [*targets.recipes, *targets.patches][:1]
        context = (
            self.eb_info.vocabulary,
            self.eb_info.site,
            self.settings.robot_paths,
            self.settings.staged,
            sys.getfilesystemencoding(),
            [RepositoryLayout.around_patch(p) for p in first],
        )
        cache = LintCache(self.settings.cache_dir, *context)
        recipes = self._records(targets.recipes, RecipeRecord, self._recipe_record, cache)
        listed = {os.path.realpath(path): path for path in targets.patches}
        used = {path for record in recipes.values() for path in record.applied}
        paths = [*listed.values(), *(as_typed(Path(path)) for path in sorted(used - listed.keys()))]
        patches = self._records(paths, PatchRecord, _patch_record, cache)
        findings = [Finding(str(path), *row) for path, record in recipes.items() for row in record.findings]
        findings += (Finding(str(path), *row) for path, record in patches.items() for row in record.findings)
        findings += self._unused([path for real, path in listed.items() if real not in used], recipes, patches, cache)
        findings += _identical(patches)
        findings += self._unprovided(targets.recipes)
        cache.save()
        return sorted(self.selection.kept(findings), key=lambda finding: finding[:3])

    def _records(
        self,
        paths: Sequence[Path],
        kind: type[LintRecord],
        make: Callable[[Path], tuple[LintRecord, list[str]]],
        cache: LintCache,
    ) -> dict[Path, LintRecord]:
        """`make` gives a file's record, and the other paths that it depends on."""
        records = {path: kind(*fields) for path in paths if (fields := cache.get(kind.__name__, path))}
        fresh = [path for path in paths if path not in records]
        for done, (record, watched) in enumerate(parallel.map_in_order(make, fresh, self._jobs, chunk=40)):
            cache.put(kind.__name__, fresh[done], record, watched)
            records[fresh[done]] = record
            if len(fresh) > 200 and done % 40 == 0:
                self._progress.status(f"linting {'recipes' if kind is RecipeRecord else 'patches'}", done, len(fresh))
        self._progress.status(None)
        return records

    def _recipe_record(self, path: Path) -> tuple[RecipeRecord, list[str]]:
        problems, finder, _ = self.recipes.examine(path)
        findings = [problem.found_in(path)[1:] for problem in problems]
        if finder is None:
            folder = os.path.dirname(os.path.abspath(path))
            return RecipeRecord(findings), [folder, os.path.join(folder, "checksums.json")]
        uses = uses_in(finder.recipe, self.eb_info, self.settings)
        copied = {entry.filename for _, entry in finder.recipe.patches() if entry.copy is not None}
        applied = [u.path for u in uses if u.path and u.name not in copied and not finder.is_download(u.path)]
        return RecipeRecord(findings, [use.path for use in uses if use.path], applied), _looked_at(finder, uses)

    def _unused(
        self,
        listed: Sequence[Path],
        known: dict[Path, RecipeRecord],
        patches: dict[Path, PatchRecord],
        cache: LintCache,
    ) -> Iterator[Finding]:
        used = {path for record in known.values() for path in record.uses or ()}
        eligible = {path for path, record in patches.items() if "unused-patch" not in record.ignored}
        doubtful = [path for path in listed if path in eligible and os.path.realpath(path) not in used]
        doubtful = [path for path in doubtful if self.selection.counts("unused-patch", path)]
        if not doubtful:
            return
        others = distinct(possible_users(doubtful, frozenset(map(os.path.abspath, known))))
        records = {Path(os.path.abspath(path)): record for path, record in known.items()}
        unread = [path for path in others if path not in records]
        records |= self._records(unread, RecipeRecord, self._recipe_record, cache)
        used.update(path for record in records.values() for path in record.uses or ())
        by_folder: dict[str, list[Path]] = {}
        for path in others:
            by_folder.setdefault(path.parent.name, []).append(path)

        @functools.cache
        def could_name(folder: str) -> bytes | None:
            """A recipe that cannot be read might use any patch, and another might name it in some other parameter."""
            neighbours = by_folder.get(folder, others)
            if not neighbours or any(records[path].uses is None for path in neighbours):
                return None
            return _code_of(neighbours)

        for patch in (patch for patch in doubtful if os.path.realpath(patch) not in used):
            code = could_name(folder if (folder := Path(os.path.abspath(patch)).parent.name) in by_folder else "")
            if code is not None and os.fsencode(patch.name) not in code:
                problem = Problem("unused-patch", 1, "no recipe uses it", "add it to a recipe, or delete it")
                yield problem.found_in(patch)

    def _unprovided(self, recipes: Sequence[Path]) -> Iterator[Finding]:
        asked = [path for path in recipes if self.selection.counts("missing-dependency", path)]
        if not asked:
            return
        site, vocabulary = self.eb_info.site, self.eb_info.vocabulary
        providers = Providers([*robot_paths(asked, site, self.settings), *site.installed_recipes], vocabulary)

        def examine(path: Path) -> list[Finding]:
            with contextlib.suppress(EbmendError):  # reported as unreadable
                recipe = read_recipe(path, vocabulary)
                ignores = Ignores(recipe.document.text.text)
                return [p.found_in(path) for p in providers.problems(recipe) if not ignores.cover(p.rule, p.line)]
            return []

        for findings in parallel.map_in_order(examine, asked, self._jobs, chunk=40):
            yield from findings


def _patch_record(path: Path) -> tuple[PatchRecord, list[str]]:
    eb_info = examine_patch(path)
    findings = [problem.found_in(path)[1:] for problem in eb_info.problems]
    return PatchRecord(findings, eb_info.sha256, eb_info.changes, eb_info.ignored), []


def _looked_at(finder: FileFinder, uses: Iterable[PatchUse]) -> list[str]:
    """The folders in which a new file could change the recipe's findings, and the files that went into them."""
    places = [place for part, entry in finder.recipe.patches() for place in finder.places(part, entry)]
    if finder.site.json_checksums_first or any(f.checksum is None for part in finder.recipe.parts for f in part.files):
        places += finder.candidates("checksums.json")
    files = [place for place in places if os.path.isfile(place)] + [use.path for use in uses if use.path]
    return list({*(place.rpartition("/")[0] or "/" for place in places), *files})


def _code_of(recipes: Iterable[Path]) -> bytes | None:
    """Their text without comments, or None if one cannot be read."""
    with contextlib.suppress(EbmendError):
        return re.sub(rb"#.*", b"", b"\n".join(fs.read_bounded(path, MOST_BYTES, "recipe") for path in recipes))
    return None


def _identical(patches: dict[Path, PatchRecord]) -> Iterator[Finding]:
    # Other software cannot find a patch in this one's folder, so a copy there is no fault.
    first_with: dict[tuple[str, str], Path] = {}
    for path, record in sorted(patches.items()):
        if record.changes and not path.is_symlink():
            first = first_with.setdefault((Path(os.path.abspath(path)).parent.name, record.changes), path)
            if first.name != path.name and "identical-patch" not in record.ignored:
                how = "the same bytes" if record.sha256 == patches[first].sha256 else "same hunks, other bytes"
                message = f"it makes the same changes as {first.name} ({how})"
                yield Problem("identical-patch", 1, message, "let the recipes share one of them").found_in(path)
