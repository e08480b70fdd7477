"""Move recipes to a new version or toolchain, with their patches and a summary for the pull request."""

import os
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.generations import Generations
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import SiteConfiguration, load_eb_info
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.recipe.easystack import Easystack
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import distinct
from ebmend.requirements.unmet import index_name
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from ebmend.series.patch_store import numbered, safe_name
from ebmend.upgrade.follow_up import MOST_RECIPES, FollowUp, follow_up
from ebmend.upgrade.leftovers import leftover_notes
from ebmend.upgrade.model import NewRecipe, PackageChange, SharedPatch, UpgradedRecipe, UpgradeOptions, shared_patches
from ebmend.upgrade.planning import MovePlanner
from ebmend.upgrade.stack import NamedRecipes, StackSelection, find_named, select
from ebmend.upgrade.summary import render_summary
from ebmend.upgrade.toolchain import MovedRecipe, ToolchainMover, bring_files, place_in
from ebmend.upgrade.version import port_recipes


class UpgradeRequest(NamedTuple):
    """The recipes to upgrade, and the version or toolchain that they are to get."""

    recipes: Sequence[str]
    """Paths, or file names to search for."""
    options: UpgradeOptions | None
    """None to keep the versions."""
    settings: Settings
    summary: Path | None = None
    """Where the summary goes, if not beside the first new recipe."""
    dry_run: bool = False
    toolchain: str | None = None
    """A generation such as `2025b`, or `NAME/VERSION`."""
    with_dependencies: bool = False
    """Also move the dependencies that the new generation lacks."""
    output: Path | None = None
    """The folder for the new files, if they are not to go beside the old ones."""
    update_packages: bool | None = None
    """Whether to update and drop Python packages. None does so for a whole recipe's new version in a new generation."""
    as_of: date | None = None
    """Update to no release that was published after this day."""

    @property
    def updates_packages(self) -> bool:
        if self.update_packages is not None:
            return self.update_packages
        return bool(self.toolchain and self.options and not (self.options.part or self.options.new_source))


class UpgradeResult(NamedTuple):
    """The new recipes and patches of an upgrade, and what is left to do."""

    recipes: list[UpgradedRecipe]
    patches: list[SharedPatch]
    notes: list[str]
    summary: Path | None
    """None after a dry run."""
    changes: PendingChanges
    moves: Sequence[MovedRecipe] = ()
    """With a new toolchain: the recipes that were named and those that they lack, in build order."""
    generation: str = ""
    follow_up: FollowUp = FollowUp()
    packages: Sequence[PackageChange] = ()

    @property
    def new_paths(self) -> list[Path]:
        """The new recipes."""
        return [moved.new for moved in self.moves if moved.is_written] or [recipe.new for recipe in self.recipes]

    @property
    def ok(self) -> bool:
        """Whether no patch is in conflict, and nothing keeps a moved recipe from being built."""
        verdicts = [shared.patch.ported.verdict for shared in self.patches]
        return "conflict" not in verdicts and all(moved.ok for moved in self.moves)


def run(request: UpgradeRequest, progress: Progress = SILENT) -> UpgradeResult:
    """Write all of the new files or none. A dry run only collects the changes."""
    summary, dry_run = request.summary, request.dry_run
    if not (request.options or request.toolchain):
        raise EbmendError(
            "there is nothing to change", "give a version with --to, a generation with --toolchain, or both"
        )
    if summary and os.path.lexists(summary) and not dry_run:
        raise EbmendError(f"{summary} exists already", "move it away, or give another --summary")
    session = EditSession(load_eb_info(request.settings), request.settings, PendingChanges())
    named = find_named(request.recipes, session.eb_info.site, to_edit=not (dry_run or request.output))
    if request.options and named.listed:
        raise EbmendError("--to is for the recipes of one piece of software", "name them, and no folder or easystack")
    if request.toolchain:
        result = _move(request, request.toolchain, named, session, progress)
    else:
        result = _new_version(request, named.single, session, progress)
    for pair in _new_recipes(result, request, session):
        bring_files(session, pair.old, pair.new)
    result = _with_leftovers(_with_packages(result, request, session, progress), session)
    result = _followed_up(result, request, session, progress)
    if dry_run:
        return result
    if summary or request.options:
        result = result._replace(summary=_add_summary(summary, result))
    session.changes.commit()
    return result


def _new_recipes(result: UpgradeResult, request: UpgradeRequest, session: EditSession) -> list[NewRecipe]:
    """In build order."""
    pairs = [(moved.old, moved.new) for moved in result.moves if moved.is_written]
    found = {new: NewRecipe(old, new) for old, new in pairs or [(one.old, one.new) for one in result.recipes]}
    if (options := request.options) and (options.old_source or options.new_source):
        for recipe in result.recipes:
            first = next(part for part in session.read(recipe.new).parts if part.sources)
            if first.name in (None, recipe.software):
                found[recipe.new] = NewRecipe(recipe.old, recipe.new, options.old_source, options.new_source)
    return list(found.values())


def _with_packages(
    result: UpgradeResult, request: UpgradeRequest, session: EditSession, progress: Progress
) -> UpgradeResult:
    """Update the Python packages if that is wanted, and compare their new sources with the old."""
    pairs, updates = _new_recipes(result, request, session), request.updates_packages
    if not (request.options or updates):
        return result
    recipes, notes = [session.read(pair.new) for pair in pairs], list(result.notes)
    if not any(index_name(part) for recipe in recipes for part in recipe.parts):
        return result
    if updates and (request.settings.offline or (len(pairs) > MOST_RECIPES and not request.update_packages)):
        why = "--offline forbids asking pip's index" if request.settings.offline else "so many need --update-packages"
        updates, notes = False, [*notes, f"no Python package is updated, as {why}"]
    from ebmend.upgrade.packages import PackageUpgrade

    paths = [path for pair in pairs for path in (pair.new, pair.old)]
    with (
        session.with_pending_patches() as settings,
        Collection.around(paths, session.eb_info, session.settings, progress) as collection,
    ):
        collection.prefer(map(collection.entry_for, recipes))
        upgrade = PackageUpgrade(session, collection, settings, request.as_of, progress)
        for moved in result.moves if updates else ():
            if moved.is_written and not moved.is_named:
                upgrade.update_dependency(moved, result.moves)
        for pair in _new_recipes(result, request, session):
            if updates:
                upgrade.update(pair)
            upgrade.compare_sources(pair)
    progress.status(None)
    return result._replace(packages=upgrade.changes, follow_up=FollowUp(notes=upgrade.notes), notes=notes)


def _with_leftovers(result: UpgradeResult, session: EditSession) -> UpgradeResult:
    """This comes after the last edit, which may have removed an old version number or moved its line."""
    notes = list(result.notes)
    for recipe in result.recipes:
        found = leftover_notes(session.read(recipe.new), recipe.old_version)
        recipe.notes += found
        notes += found
    return result._replace(notes=notes)


def _followed_up(
    result: UpgradeResult, request: UpgradeRequest, session: EditSession, progress: Progress
) -> UpgradeResult:
    pairs = _new_recipes(result, request, session)
    settled = [shared.patch.ported.name for shared in result.patches]
    found = follow_up(session, pairs, settled, progress)
    found = found._replace(notes=[*result.follow_up.notes, *found.notes])
    return result._replace(follow_up=found, notes=[*result.notes, *found.notes])


def _new_version(
    request: UpgradeRequest,
    paths: Sequence[Path],
    session: EditSession,
    progress: Progress,
    mover: ToolchainMover | None = None,
) -> UpgradeResult:
    def destinations(recipes: list[Recipe], beside: list[Path]) -> list[Path]:
        if mover:
            return mover.plan(recipes)
        pairs = zip(recipes, beside, strict=True)
        return [place_in(request.output, recipe.name, path.name) if request.output else path for recipe, path in pairs]

    assert request.options
    recipes = port_recipes(
        session,
        paths,
        request.options,
        progress,
        dry_run=request.dry_run,
        keeps_dependencies=not mover,
        destinations=destinations,
    )
    notes = list(dict.fromkeys(note for recipe in recipes for note in _notes(recipe)))
    return UpgradeResult(recipes, shared_patches(recipes), notes, None, session.changes)


def _move(
    request: UpgradeRequest, toolchain: str, named: NamedRecipes, session: EditSession, progress: Progress
) -> UpgradeResult:
    paths, eb_info = [*named.single, *named.listed], session.eb_info
    # Recipes that an earlier run has moved into the output folder count as the new generation's.
    seen = [*paths, *([request.output / "any.eb"] if request.output else [])]
    with Collection.around(seen, eb_info, session.settings, progress) as collection:
        planner = MovePlanner(Generations(collection), toolchain)
        mover = ToolchainMover(planner, session, request.output, request.with_dependencies)
        selection = select(distinct(named.listed), planner)
        if request.options:
            result = _new_version(request, named.single, session, progress, mover)
        else:
            moving = distinct([*named.single, *selection.moving])
            if not (request.output or request.dry_run):
                _require_own(selection.moving, request.recipes, eb_info.site)
            mover.plan([read_recipe(path, eb_info.vocabulary) for path in moving])
            result = UpgradeResult([], [], selection.notes, None, session.changes)
        moves = mover.edit(dry_run=request.dry_run)
        for stack, recipes in named.stacks:
            _add_stack(stack, recipes, selection, moves, planner.target.name, request, session.changes)
    return result._replace(moves=moves, generation=planner.target.name)


def _require_own(paths: Sequence[Path], arguments: Sequence[str], site: SiteConfiguration) -> None:
    """An easystack file may name EasyBuild's own recipes, and new ones do not belong among those."""
    folders = [os.path.abspath(name) for name in arguments if os.path.isdir(name)]
    for path in map(Path.absolute, paths):
        if any(map(path.is_relative_to, site.installed_recipes)) and not any(map(path.is_relative_to, folders)):
            raise EbmendError(
                f"{path} is part of EasyBuild's installation", "give a folder for the new recipes with --output"
            )


def _add_stack(
    stack: Easystack,
    recipes: Sequence[Path],
    selection: StackSelection,
    moves: Sequence[MovedRecipe],
    generation: str,
    request: UpgradeRequest,
    changes: PendingChanges,
) -> None:
    """The easystack file for the new generation: the same text, with the new names."""
    label = safe_name(generation)
    stem, count = re.subn(r"20\d\d[ab]", label, stack.path.stem)
    path = (request.output or stack.path.parent) / f"{stem if count else f'{stem}-{label}'}{stack.path.suffix}"
    if os.path.lexists(path) and not request.dry_run:
        raise EbmendError(f"{path} exists already", "move it away, or compare with it by --dry-run")
    moved, names = {os.path.abspath(found.old): found.new for found in moves}, {}
    for entry, recipe in zip(stack.entries, map(os.path.abspath, recipes), strict=True):
        now = other.path if (other := selection.standing_in.get(recipe)) else recipe
        if now != recipe or now in moved:
            new = moved.get(now, Path(now))
            names[entry] = os.path.relpath(new, path.parent) if "/" in entry.name else new.name
    changes.write(path, stack.renamed(names).encode())
    changes.show_as_copy(path, stack.path)


def _add_summary(path: Path | None, result: UpgradeResult) -> Path:
    if path is None:
        beside = map(result.recipes[0].new.with_suffix, numbered(".port", ".md"))
        path = next(name for name in beside if not os.path.lexists(name))
    if result.changes.read(path) is not None:
        raise EbmendError(f"{path} is one of the files that porting writes", "give another --summary")
    result.changes.write(
        path,
        render_summary(result.recipes, result.moves, result.generation, result.follow_up, result.packages).encode(
            errors="replace"
        ),
    )
    return path


def _notes(result: UpgradedRecipe) -> list[str]:
    sums = [
        f"the checksum of {name} is {origin}" if sha256 else f"{name} has no checksum: {origin}"
        for name, sha256, origin in result.sources
    ]
    return sums + result.notes
