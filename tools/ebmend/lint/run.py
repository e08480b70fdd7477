"""Lint many files: each alone, then among the others on the robot path, then all together."""

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ebmend import fs, parallel
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.generations import Generations
from ebmend.collection.graph import DependencyGraph
from ebmend.collection.index import packed
from ebmend.collection.robot import Collection
from ebmend.collection.users import PatchUse, as_typed, located
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.lint.cache import LintCache
from ebmend.lint.examine import (
    RecipeExamination,
    examine_in_collection,
    examine_patch,
    examine_recipe,
    findings_in,
    is_committed,
    rows_of,
)
from ebmend.lint.finding import MOST_PROBLEMS, Finding
from ebmend.lint.scopes import (
    COLLECTION,
    REPOSITORY,
    Ignores,
    LintedFiles,
    LintedPatchRecord,
    LintedRecipeRecord,
    RecipeInCollection,
)
from ebmend.lint.selection import RuleSelection
from ebmend.lint.targets import LintFiles
from ebmend.progress import SILENT, Progress
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.search import FileFinder, RepositoryLayout, letter_of
from ebmend.recipe.text import RecipeText

_FEW = 20
_MANY = 200
_MOST_OF_A_COLLECTION = 5000
"""So many recipes include nearly all that they need."""

_RowsByPath = dict[str, list[tuple[object, ...]]]
_IndexRow = tuple[list[int] | None, bytes]
LintRecord = TypeVar("LintRecord", LintedRecipeRecord, LintedPatchRecord)


class Linter:
    """Runs the selected rules, in `jobs` processes, on those files whose results are not in the cache."""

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
        self._jobs = jobs
        self._progress = progress

    def lint(self, targets: LintFiles) -> list[Finding]:
        """The findings in these files and in the patches that the recipes use, in order of file and line."""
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

        self._collection = Collection.around(targets.recipes, self.eb_info, self.settings, self._progress)

        def examine(paths: Sequence[Path]) -> dict[Path, LintedRecipeRecord]:
            return self._records(paths, LintedRecipeRecord, self._recipe_record, cache)

        recipes = examine(targets.recipes)
        with self._collection, self._in_collection(targets.recipes, cache) as collection_findings:
            named = {os.path.realpath(path): path for path in targets.patches}
            used = {path for record in recipes.values() for path in record.applied}
            paths = [*named.values(), *(as_typed(Path(path)) for path in sorted(used - named.keys()))]
            patches = self._records(
                paths, LintedPatchRecord, lambda p: (examine_patch(p, self.selection.to_run(p)), [], None), cache
            )
            findings = [finding for path, record in recipes.items() for finding in findings_in(path, record)]
            findings += (finding for path, record in patches.items() for finding in findings_in(path, record))
            files = LintedFiles(recipes, patches, named, self.selection.counts, examine)
            rules = frozenset[str]().union(*{self.selection.to_run(path) for path in (*recipes, *patches)})
            findings += (problem.found_in(problem.path) for problem in REPOSITORY.problems(files, rules))
            self._collection.index.save()
            findings += collection_findings()
        cache.save()
        brought = {str(path) for path in patches} - {str(path) for path in targets.patches}
        kept = self.selection.kept(findings, lambda path: path in brought and is_committed(path))
        return sorted(kept, key=lambda finding: finding[:3])

    def examine(self, path: Path, data: bytes | None = None) -> RecipeExamination:
        """Lint one recipe, or `data` as if it were saved there, and use no cache."""
        examined = examine_recipe(path, self.eb_info, self.settings, self.selection.to_run(path), data)
        if examined.finder:
            with Collection(examined.finder.recipe_roots, self.eb_info, self.settings) as collection:
                found = examine_in_collection(examined.finder.recipe, collection, self.selection)
            examined.problems.extend(examined.ignores.kept(found))
        return examined

    def _records(
        self,
        paths: Sequence[Path],
        kind: type[LintRecord],
        make: Callable[[Path], tuple[LintRecord, list[str], _IndexRow | None]],
        cache: LintCache,
    ) -> dict[Path, LintRecord]:
        """`make` gives a file's record, the other paths that it depends on, and what the index can take from it."""
        keys = {path: kind.__name__ + self.selection.key(path) for path in paths}
        records = {path: kind(*fields) for path, key in keys.items() if (fields := cache.get(key, path))}
        fresh = [path for path in paths if path not in records]
        for done, (record, watched, row) in enumerate(parallel.map_in_order(make, fresh, self._jobs, chunk=40)):
            cache.put(keys[fresh[done]], fresh[done], record, watched)
            records[fresh[done]] = record
            if row:
                self._collection.index.add(os.path.abspath(fresh[done]), *row)
            if len(fresh) > 200 and done % 40 == 0:
                self._progress.status(
                    f"linting {'recipes' if kind is LintedRecipeRecord else 'patches'}", done, len(fresh)
                )
        self._progress.status(None)
        return records

    def _recipe_record(self, path: Path) -> tuple[LintedRecipeRecord, list[str], _IndexRow | None]:
        stamp = fs.stamp(path)
        problems, finder, _ = examine_recipe(path, self.eb_info, self.settings, self.selection.to_run(path))
        if finder is None:
            folder = os.path.dirname(os.path.abspath(path))
            return LintedRecipeRecord(rows_of(problems)), [folder, os.path.join(folder, "checksums.json")], None
        indexed = self._collection.entry_for(finder.recipe)
        uses = located(str(path), indexed.patches, finder)
        copied = {entry.filename for _, entry in finder.recipe.patches() if entry.copy is not None}
        applied = [u.path for u in uses if u.path and u.name not in copied and not finder.is_download(u.path)]
        return (
            LintedRecipeRecord(rows_of(problems), [u.path for u in uses if u.path], applied),
            _looked_at(finder, uses, "name-clash" in self.selection.to_run(path)),
            (stamp, packed(indexed)),
        )

    @contextlib.contextmanager
    def _in_collection(self, paths: Sequence[Path], cache: LintCache) -> Iterator[Callable[[], list[Finding]]]:
        """Yield a function that gives the findings of the rules about each recipe among the others.

        For many recipes, another process runs these rules during the block. Their result is then cached, for as long
        as no recipe or folder that went into it changes.
        """
        collection, named = self._collection, {os.path.abspath(path): path for path in paths}
        key = fs.key_of(list(named), collection.roots, {self.selection.key(path): None for path in paths})
        is_cached = len(paths) > _MANY and not self.selection.change

        def findings(rows: _RowsByPath) -> list[Finding]:
            return [found for path in rows for found in findings_in(named[path], LintedRecipeRecord(rows[path]))]

        known, known_rows = (cache.get("collection", paths[0]) if is_cached else None) or (None, {})
        if known == key:
            yield lambda: findings(known_rows)
            return
        recipes = collection.index.get_all(list(named))
        if _FEW < len(recipes) < _MOST_OF_A_COLLECTION:
            collection.read_needs(recipes)
        work = functools.partial(self._collection_rows, recipes, named)

        def finish() -> list[Finding]:
            rows, watched = result() or work()
            if is_cached and watched:
                cache.put("collection", paths[0], (key, rows), watched)
            return findings(rows)

        is_shared = self._jobs > 1 and len(paths) > _MANY
        with parallel.meanwhile(work) if is_shared else contextlib.nullcontext(lambda: None) as result:
            yield finish

    def _collection_rows(
        self, recipes: Iterable[IndexedRecipe], named: Mapping[str, Path]
    ) -> tuple[_RowsByPath, list[str] | None]:
        """The findings as rows, and the recipes and folders that went into them. None stands for every folder."""
        collection, rows = self._collection, _RowsByPath()
        graph, generations = DependencyGraph(collection), Generations(collection)
        for recipe in recipes:
            linted = RecipeInCollection(recipe, collection, graph, generations, self.selection.change)
            found = COLLECTION.problems(linted, self.selection.to_run(named[recipe.path]))
            if problems := list(itertools.islice(found, MOST_PROBLEMS)):
                with contextlib.suppress(EbmendError):  # it is gone by now
                    text = RecipeText.decode(fs.read_bounded(Path(recipe.path), MOST_BYTES, "recipe")).text
                    rows[recipe.path] = rows_of(Ignores(text).kept(problems))
        return rows, None if collection.is_listed_whole else [*collection.index.paths_read(), *collection.listings]


def _looked_at(finder: FileFinder, uses: Iterable[PatchUse], has_profile: bool) -> list[str]:
    """The folders in which a new file could change the recipe's findings, and the files that went into them."""
    places = [place for part, entry in finder.recipe.patches() for place in finder.places(part, entry)]
    checksums = [file.checksum for part in finder.recipe.parts for file in part.sources + part.patches]
    if finder.site.json_checksums_first or None in checksums:
        places += finder.candidates("checksums.json")
    files = [*filter(fs.is_file, places), *(use.path for use in uses if use.path)]
    if has_profile:  # for `name-clash`
        files += [f"{root}/{letter_of(finder.recipe.name)}" for root in finder.recipe_roots]
    return list({*(place.rpartition("/")[0] or "/" for place in places), *files})
