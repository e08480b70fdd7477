"""Move recipes to a new version or toolchain, with their patches and a summary for the pull request."""

import os
import re
from collections.abc import Sequence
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
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from ebmend.series.patch_store import numbered, safe_name
from ebmend.upgrade.follow_up import FollowUp, follow_up
from ebmend.upgrade.model import SharedPatch, UpgradedRecipe, UpgradeOptions, shared_patches
from ebmend.upgrade.planning import MovePlanner
from ebmend.upgrade.stack import NamedRecipes, StackSelection, find_named, select
from ebmend.upgrade.summary import render_summary
from ebmend.upgrade.toolchain import MovedRecipe, ToolchainMover, bring_files, place_in
from ebmend.upgrade.version import port_recipes


class UpgradeRequest(NamedTuple):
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


class UpgradeResult(NamedTuple):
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
    pairs = [(moved.old, moved.new) for moved in result.moves if moved.is_written]
    pairs = pairs or [(recipe.old, recipe.new) for recipe in result.recipes]
    for old, new in pairs:
        bring_files(session, old, new)
    result = _followed_up(result, request, pairs, session, progress)
    if dry_run:
        return result
    if summary or request.options:
        result = result._replace(summary=_add_summary(summary, result))
    session.changes.commit()
    return result


def _followed_up(
    result: UpgradeResult,
    request: UpgradeRequest,
    pairs: Sequence[tuple[Path, Path]],
    session: EditSession,
    progress: Progress,
) -> UpgradeResult:
    sources: dict[Path, Path | None] = dict.fromkeys(new for _, new in pairs)
    if request.options and request.options.new_source:
        for recipe in result.recipes:
            first = next(part for part in session.read(recipe.new).parts if part.sources)
            if first.name in (None, recipe.software):
                sources[recipe.new] = request.options.new_source
    settled = [shared.patch.ported.name for shared in result.patches]
    found = follow_up(session, sources, [old for old, _ in pairs], settled, progress)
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
        path, render_summary(result.recipes, result.moves, result.generation, result.follow_up).encode(errors="replace")
    )
    return path


def _notes(result: UpgradedRecipe) -> list[str]:
    sums = [
        f"the checksum of {name} is {origin}" if sha256 else f"{name} has no checksum: {origin}"
        for name, sha256, origin in result.sources
    ]
    return sums + result.notes
