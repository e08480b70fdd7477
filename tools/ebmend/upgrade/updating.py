"""Take a new recipe's extensions, and the dependencies that move with it, to the newest releases that fit."""

import functools
from collections.abc import Sequence

from packaging.version import InvalidVersion, Version

from ebmend.collection.artifacts import package_key
from ebmend.errors import EbmendError
from ebmend.recipe.model import Part
from ebmend.requirements.fitting import ReleaseChooser
from ebmend.requirements.model import Need
from ebmend.requirements.reading import language_of
from ebmend.requirements.release_edits import DraftedRelease, with_release
from ebmend.requirements.releases import IndexRelease, ReleaseIndex
from ebmend.requirements.unmet import RequirementChecker, commands_on_setup_files, index_name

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
        self._failures = 0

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
            chooser = ReleaseChooser(self._index, lambda other: other in waiting.values())
            if drafted := self._updated(checker, checker.recipe.parts[number], checker.limits_on(key), chooser):
                checker = checker.for_draft(drafted.recipe)
        return checker

    def with_new_version(self, checker: RequirementChecker, users: Sequence[RequirementChecker]) -> RequirementChecker:
        """Update the software of the recipe itself, within the limits of the recipes that use it."""
        own = [part for part in checker.recipe.parts if part.sources and part.version == checker.recipe.version]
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
            self._failures += 1
            rest = "; no further package is updated" * (self._failures == _MOST_FAILURES)
            self._notes.append(f"{stays}: {error.message}{rest}")
            return None
        if not files:
            return None
        if part.patches:
            self._notes.append(f"{stays}, as it has patches; `ebmend port --to {files[0].version}` can carry them over")
            return None
        try:
            choice = chooser.choose(checker, files, functools.partial(with_release, checker, part))
        except EbmendError as error:
            self._notes.append(f"{stays}: {error.message}")
            return None
        if choice.obstacle:
            goes = choice.fitting and f"{name} goes only to {choice.fitting.release.version}"
            self._notes.append(f"{goes or stays}, as {choice.obstacle}")
        for option in commands_on_setup_files(part.options) if choice.fitting else ():
            self._notes.append(f"`{option}` of {name} edits setup files; see that this is still needed")
        return choice.fitting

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


def _without_post(version: str) -> Version:
    return Version(str(Version(version)).partition(".post")[0])
