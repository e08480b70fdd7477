"""Bring the Python packages of new recipes up to date, and compare their new sources with the old ones."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from ebmend.collection.artifacts import package_key
from ebmend.collection.generations import Generations
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.progress import Progress
from ebmend.recipe.dependency_editor import DependencyEditor
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.requirements.reading import language_of
from ebmend.requirements.releases import ReleaseIndex
from ebmend.requirements.unmet import RequirementChecker, index_name
from ebmend.series.membership import EditSession
from ebmend.series.patch_store import safe_name
from ebmend.sources.obtain import Fetcher
from ebmend.upgrade.build_changes import build_notes, has_commands, lacking_tools, rust_notes
from ebmend.upgrade.dropping import pinned_extensions, without_needless
from ebmend.upgrade.dropping_rust import without_lost_rust
from ebmend.upgrade.model import NewRecipe, PackageChange
from ebmend.upgrade.sanity import has_sanity_check, sanity_notes, with_renamed_programs
from ebmend.upgrade.toolchain import MovedRecipe
from ebmend.upgrade.updating import PackageUpdater, is_from_index


class PackageUpgrade:
    """Edits the recipes in the session. `settings` must find the patches that are still pending there."""

    def __init__(
        self, session: EditSession, collection: Collection, settings: Settings, as_of: date | None, progress: Progress
    ) -> None:
        self._session, self._collection, self._settings, self._progress = session, collection, settings, progress
        self.changes: list[PackageChange] = []
        self.notes: list[str] = []
        self._updater = PackageUpdater(ReleaseIndex(settings, as_of), self.notes)

    def _checker(self, recipe: Recipe, source: Path | None = None) -> RequirementChecker:
        fetcher = Fetcher(
            FileFinder(recipe, self._session.eb_info.site, self._settings), self._settings, self._progress
        )
        return RequirementChecker(fetcher, self._collection, source)

    def _with_sources(self, recipe: Recipe, source: Path | None = None) -> RequirementChecker:
        checker = self._checker(recipe, source)
        for part in checker.packages:
            if is_from_index(part, checker):
                checker.reader.download(part)
        return checker

    def _old(self, path: Path) -> Recipe:
        return read_recipe(path, self._session.eb_info.vocabulary)

    def update_dependency(self, moved: MovedRecipe, moves: Sequence[MovedRecipe]) -> None:
        """Give a dependency that had to be moved the newest release, unless its version is tied to something."""
        recipe, vocabulary = self._session.read(moved.new), self._session.eb_info.vocabulary
        written = [one for one in moves if one.is_written and one is not moved]
        others = [self._session.read(one.new) for one in written]
        if self._is_tied(recipe, others) or not self._updater.can_update(self._checker(recipe)):
            return
        users = [self._with_sources(other) for other in others]
        new = self._updater.with_new_version(self._with_sources(recipe), users).recipe
        path = moved.new.with_name(safe_name(f"{new.name}-{new.full_version}") + ".eb")
        editors = [_depending_on(DependencyEditor(other, vocabulary), recipe, new) for other in others]
        if new.version == recipe.version or path.exists() or any(editor.by_hand for editor in editors):
            return
        changes = self._session.changes
        changes.discard(moved.new)
        changes.write(path, recipe.document.text.encode(new.document.text.text, path))
        changes.show_as_copy(path, moved.old)
        moved.new = path
        for user, other, editor in zip(written, others, editors, strict=True):
            self._session.save(other, editor.recipe.document.text.text)
            user.dependencies = [
                move._replace(new=move.new._replace(version=new.version), reason="the newest release that fits")
                if move.new and move.new[:3] == (recipe.name, recipe.version, recipe.version_suffix)
                else move
                for move in user.dependencies
            ]
        self._collection.prefer(self._collection.entry_for(self._session.read(one.new)) for one in (moved, *written))
        self.changes.append(PackageChange(path, recipe.name, recipe.version, new.version))

    def _is_tied(self, recipe: Recipe, others: Sequence[Recipe]) -> bool:
        """Whether its generation asks for a version of it, or its version goes with another one or into a suffix."""
        generation = Generations(self._collection).of(recipe.toolchain)
        entries = [one for other in others for one in other.dependencies if one.name == recipe.name]
        return (
            bool(recipe.version_prefix or (generation and generation.uses(recipe.name)))
            or any(one.follows_version for one in (*recipe.dependencies, *entries))
            or any(f"-{recipe.name}-" in other.version_suffix for other in others)
        )

    def update(self, pair: NewRecipe) -> None:
        """Update a recipe's extensions, and drop what it no longer needs."""
        recipe = self._session.read(pair.new)
        if not self._updater.can_update(self._checker(recipe)):
            return
        old = self._with_sources(self._old(pair.old), pair.old_source)
        pinned = pinned_extensions(old)
        for part in (part for part in recipe.parts if package_key(part.name or "") in pinned):
            said = f"{part.name} stays at {part.version} in {pair.new.name}, as it hides a newer version"
            self.notes.append(f"{said}; see whether that is still needed")
        new = self._updater.with_new_extensions(self._with_sources(recipe, pair.new_source), pinned)
        smaller, dropped = without_needless(old, new)
        updated, for_rust = without_lost_rust(new, smaller, self.notes)
        before = {part.name: part.version for part in recipe.parts}
        for part in (part for part in updated.parts if part.version != before[part.name]):
            self.changes.append(PackageChange(pair.new, new.name_of(part), before[part.name], part.version))
        for name, version, reason in (*dropped, *for_rust):
            self.changes.append(PackageChange(pair.new, name, before.get(name, version), None, reason))
        self._session.save(recipe, updated.document.text.text)

    def compare_sources(self, pair: NewRecipe) -> None:
        """Note what the sanity check and the build may no longer find, and follow a program that was renamed.

        Old sources are downloaded from pip's index, if the recipe has anything that rests on them.
        """
        recipe = edited = self._session.read(pair.new)
        old, new = self._checker(self._old(pair.old), pair.old_source), self._checker(recipe, pair.new_source)
        before = {part.name: part for part in old.recipe.parts}
        for part in (part for part in recipe.parts if index_name(part) and language_of(part, recipe) == "Python"):
            was, name = before.get(part.name), new.name_of(part)
            if not (was and was.sources and was.version != part.version and (now := new.reader.outline(part))):
                continue
            # A Rust that the build is known to need is compared with the other requirements.
            if not any(need.kind == "rust" and need.limits for need in new.needs_of(part) or ()):
                self.notes += rust_notes(name, now, new.at_build_time)
            if not (has_sanity_check(recipe) or has_commands(part) or lacking_tools(now, new.at_build_time)):
                continue
            if pair.old_source or not pair.new_source:
                old.reader.download(was)
            if earlier := old.reader.outline(was):
                edited, renamed = with_renamed_programs(edited, name, earlier, now, self._session.eb_info.vocabulary)
                self.notes += [*renamed, *sanity_notes(edited, name, earlier, now)]
                self.notes += build_notes(name, part, earlier, now, new.at_build_time)
        if edited is not recipe:
            self._session.save(recipe, edited.document.text.text)


def _depending_on(editor: DependencyEditor, old: Recipe, new: Recipe) -> DependencyEditor:
    for at, listed in enumerate(editor.recipe.dependencies):
        if listed[:3] == (old.name, old.version, old.version_suffix):
            editor.set_version(at, new.version)
    return editor
