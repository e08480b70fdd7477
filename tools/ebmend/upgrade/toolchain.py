"""Carry out a planned move to another generation. Changes are collected, and nothing is written."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.users import as_typed
from ebmend.eb.info import ARCHITECTURES, RecipeVocabulary
from ebmend.errors import EbmendError, RecipeError
from ebmend.recipe.dependency_editor import DependencyEditor
from ebmend.recipe.editor import CannotEditError, RecipeEditor
from ebmend.recipe.model import Recipe, Toolchain
from ebmend.recipe.read import read_recipe, reread
from ebmend.recipe.search import FileFinder, RepositoryLayout, letter_of
from ebmend.requirements.provided import loaded_by
from ebmend.series.membership import EditSession
from ebmend.series.patch_store import safe_name
from ebmend.upgrade.planning import DependencyMove, MovePlanner, PlannedMove
from ebmend.upgrade.wheels import with_wheels_for


@dataclass(eq=False, slots=True)
class MovedRecipe:
    """A recipe in the new generation, or one that is lacking there."""

    old: Path
    new: Path
    toolchain: Toolchain
    dependencies: Sequence[DependencyMove]
    is_named: bool
    """False for a dependency that the generation lacked."""
    is_written: bool
    needs: list["MovedRecipe"] = field(default_factory=list)
    """The lacking recipes that it depends on directly."""
    conflicts: list[str] = field(default_factory=list)
    by_hand: list[str] = field(default_factory=list)
    """What is computed, and so has to be typed."""
    review: list[str] = field(default_factory=list)

    @property
    def gaps(self) -> list[str]:
        """The dependencies that have no recipe and cannot get one by a move, each with the reason."""
        return [f"{move.new}: {move.gap}" for move in self.dependencies if move.gap]

    @property
    def ok(self) -> bool:
        """Whether eb could build it as it is written."""
        return self.is_written and not (self.gaps or self.conflicts or self.by_hand)

    def to_json(self) -> dict[str, Any]:
        def release(move: DependencyMove, side: int) -> dict[str, str] | None:
            found = (move.old, move.new)[side]
            return found and {"name": found.name, "version": found.version, "versionsuffix": found.suffix}

        return {
            "old": str(self.old),
            "new": str(self.new),
            "toolchain": self.toolchain._asdict(),
            "named": self.is_named,
            "written": self.is_written,
            "dependencies": [
                {"old": release(m, 0), "new": release(m, 1), "reason": m.reason or None, "missing": m.gap}
                for m in self.dependencies
            ],
            "needs": [str(other.new) for other in self.needs],
            "conflicts": self.conflicts,
            "by_hand": self.by_hand,
            "review": self.review,
        }


def place_in(folder: Path, software: str, file_name: str) -> Path:
    """Where a recipe goes in a folder: under its letter and name, if that is how the folder is laid out."""
    is_by_letter = folder.name == "easyconfigs" or any(path.is_dir() for path in folder.glob("[a-z0]"))
    inner = f"{letter_of(software)}/{software}" if is_by_letter and fs.stays_inside(software) else ""
    return folder / inner / file_name


class ToolchainMover:
    """First `plan` says where each new recipe goes, and then `edit` makes them."""

    def __init__(
        self, planner: MovePlanner, session: EditSession, output: Path | None, with_dependencies: bool
    ) -> None:
        self.planner = planner
        self.session = session
        self.output = output
        self.with_dependencies = with_dependencies
        self.moved: dict[PlannedMove, MovedRecipe] = {}
        """In build order."""
        self._read: dict[IndexedRecipe, Recipe] = {}

    def plan(self, recipes: Sequence[Recipe]) -> list[Path]:
        """Plan the moves, and return the new path of each of these recipes."""
        planner, collection = self.planner, self.planner.collection
        self._read = {collection.entry_for(recipe): recipe for recipe in recipes}
        for entry, recipe in self._read.items():
            if entry.toolchain.name == "system":
                message = f"{recipe.path} uses the system toolchain, which belongs to no generation"
                raise EbmendError(message, "it needs no move; leave it out")
        planner.plan(list(self._read))
        for plan in planner.moves.values():
            old = self._read[plan.old].path if plan.is_named else as_typed(Path(plan.old.path))
            self.moved[plan] = MovedRecipe(
                old,
                self._destination(plan, old, recipes),
                plan.new.toolchain,
                plan.dependencies,
                plan.is_named,
                is_written=plan.is_named or self.with_dependencies,
                needs=[self.moved[other] for other in plan.needs if not other.is_named],
                conflicts=[str(conflict) for conflict in planner.graph.conflicts(plan.new)],
                review=[move.review for move in plan.dependencies if move.review],
            )
        return [self.moved[planner.moves[entry]].new for entry in self._read]

    def _destination(self, plan: PlannedMove, old: Path, named: Sequence[Recipe]) -> Path:
        name = safe_name(f"{plan.new.name}-{plan.new.full_version}").lstrip(".-") + ".eb"
        if self.output:
            return place_in(self.output, plan.new.name, name)
        if plan.is_named:
            return old.with_name(name)
        own = [RepositoryLayout.around(recipe.path).recipes for recipe in named]
        is_own = RepositoryLayout.around(old).recipes in own
        return old.with_name(name) if is_own else as_typed(place_in(own[0], plan.new.name, name))

    def edit(self, *, dry_run: bool) -> list[MovedRecipe]:
        """Put the new recipes into the session's changes. One that is there already is a new version's draft."""
        changes, vocabulary = self.session.changes, self.session.eb_info.vocabulary
        drafts = {os.path.abspath(path) for path in changes.paths}
        taken: dict[str, Path] = {}
        for plan, moved in self.moved.items():
            if not moved.is_written:
                continue
            if (other := taken.setdefault(os.path.realpath(moved.new), moved.old)) != moved.old:
                raise EbmendError(f"{other} and {moved.old} would both become {moved.new}", "name only one of them")
            if plan.is_named and os.path.abspath(moved.new) in drafts:
                recipe = read_recipe(moved.old, vocabulary, changes.read(moved.new))
            else:
                recipe = self._read.get(plan.old) or read_recipe(moved.old, vocabulary)
                self._require_free(moved, dry_run=dry_run)
            new = self._edited(recipe, plan, moved)
            moved.review += _renamed_files(recipe, new)
            new = self._with_wheels(new, plan, moved)
            changes.write(moved.new, recipe.document.text.encode(new.document.text.text, moved.new))
            changes.show_as_copy(moved.new, moved.old)
        return list(self.moved.values())

    def _require_free(self, moved: MovedRecipe, *, dry_run: bool) -> None:
        if os.path.realpath(moved.new) == os.path.realpath(moved.old):
            raise EbmendError(f"{moved.old} has the toolchain {moved.toolchain} already", "give another --toolchain")
        if os.path.lexists(moved.new) and not dry_run:
            raise EbmendError(f"{moved.new} exists already", "move it away, or compare with it by --dry-run")
        if os.path.lexists(moved.new):
            moved.review.append("it exists already, so only a dry run is possible")

    def _edited(self, recipe: Recipe, plan: PlannedMove, moved: MovedRecipe) -> Recipe:
        vocabulary = self.session.eb_info.vocabulary
        editor = DependencyEditor(recipe, vocabulary)
        listed = [move.new for move in plan.dependencies if move.old.parameter != "multi_deps"]
        editor.move(plan.new.toolchain, plan.new.suffix, listed)
        by_hand = editor.by_hand + [
            (move.old.line, f"in `multi_deps`, set {move.old} to {move.new and move.new.version!r}")
            for move in plan.dependencies
            if move.old.parameter == "multi_deps" and move.new != move.old
        ]
        new = _without_lost_suffixes(editor.recipe, plan, vocabulary)
        for elsewhere in _other_vocabularies(new, vocabulary):
            new = reread(new, self._on_architecture(new, elsewhere, plan, by_hand), vocabulary)
        moved.by_hand += (f"line {line}: {text}" for line, text in sorted(set(by_hand)))
        return new

    def _with_wheels(self, recipe: Recipe, plan: PlannedMove, moved: MovedRecipe) -> Recipe:
        if not any(source.name.endswith(".whl") for part in recipe.parts for source in part.sources):
            return recipe
        loaded = loaded_by(plan.new, self.planner.collection, for_build=True)
        python = next((one.version for one in loaded if one.name == "Python"), "")
        recipe, notes = with_wheels_for(python, recipe, self.session.eb_info.vocabulary, self.session.settings)
        moved.review += notes
        return recipe

    def _on_architecture(
        self, here: Recipe, vocabulary: RecipeVocabulary, plan: PlannedMove, by_hand: list[tuple[int, str]]
    ) -> str:
        """Move the dependencies that only another architecture has."""
        try:
            recipe = reread(here, here.document.text.text, vocabulary)
        except RecipeError:  # it does not support that architecture
            return here.document.text.text
        done = {(dependency.name, dependency.version) for dependency in here.dependencies}
        left = [dependency for dependency in recipe.dependencies if (dependency.name, dependency.version) not in done]
        if not left:
            return here.document.text.text
        old = plan.old.changed(plan.old.toolchain, plan.old.suffix, left)
        chosen = dict(zip(left, self.planner.at_hand(old, plan.new.toolchain), strict=True))
        editor = DependencyEditor(recipe, vocabulary)
        editor.move(
            recipe.toolchain, recipe.version_suffix, [chosen.get(found) or found for found in recipe.dependencies]
        )
        by_hand += editor.by_hand
        by_hand += (
            (found.line, f"choose a version of {found.name} for other architectures")
            for found in left
            if not chosen[found]
        )
        return editor.recipe.document.text.text


def _without_lost_suffixes(recipe: Recipe, plan: PlannedMove, vocabulary: RecipeVocabulary) -> Recipe:
    """An entry that has just lost its suffix gets only a name and a version."""
    lost = {move.new.name for move in plan.dependencies if move.new and move.old.suffix and not move.new.suffix}
    for parameter in ("builddependencies", "dependencies") if lost else ():
        for at, entry in enumerate(recipe.main.listed(parameter)):
            if isinstance(entry, tuple | list) and list(entry[2:]) == [""] and entry[0] in lost:
                editor = RecipeEditor(recipe, vocabulary)
                with contextlib.suppress(CannotEditError):
                    recipe = editor.reading(editor.remove((parameter, at, 2)))
    return recipe


def _other_vocabularies(recipe: Recipe, vocabulary: RecipeVocabulary) -> Iterator[RecipeVocabulary]:
    if "ARCH" in recipe.document.evaluation.constants or "arch=" in recipe.document.text.text:
        for arch in sorted(set(ARCHITECTURES) - {vocabulary.constants["ARCH"]}):
            yield vocabulary._replace(constants=vocabulary.constants | {"ARCH": arch})


def _renamed_files(old: Recipe, new: Recipe) -> Iterator[str]:
    """A template such as `%(cudaver)s` in a file's name makes it another file, with another checksum."""
    for before, after in zip(old.parts, new.parts, strict=False):
        for was, now in zip(before.files, after.files, strict=False):
            if was.name != now.name:
                yield f"{was.name} becomes {now.name}; see that it exists, and update its checksum"


def bring_files(session: EditSession, old: Path, new: Path) -> None:
    """Copy beside a new recipe the patches and the `checksums.json` that eb would not find from there."""
    changes, site = session.changes, session.eb_info.site
    if os.path.dirname(os.path.abspath(old)) == os.path.dirname(os.path.abspath(new)):
        return
    recipe = session.read(new)
    here = FileFinder(recipe, site, session.settings)
    there = FileFinder(recipe._replace(document=recipe.document._replace(path=old)), site, session.settings)
    pending = {os.path.abspath(path) for path in changes.paths}
    wanted = [
        (e.name, e.alt_location, list(there.places(p, e)), here.find(p, e)) for p, e in recipe.patches() if not e.is_url
    ]
    if any(entry.checksum is None for part in recipe.parts for entry in part.files):
        wanted.append(("checksums.json", None, list(there.candidates("checksums.json")), here.checksums_json))
    for name, location, places, found in wanted:
        source = next((Path(place) for place in places if place in pending or os.path.isfile(place)), None)
        if source and (found is None or str(source) in pending) and fs.stays_inside(location or name):
            root = RepositoryLayout.around(new).recipes
            target = root / location / name if location else new.parent / name
            data = changes.read(source)
            if str(source) in pending:
                changes.discard(source)
            if changes.read(target) not in (None, data):
                raise EbmendError(f"{target} exists already, and is not {source}", "move it away")
            changes.write(target, data)
