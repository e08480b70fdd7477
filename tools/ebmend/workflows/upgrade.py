"""Move recipes to a new version, with their patches and a summary for the pull request."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import find_recipes
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from ebmend.series.patch_store import numbered
from ebmend.upgrade.model import SharedPatch, UpgradedRecipe, UpgradeOptions, shared_patches
from ebmend.upgrade.summary import render_summary
from ebmend.upgrade.version import port_recipes


class UpgradeRequest(NamedTuple):
    recipes: Sequence[str]
    """Paths, or file names to search for."""
    options: UpgradeOptions
    settings: Settings
    summary: Path | None = None
    """Where the summary goes, if not beside the first new recipe."""
    dry_run: bool = False


class UpgradeResult(NamedTuple):
    recipes: list[UpgradedRecipe]
    patches: list[SharedPatch]
    notes: list[str]
    summary: Path | None
    """None after a dry run."""
    changes: PendingChanges

    @property
    def ok(self) -> bool:
        """Whether no patch is in conflict."""
        return all(shared.patch.ported.verdict != "conflict" for shared in self.patches)


def run(request: UpgradeRequest, progress: Progress = SILENT) -> UpgradeResult:
    """Write all of the new files or none. A dry run only collects the changes."""
    summary, dry_run = request.summary, request.dry_run
    session = EditSession(load_eb_info(request.settings), request.settings, PendingChanges())
    paths = find_recipes(request.recipes, session.eb_info.site, to_edit=not dry_run)
    if summary and os.path.lexists(summary) and not dry_run:
        raise EbmendError(f"{summary} exists already", "move it away, or give another --summary")
    recipes = port_recipes(session, paths, request.options, progress, dry_run=dry_run)
    summary = None if dry_run else _add_summary(summary, recipes, session.changes)
    if not dry_run:
        session.changes.commit()
    notes = list(dict.fromkeys(note for recipe in recipes for note in _notes(recipe)))
    return UpgradeResult(recipes, shared_patches(recipes), notes, summary, session.changes)


def _add_summary(path: Path | None, results: list[UpgradedRecipe], changes: PendingChanges) -> Path:
    beside = map(results[0].new.with_suffix, numbered(".port", ".md"))
    path = path or next(name for name in beside if not os.path.lexists(name))
    if changes.read(path) is not None:
        raise EbmendError(f"{path} is one of the files that porting writes", "give another --summary")
    changes.write(path, render_summary(results).encode(errors="replace"))
    return path


def _notes(result: UpgradedRecipe) -> list[str]:
    sums = [
        f"the checksum of {name} is {origin}" if sha256 else f"{name} has no checksum: {origin}"
        for name, sha256, origin in result.sources
    ]
    return sums + result.notes
