"""Take a new recipe's extensions, and the dependencies that move with it, to the newest releases that fit."""

import functools
import re
from collections.abc import Sequence

from packaging.version import InvalidVersion, Version

from ebmend.collection.artifacts import package_key
from ebmend.errors import EbmendError
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.part_editor import PartEditor
from ebmend.requirements.crates import crate_notes
from ebmend.requirements.fitting import ReleaseChooser
from ebmend.requirements.model import Need
from ebmend.requirements.own_patches import backend_patches_of
from ebmend.requirements.reading import language_of
from ebmend.requirements.release_edits import DraftedRelease, with_its_crates, with_release
from ebmend.requirements.releases import IndexRelease, ReleaseIndex
from ebmend.requirements.unmet import RequirementChecker, index_name
from ebmend.series.source_tree import open_recipe
from ebmend.upgrade.idle_seds import without_idle_seds
from ebmend.wording import some_of

_ON_VERSIONS = re.compile(r"\b(versions?|pin\w*|newer|older|latest|last)\b|[<=]=? ?\d", re.I)
_MOST_FAILURES = 3
"""After so many in a row, the index is taken to be out of reach."""


def is_from_index(part: Part, checker: RequirementChecker) -> bool:
    """Whether it is a Python package with one source, which comes from pip's index."""
    return len(part.sources) == 1 and language_of(part, checker.recipe) == "Python" and bool(index_name(part))


def is_at_least(version: str, other: str) -> bool:
    """False also for versions that cannot be compared."""
    try:
        return Version(version) >= Version(other)
    except InvalidVersion:
        return False


class PackageUpdater:
    """What it leaves as it is, and why, goes into `notes`."""

    def __init__(self, index: ReleaseIndex, notes: list[str]) -> None:
        self._index, self._notes = index, notes
        self._failures, self._last_failure = 0, ""

    def can_update(self, checker: RequirementChecker) -> bool:
        """Whether a recipe has packages from the index, and that answers. Without it, each download would wait."""
        names = [index_name(part) or "" for part in checker.recipe.parts if is_from_index(part, checker)]
        for name in reversed(names):
            if self._failures >= _MOST_FAILURES:
                break
            try:
                self._index.files(name, checker.recipe)
            except EbmendError as error:
                self._failures, self._last_failure = self._failures + 1, error.message
            else:
                self._failures = 0
                return True
        if names:
            self._notes.append(f"no Python package of {checker.recipe.path.name} is updated: {self._last_failure}")
        return False

    def with_new_extensions(self, checker: RequirementChecker, pinned: set[str]) -> RequirementChecker:
        """Update each extension that does not have the recipe's version, and whose key is not in `pinned`.

        The last goes first, so that a package's limits are known when the turn of its requirements comes.
        """
        parts, version = checker.recipe.parts, checker.recipe.version
        waiting = {
            number: package_key(checker.name_of(part))
            for number, part in enumerate(parts)
            if part.kind == "extension" and part.version != version and is_from_index(part, checker)
            if package_key(checker.name_of(part)) not in pinned
        }
        while waiting:
            number, key = waiting.popitem()
            part, limits = checker.recipe.parts[number], checker.limits_on(key)
            chooser = ReleaseChooser(self._index, lambda other: other in waiting.values())
            if drafted := self._updated(checker, part, limits, chooser):
                checker = checker.for_draft(drafted.recipe)
        return checker

    def with_new_version(self, checker: RequirementChecker, users: Sequence[RequirementChecker]) -> RequirementChecker:
        """Update the software of the recipe itself, within the limits of the recipes that use it."""
        own = [part for part in checker.recipe.parts if part.has_own_sources and part.version == checker.recipe.version]
        if len(own) != 1 or not is_from_index(own[0], checker):
            return checker
        key = package_key(index_name(own[0]) or "")
        limits = [need for user in (checker, *users) for need in user.limits_on(key, of_builds_too=True)]
        drafted = self._updated(checker, own[0], limits, ReleaseChooser(self._index))
        return checker.for_draft(drafted.recipe) if drafted else checker

    def _updated(
        self, checker: RequirementChecker, part: Part, limits: Sequence[Need], chooser: ReleaseChooser
    ) -> DraftedRelease | None:
        if self._failures >= _MOST_FAILURES:
            return None
        name = checker.name_of(part)
        stays = f"{name} stays at {part.version} in {checker.recipe.path.name}"
        try:
            files = self._candidates(checker, part, limits)
            self._failures = 0
        except EbmendError as error:
            self._failures, self._last_failure = self._failures + 1, error.message
            rest = "; no further package is updated" * (self._failures == _MOST_FAILURES)
            self._notes.append(f"{stays}: {error.message}{rest}")
            return None
        if not files:
            return None
        try:
            choice = chooser.choose(checker, files, functools.partial(_drafted, checker, part))
        except EbmendError as error:
            self._notes.append(f"{stays}: {error.message}" + (f"; {error.hint}" if error.hint else ""))
            return None
        outdated = backend_patches_of(part, checker.fetcher.finder)
        if outdated and choice.patchable:  # that is no worse than before
            obstacle = None if choice.patchable is choice.newest else choice.obstacle
            choice = choice._replace(fitting=choice.patchable, obstacle=obstacle)
        if outdated and choice.fitting:
            self._notes.append(f"{name} loses {some_of(outdated)}; `ebmend check --fix` writes what it needs now")
        if choice.obstacle:
            goes = choice.fitting and f"{name} goes only to {choice.fitting.release.version}"
            self._notes.append(f"{goes or stays}, as {choice.obstacle}")
        if not choice.fitting:
            return None
        if part.kind == "extension" and (said := _comment_on_version(checker.recipe, part)):
            self._notes.append(f"{name} is updated, though a comment in {checker.recipe.path.name} says: {said:.200}")
        number = next(at for at, other in enumerate(checker.recipe.parts) if other is part)
        fetcher = checker.for_draft(choice.fitting.recipe).fetcher
        recipe, notes = without_idle_seds(fetcher, number, checker.collection.eb_info.vocabulary)
        self._notes += [*notes, *crate_notes(recipe)]
        return DraftedRelease(choice.fitting.release, recipe, recipe.parts[number])

    def _candidates(self, checker: RequirementChecker, part: Part, limits: Sequence[Need]) -> list[IndexRelease]:
        """The later releases, as sources or as wheels like the present one. Any that is allowed, if that is not."""
        name, source = index_name(part) or "", part.sources[0]
        asked = {source.filename, *(url.rpartition("/")[2] for url in source.urls)}
        if all(file.filename not in asked for file in self._index.files(name, checker.recipe)):
            return []  # it is a wheel for one kind of machine, or comes from elsewhere after all
        files = self._index.allowed(name, limits, checker.python, checker.recipe)
        files = [file for file in files if file.is_wheel == source.filename.endswith(".whl")]
        if not all(need.allows(part.version) for need in limits):
            return files
        # A post-release changes no code. Some only make the installation fail, to retire a name.
        later = (file for file in files if is_at_least(file.version, part.version))
        return [file for file in later if _without_post(file.version) != _without_post(part.version)]


def _drafted(checker: RequirementChecker, part: Part, release: IndexRelease) -> DraftedRelease:
    """The recipe with a release and its crates. The part's patches keep their names, and must apply to it."""
    recipe, vocabulary = checker.recipe, checker.collection.eb_info.vocabulary
    number = next(at for at, other in enumerate(recipe.parts) if other is part)
    for at in (at for at, entry in enumerate(part.patches) if part.version in entry.name):
        editor = PartEditor(recipe, recipe.parts[number], vocabulary)
        recipe = editor.reading(editor.spell_out(editor.part.patches[at]))
    drafted = with_release(checker.for_draft(recipe), recipe.parts[number], release)
    new = checker.for_draft(drafted.recipe)
    if drafted.part.patches:
        with open_recipe(new.fetcher.finder, new.fetcher.settings, part=drafted.part) as patched:
            results = [step.result for step in patched.series]
        if unfit := [result.name for result in results if not result.applied or result.fuzz]:
            message = f"{unfit[0]} does not apply to {release.version} as it is"
            raise EbmendError(
                message, f"`ebmend port {'--part ' + part.name + ' ' if part.name else ''}--to` carries it over"
            )
    return with_its_crates(checker, drafted, part)


def _comment_on_version(recipe: Recipe, part: Part) -> str | None:
    """A comment that speaks of versions, and either names an extension or stands on or above its first line."""
    for number, line in enumerate(recipe.document.text.text.splitlines(), 1):
        code, _, comment = line.partition("#")
        is_near = number == part.line or (number == part.line - 1 and not code.strip())
        is_named = package_key(part.name or "") in map(package_key, re.findall(r"[\w-]+", comment))
        if (is_near or is_named) and _ON_VERSIONS.search(comment):
            return comment.strip()
    return None


def _without_post(version: str) -> Version:
    return Version(str(Version(version)).partition(".post")[0])
