"""Lint many files: recipes, patches, and what only a whole repository shows."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs, parallel
from ebmend.config import Settings
from ebmend.eb.facts import Facts
from ebmend.errors import EbmendError
from ebmend.lint.cache import Cache
from ebmend.lint.finding import Finding, Problem
from ebmend.lint.patches import examine_patch
from ebmend.lint.providers import Providers
from ebmend.lint.recipe import RecipeLinter
from ebmend.lint.selection import Selection
from ebmend.lint.subject import Ignores
from ebmend.progress import SILENT, Progress
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.model import PATCH_ENDINGS
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import Finder, Layout, files_under, find_recipes, robot_paths
from ebmend.recipe.users import Use, as_typed, find_users, possible_users, uses_in

Record = dict[str, Any]
"""What is known of one file, as plain data that crosses processes and goes into the cache."""


class Targets(NamedTuple):
    recipes: list[Path]
    patches: list[Path]


def find_targets(arguments: Sequence[str], facts: Facts, settings: Settings) -> Targets:
    """The files that arguments name. A patch that is named brings the recipes that use it."""
    recipes: list[Path] = []
    patches: list[Path] = []
    for argument in arguments:
        path = Path(argument)
        if path.is_dir():
            found = list(files_under(path, (".eb", *PATCH_ENDINGS)))
            if not found:
                raise EbmendError(f"{path} holds no recipe and no patch", "name a .eb file, or a folder with some")
            recipes += (file for file in found if file.suffix == ".eb")
            patches += (file for file in found if file.suffix != ".eb")
        elif argument.endswith((*PATCH_ENDINGS, ".diff")):
            if not path.is_file():
                raise EbmendError(f"there is no patch {path}", "check the name")
            patches.append(path)
        else:
            recipes += find_recipes([argument], facts.site)
    named = [path for path in patches if str(path) in map(os.path.normpath, arguments)]
    recipes += (Path(use.recipe) for uses in find_users(named, facts, settings).values() for use in uses)
    return Targets(_distinct(recipes), _distinct(patches))


def changed_targets(changed: Sequence[Path], facts: Facts, settings: Settings) -> Targets:
    """The recipes and patches among files that have changed or gone, and every recipe that uses one of the others."""
    changed = [path for path in changed if "__archive__" not in path.parts]
    others = [
        path
        for path in changed
        if (path.suffix != ".eb" and Layout.around_patch(path).recipes != path.parent)
        or path.name.endswith(PATCH_ENDINGS)
    ]
    users = [Path(use.recipe) for uses in find_users(others, facts, settings).values() for use in uses]
    recipes = [path for path in changed if path.suffix == ".eb" and path.is_file()]
    patches = [path for path in changed if path.name.endswith(PATCH_ENDINGS) and path.is_file()]
    return Targets(_distinct([*map(as_typed, recipes), *users]), [as_typed(path) for path in patches])


def _distinct(paths: Iterable[Path]) -> list[Path]:
    found: dict[str, Path] = {}
    for path in paths:
        found.setdefault(os.path.abspath(path), path)
    return list(found.values())


class Linter:
    def __init__(self, facts: Facts, settings: Settings, selection: Selection, jobs: int, progress: Progress = SILENT):
        self.facts = facts
        self.settings = settings
        self.selection = selection
        self.recipes = RecipeLinter(facts, settings)
        self._jobs = jobs
        self._progress = progress

    def lint(self, targets: Targets) -> list[Finding]:
        first = [*targets.recipes, *targets.patches][:1]
        context = (
            self.facts.language,
            self.facts.site,
            self.settings.robot_paths,
            self.settings.staged,
            [Layout.around_patch(p) for p in first],
        )
        cache = Cache(self.settings.cache_dir, *context)
        recipes = self._records(targets.recipes, self._recipe_record, cache)
        listed = {os.path.realpath(path): path for path in targets.patches}
        used = {path for record in recipes.values() for path in record["applied"]}
        patches = self._records(
            [*listed.values(), *(as_typed(Path(p)) for p in sorted(used - listed.keys()))], _patch_record, cache
        )
        findings = [
            Finding(str(path), *fields) for path, record in (recipes | patches).items() for fields in record["findings"]
        ]
        findings += self._unused(targets.patches, recipes, patches, cache)
        findings += _identical(patches)
        findings += self._unprovided(targets.recipes)
        cache.save()
        return sorted(self.selection.kept(findings), key=lambda finding: finding[:3])

    def _records(self, paths: Sequence[Path], make: Callable[[Path], Record], cache: Cache) -> dict[Path, Record]:
        records = {path: cache.get(path) for path in paths}
        fresh = [path for path, record in records.items() if record is None]
        for done, record in enumerate(parallel.map_in_order(make, fresh, self._jobs, chunk=40)):
            cache.put(fresh[done], record, record.pop("watched", ()))
            records[fresh[done]] = record
            if len(fresh) > 200 and done % 40 == 0:
                self._progress.status("linting", done, len(fresh))
        self._progress.status(None)
        return records

    def _recipe_record(self, path: Path) -> Record:
        problems, finder, _ = self.recipes.examine(path)
        record: Record = {"findings": [problem.found_in(path)[1:] for problem in problems], "uses": None, "applied": []}
        if finder is None:
            record["watched"] = [
                os.path.dirname(os.path.abspath(path)),
                os.path.abspath(path.with_name("checksums.json")),
            ]
            return record
        uses = uses_in(finder.recipe, self.facts, self.settings)
        copied = {entry.filename for _, entry in finder.recipe.patches() if entry.copy is not None}
        record["uses"] = [use.path for use in uses if use.path]
        record["applied"] = [
            u.path for u in uses if u.path and u.name not in copied and not finder.is_download(Path(u.path))
        ]
        record["watched"] = _looked_at(finder, uses)
        return record

    def _unused(
        self, listed: Sequence[Path], known: dict[Path, Record], patches: dict[Path, Record], cache: Cache
    ) -> Iterator[Finding]:
        used = {path for record in known.values() for path in record["uses"] or ()}
        eligible = {path for path, record in patches.items() if "unused-patch" not in record["ignored"]}
        doubtful = [path for path in listed if path in eligible and os.path.realpath(path) not in used]
        doubtful = [path for path in doubtful if self.selection.counts("unused-patch", path)]
        others = _distinct(possible_users(doubtful, frozenset(map(os.path.abspath, known))))
        records = {Path(os.path.abspath(path)): record for path, record in known.items()}
        records |= self._records([path for path in others if path not in records], self._recipe_record, cache)
        used.update(path for record in records.values() for path in record["uses"] or ())
        by_folder: dict[str, list[Path]] = {}
        for path in others:
            by_folder.setdefault(path.parent.name, []).append(path)

        @functools.cache
        def could_name(folder: str) -> bytes | None:
            """A recipe that cannot be read might use any patch, and another might name it in some other parameter."""
            neighbours = by_folder.get(folder, others)
            if not neighbours or any(records[path]["uses"] is None for path in neighbours):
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
        site, language = self.facts.site, self.facts.language
        providers = Providers([*robot_paths(asked, site, self.settings), *site.installed_recipes], language)

        def examine(path: Path) -> list[Finding]:
            with contextlib.suppress(EbmendError):  # reported as unreadable
                recipe = read_recipe(path, language)
                ignores = Ignores(recipe.document.text.text)
                return [p.found_in(path) for p in providers.problems(recipe) if not ignores.cover(p.rule, p.line)]
            return []

        for findings in parallel.map_in_order(examine, asked, self._jobs, chunk=40):
            yield from findings


def _patch_record(path: Path) -> Record:
    facts = examine_patch(path)
    return facts._asdict() | {"problems": None, "findings": [problem.found_in(path)[1:] for problem in facts.problems]}


def _looked_at(finder: Finder, uses: Iterable[Use]) -> list[str]:
    """The folders in which a new file could change the recipe's findings, and the files that went into them."""
    places = [place for part, entry in finder.recipe.patches() for place in finder.places(part, entry)]
    if finder.site.json_checksums_first or any(f.checksum is None for part in finder.recipe.parts for f in part.files):
        places += finder.candidates("checksums.json")
    files = [place for place in places if os.path.isfile(place)] + [use.path for use in uses if use.path]
    return list({*map(os.path.dirname, places), *files})


def _code_of(recipes: Iterable[Path]) -> bytes | None:
    """Their text without comments, or None if one cannot be read."""
    with contextlib.suppress(EbmendError):
        return re.sub(rb"#.*", b"", b"\n".join(fs.read_bounded(path, MOST_BYTES, "recipe") for path in recipes))
    return None


def _identical(patches: dict[Path, Record]) -> Iterator[Finding]:
    # Other software cannot find a patch in this one's folder, so a copy there is no fault.
    first_with: dict[tuple[str, str], Path] = {}
    for path, record in sorted(patches.items()):
        if record["changes"] and not path.is_symlink():
            first = first_with.setdefault((Path(os.path.abspath(path)).parent.name, record["changes"]), path)
            if first.name != path.name and "identical-patch" not in record["ignored"]:
                how = "the same bytes" if record["sha256"] == patches[first]["sha256"] else "same hunks, other bytes"
                message = f"it makes the same changes as {first.name} ({how})"
                yield Problem("identical-patch", 1, message, "let the recipes share one of them").found_in(path)
