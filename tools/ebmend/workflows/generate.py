"""Write a patch by rule, for recipes or for bare sources."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.patchgen.engine import GeneratedPatch
from ebmend.patchgen.header import read_header
from ebmend.patchgen.recipes import named_freely
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import FileFinder, find_recipes
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession, PatchPosition
from ebmend.series.source_tree import SourceTree, open_recipe, open_source

PatchMaker = Callable[[SourceTree, Path], GeneratedPatch]
"""Makes the patch from the sources, and from the folder whose git settings name the author."""


class GenerateRequest(NamedTuple):
    """The patch to generate, and the recipes or sources to generate it for."""

    make: PatchMaker
    recipes: Sequence[str]
    source: Path | None
    """The sources, or with recipes a stand-in for their first one."""
    output: str | None
    """A file or a folder for the patch. With it, no recipe is changed."""
    settings: Settings


class GenerateResult(NamedTuple):
    """The generated patches, and the changes to files that would add them."""

    patches: list[GeneratedPatch]
    changes: PendingChanges
    """For the caller to write or to show."""
    notes: list[str]


def run(request: GenerateRequest, progress: Progress = SILENT) -> GenerateResult:
    """Make the patch. Recipes share one where it comes out the same for them."""
    result = GenerateResult([], PendingChanges(), [])
    if request.recipes:
        _for_recipes(request, result, progress)
    elif request.source:
        with open_source(request.source, request.settings, progress) as sources:
            result.patches.append(request.make(sources, Path.cwd()))
    for patch in result.patches:
        result.notes.extend(patch.notes)
        if request.output and patch.level is not None:
            result.notes.append(f"eb cannot guess its level, so add it with --level {patch.level}")
    if request.output:
        _write_output(result.patches, request.output, result.changes)
    return result._replace(notes=list(dict.fromkeys(result.notes)))


def _for_recipes(request: GenerateRequest, result: GenerateResult, progress: Progress) -> None:
    settings, made = request.settings, dict[str, GeneratedPatch]()
    session = EditSession(load_eb_info(settings), settings, result.changes)
    for path in find_recipes(request.recipes, session.eb_info.site, to_edit=not request.output):
        finder = FileFinder(session.read(path), session.eb_info.site, settings)
        with open_recipe(finder, settings, request.source, progress) as sources:
            result.notes.extend(sources.notes)
            patch = request.make(sources, path.parent)
            patch = next((other for other in made.values() if other.fits(sources, patch)), patch)
        patch = named_freely(patch, finder, session.changes, made)
        made[patch.name] = patch
        if not request.output:
            result.notes.extend(session.add(path, patch.name, patch.data, PatchPosition(level=patch.level)))
    result.patches.extend(made.values())


def _write_output(made: Sequence[GeneratedPatch], output: str, changes: PendingChanges) -> None:
    is_folder = output.endswith("/") or os.path.isdir(output)
    if len(made) > 1 and not is_folder:
        raise EbmendError("the recipes need different patches", "name a folder with --output")
    for patch in made:
        path = Path(output, patch.name) if is_folder else Path(output)
        if (old := changes.read(path)) and not read_header(old):
            raise EbmendError(f"{path} is already there and is not a generated patch", "name another, or delete it")
        changes.write(path, patch.data)
