"""Look at the new recipes: which patches of their siblings apply to them, and what their builds will lack."""

import contextlib
from collections.abc import Collection as Container
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.generations import Generations
from ebmend.collection.robot import Collection
from ebmend.collection.users import as_typed
from ebmend.lint.finding import Finding
from ebmend.lint.rules import requirements
from ebmend.lint.scopes import Ignores, RecipeRequirements
from ebmend.progress import Progress
from ebmend.recipe.model import Part, PatchEntry, Recipe
from ebmend.recipe.search import FileFinder
from ebmend.requirements.commands import compiled_parts
from ebmend.requirements.unmet import RequirementChecker
from ebmend.series.check import SeriesChecker
from ebmend.series.membership import EditSession
from ebmend.series.other_recipes import OtherPatch, patches_of_others
from ebmend.series.scope import CheckScope
from ebmend.series.unpacked import UnpackedSources
from ebmend.sources.obtain import Fetcher
from ebmend.upgrade.idle_seds import newly_idle_seds
from ebmend.upgrade.model import NewRecipe
from ebmend.wording import some_of

MOST_RECIPES = 20
"""A whole stack is left to `check`, as reading all its sources would take much longer than moving it."""


class OfferedPatch(NamedTuple):
    """A patch of another recipe for the same software, which the new recipe lacks and which applies to it."""

    recipe: Path
    path: Path
    part: str | None
    entry: PatchEntry
    sibling: str
    description: str | None
    has_fuzz: bool

    @property
    def command(self) -> list[str]:
        """The words of the command that adds it."""
        given = {"--part": self.part, "--level": self.entry.level, "--subdir": self.entry.sourcepath or None}
        options = [word for flag, value in given.items() if value is not None for word in (flag, str(value))]
        return ["ebmend", "patch", "add", str(self.path), str(self.recipe), *options]

    def to_json(self) -> dict[str, Any]:
        fields = {"name": self.entry.name, "path": str(self.path), "recipe": str(self.recipe), "part": self.part}
        return fields | {"sibling": self.sibling, "description": self.description, "fuzz": self.has_fuzz}


class FollowUp(NamedTuple):
    """What the new recipes may still need."""

    offered: Sequence[OfferedPatch] = ()
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    has_fix: bool = False
    """Whether `check --fix` may mend one of the findings."""


def follow_up(
    session: EditSession, pairs: Sequence[NewRecipe], settled: Container[str], progress: Progress
) -> FollowUp:
    """`pairs` has each new recipe of the session. Nothing is downloaded.

    `settled` names the patches that porting has just judged, which are not offered again.
    """
    offered, findings, notes, has_fix = list[OfferedPatch](), list[Finding](), list[str](), False
    if len(pairs) > MOST_RECIPES:
        return FollowUp()
    with session.with_pending_patches() as pending:
        settings, eb_info = replace(pending, offline=True), session.eb_info

        def series_of(recipe: Recipe, source: Path | None) -> SeriesChecker:
            fetcher = Fetcher(FileFinder(recipe, eb_info.site, settings), settings, progress)
            return SeriesChecker(fetcher, CheckScope(source, explain=False))

        paths = [*(pair.new for pair in pairs), *(pair.old for pair in pairs)]
        with Collection.around(paths, eb_info, session.settings, progress) as collection:
            recipes = [session.read(pair.new) for pair in pairs]
            collection.prefer(map(collection.entry_for, recipes))
            for recipe, pair in zip(recipes, pairs, strict=True):
                series = series_of(recipe, pair.new_source)
                checker = RequirementChecker(series.fetcher, collection, pair.new_source)
                unmet, doubts = checker.compare()
                found = (*requirements.unmet(RecipeRequirements(unmet, checker)), *requirements.unfit_builds(series))
                problems = Ignores(recipe.document.text.text).kept(found)
                findings += (problem.found_in(recipe.path) for problem in problems)
                has_fix |= any(problem.has_check_fix for problem in problems)
                notes += doubts
                if compiled_parts(recipe):
                    notes += newly_idle_seds(series_of(session.read(pair.old), pair.old_source), series)
                known = [*settled, *(entry.name for _, entry in recipe.patches())]
                candidates = list(patches_of_others(_siblings(recipe, collection), known, eb_info, settings))
                for part in recipe.parts:
                    if wanted := [candidate for candidate in candidates if candidate.part.name == part.name]:
                        offered += _applying(wanted, part, series, notes)
    progress.status(None)
    return FollowUp(offered, findings, list(dict.fromkeys(notes)), has_fix)


def _siblings(recipe: Recipe, collection: Collection) -> list[IndexedRecipe]:
    """Those of the same version first, and then the others of the generation, newest first."""
    generations, version = Generations(collection), recipe.version_prefix + recipe.version
    gcccore = generations.gcccore_of(recipe.toolchain)
    found = [
        other
        for other in reversed(collection.of_software(recipe.name))
        if other.patches and other.full_version != recipe.full_version and (recipe.cuda or "CUDA" not in other.suffix)
        if other.version == version or (gcccore and generations.gcccore_of(other.toolchain) == gcccore)
    ]
    return sorted(found, key=lambda other: other.version != version)


def _applying(
    candidates: Sequence[OtherPatch], part: Part, checker: SeriesChecker, notes: list[str]
) -> Iterator[OfferedPatch]:
    """Try the candidates in order, on top of the part's own series."""
    recipe, fetcher = checker.recipe, checker.fetcher
    if not part.sources or not checker.obtain(part, part.sources[0], download=False).path:
        names = some_of([candidate.entry.name for candidate in candidates], 3)
        notes.append(f"siblings of {recipe.path.name} also have {names}; with its sources here, they would be tried")
        return
    own = [checker.load(part, entry) for entry in part.patches if not entry.is_post_install]
    theirs = [
        SeriesChecker(Fetcher(one.finder, fetcher.settings, fetcher.progress), CheckScope())
        .load(one.part, one.entry)
        ._replace(part=part)
        for one in candidates
    ]
    files = {name for item in (*own, *theirs) if item.file for name in item.file.patch.file_names}
    with contextlib.ExitStack() as stack:
        unpacked = UnpackedSources(files, fetcher.settings, fetcher.progress, stack)
        checker.lay_out([part], unpacked)
        for item in (item for item in own if not item.settled):
            checker.try_item(item, unpacked)
        for candidate, item in zip(candidates, theirs, strict=True):
            if item.file and not item.settled and (result := checker.try_item(item, unpacked)).applied:
                path, sibling = as_typed(item.file.path), candidate.finder.recipe.path.name
                summary = item.file.patch.summary
                yield OfferedPatch(recipe.path, path, part.name, item.entry, sibling, summary, result.fuzz > 0)
