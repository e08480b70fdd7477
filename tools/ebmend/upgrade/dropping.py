"""Take out of a new recipe the extensions and dependencies that the old one needed, and it does not."""

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.collection.packages import PACKAGE_EASYBLOCKS, is_shared_bundle, own_package_keys
from ebmend.recipe.dependency_editor import DependencyEditor
from ebmend.recipe.editor import CannotEditError, RecipeEditor
from ebmend.recipe.extension_list import index_of
from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.model import PackageOutline
from ebmend.requirements.provided import ProvidedPackages
from ebmend.requirements.unmet import RequirementChecker
from ebmend.upgrade.sanity import checked_programs
from ebmend.upgrade.updating import is_at_least


class Dropped(NamedTuple):
    """An extension or a dependency that has gone."""

    name: str
    version: str
    reason: str


def pinned_extensions(old: RequirementChecker) -> set[str]:
    """The keys of those that hide a newer version of a dependency's, for a reason that no requirement shows."""
    pinned = set()
    for part in old.packages:
        hidden = _hidden_by_choice(old, key := package_key(old.name_of(part)))
        if part.kind == "extension" and hidden and not is_at_least(part.version, hidden):
            pinned.add(key)
    return pinned


def _hidden_by_choice(checker: RequirementChecker, key: str) -> str | None:
    """The version that the dependencies have of a package, if all limits would have allowed that one."""
    version = checker.at_run_time.version_of(key)
    return version if version and all(need.allows(version) for need in checker.limits_on(key)) else None


def without_needless(old: RequirementChecker, new: RequirementChecker) -> tuple[RequirementChecker, list[Dropped]]:
    """Nothing goes unless every part of the new recipe is a Python package whose sources could be read."""
    outlines = {part.name: new.reader.outline(part) for part in new.packages}
    known = {name: outline for name, outline in outlines.items() if outline}
    if not new.python or len(known) != sum(part.has_own_sources for part in new.recipe.parts):
        return new, []
    dropped = []
    while found := next(_Dropper(old, new, known).drafts(), None):
        new = new.for_draft(found[0])
        dropped.append(found[1])
    return new, dropped


class _Dropper:
    def __init__(
        self, old: RequirementChecker, new: RequirementChecker, outlines: dict[str | None, PackageOutline]
    ) -> None:
        self._old, self._new = old, new
        self._outlines = {package_key(new.name_of(part)): outlines[part.name] for part in new.packages}
        self._vocabulary = new.collection.eb_info.vocabulary
        self._users: dict[str, list[str]] = {}
        """By package, the parts of the old recipe that needed it."""
        for part in old.packages:
            for need in old.needs_of(part) or ():
                self._users.setdefault(need.key, []).append(package_key(old.name_of(part)))

    def drafts(self) -> Iterator[tuple[Recipe, Dropped]]:
        """Each recipe that has one thing less, and still meets all that this one meets."""
        unmet = _unmet(self._new)
        for draft, dropped in (*self._without_extensions(), *self._without_dependencies()):
            if _unmet(self._new.for_draft(draft)) <= unmet:
                yield draft, dropped

    def _is_given_up(self, key: str) -> bool:
        """Whether the old sources required a package, and the new ones do not so much as mention it."""
        users = [self._outlines[user] for user in self._users.get(key, ()) if user in self._outlines]
        is_mentioned = any(key in outline.words for other, outline in self._outlines.items() if other != key)
        return key in self._users and not is_mentioned and all(user.lists_requirements for user in users)

    def _now_provided_by(self, part: Part) -> str | None:
        key = package_key(self._new.name_of(part))
        before = next((one.version for one in self._old.packages if package_key(one.name or "") == key), None)
        version = self._new.at_run_time.version_of(key)
        if not (before and version and is_at_least(version, before)) or _hidden_by_choice(self._old, key):
            return None
        # An application that happens to bring a package along may cease to.
        for other in (provision.recipe for provision in self._new.at_run_time.of(key)):
            if is_shared_bundle(other, "Python") or key in own_package_keys(other):
                return f"{other.name} has it in version {version}"
        return None

    def _without_extensions(self) -> Iterator[tuple[Recipe, Dropped]]:
        recipe = self._new.recipe
        editor = RecipeEditor(recipe, self._vocabulary)
        for part in (part for part in recipe.parts if part.kind == "extension" and part.version != recipe.version):
            name = self._new.name_of(part)
            provider = None if part.patches else self._now_provided_by(part)
            if provider or self._is_given_up(package_key(name)):
                with contextlib.suppress(CannotEditError):
                    draft = editor.reading(editor.remove(("exts_list", index_of(part, recipe))))
                    is_named = not provider and _mentions(draft, name, part.text("modulename") or name)
                    if not is_named and not checked_programs(draft) & self._outlines[package_key(name)].scripts.keys():
                        yield draft, Dropped(name, part.version, provider or "the new sources no longer require it")

    def _without_dependencies(self) -> Iterator[tuple[Recipe, Dropped]]:
        recipe = self._new.recipe
        providers = {one.name: one for one in self._new.collection.providers(self._new.indexed)}
        for dependency in recipe.dependencies:
            provider = providers.get(dependency.name)
            if not provider or provider.easyblock not in PACKAGE_EASYBLOCKS or is_shared_bundle(provider, "Python"):
                continue
            used = self._used_of(dependency.name, for_build=dependency.is_for_build)
            if used and all(map(self._is_given_up, used)):
                editor = DependencyEditor(recipe, self._vocabulary)
                others = [None if other is dependency else other for other in recipe.dependencies]
                editor.move(recipe.toolchain, recipe.version_suffix, others)
                if not editor.by_hand and not _mentions(editor.recipe, dependency.name, f"EBROOT{dependency.name}"):
                    reason = f"the new sources no longer require {min(used)}"
                    yield editor.recipe, Dropped(dependency.name, dependency.version, reason)

    def _used_of(self, software: str, *, for_build: bool) -> set[str]:
        """The packages of one dependency that the old recipe required."""
        offered = ProvidedPackages(one for one in self._old.at_build_time.recipes if one.name == software).keys
        needs = (need for part in self._old.packages for need in self._old.needs_of(part) or ())
        return {need.key for need in needs if need.key in offered and not (for_build and need.kind == "run")}


def _unmet(checker: RequirementChecker) -> set[tuple[str | None, str]]:
    """Also the build requirements that are absent, which are not as a rule a finding."""
    return {
        (part.name, need.key)
        for part in checker.packages
        for need in checker.needs_of(part) or ()
        if checker.unmet_need(part, need._replace(kind="backend", limits="") if need.kind == "build" else need)
    }


def _mentions(recipe: Recipe, *names: str) -> bool:
    """Whether the text has one of the names, as in a test command or a comment."""
    words = {package_key(word) for word in re.findall(r"\w+(?:-\w+)*", recipe.document.text.text)}
    return any(package_key(name) in words for name in names)
