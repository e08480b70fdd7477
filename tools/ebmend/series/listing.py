"""Patches, with the recipes that use each and the files that it touches."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.collection.robot import Collection
from ebmend.collection.users import PatchUse, as_typed, find_users, uses_in
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.patch.model import Section
from ebmend.progress import SILENT, Progress
from ebmend.recipe.model import PATCH_ENDINGS
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import files_under, find_recipes
from ebmend.series.attempt import load_patch


class ListedPatch(NamedTuple):
    """A patch file, with the recipes that use it and the files that it changes."""

    name: str
    path: str
    sha256: str
    description: str | None
    recipes: list[PatchUse]
    files: list[str]
    added: int
    removed: int

    def touches(self, ending: str) -> bool:
        """Whether it changes a file whose path ends with these whole names."""
        return any(f"/{file}".endswith("/" + ending.lstrip("/")) for file in self.files)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"recipes": [{"path": use.recipe, "part": use.part} for use in self.recipes]}


def list_patches(
    arguments: Sequence[str],
    eb_info: EasyBuildInfo,
    settings: Settings,
    progress: Progress = SILENT,
    *,
    with_dependencies: bool = False,
) -> list[ListedPatch]:
    """Each argument is a patch, a recipe or a folder. `with_dependencies` adds all that the recipes need."""
    if with_dependencies:
        paths = find_recipes(arguments, eb_info.site)
        with Collection.around(paths, eb_info, settings, progress) as collection:
            needed = collection.closure([recipe for path in paths if (recipe := collection.at(path))])
        arguments = [*map(str, paths), *(str(as_typed(Path(recipe.path))) for recipe in needed if recipe.patches)]
    named: dict[str, list[PatchUse]] = {}
    for argument in arguments:
        for path, uses in _patches(argument, eb_info, settings):
            named.setdefault(os.path.realpath(path), []).extend(uses)
    listed = []
    for path, uses in find_users(map(Path, named), eb_info, settings, progress).items():
        users = {(os.path.realpath(use.recipe), use.part): use for use in [*uses, *named[str(path)]]}
        listed.append(_describe(as_typed(path), list(users.values())))
    return listed


def _patches(argument: str, eb_info: EasyBuildInfo, settings: Settings) -> list[tuple[Path, list[PatchUse]]]:
    path = Path(argument)
    if path.is_dir():
        own = [(patch, list[PatchUse]()) for patch in files_under(path, PATCH_ENDINGS)]
        # A folder of recipes whose patches are kept elsewhere stands for those.
        return own or [pair for file in files_under(path, (".eb",)) for pair in _patches(str(file), eb_info, settings)]
    if argument.endswith((*PATCH_ENDINGS, ".diff")):
        found = [path] if path.exists() else list(files_under(Path(), (path.name,)))
        if not (found := [file for file in found if file.name == path.name]):
            raise EbmendError(f"there is no patch {argument} in or below this folder", "give its path")
        return [(file, []) for file in found]
    uses = uses_in(read_recipe(find_recipes([argument], eb_info.site)[0], eb_info.vocabulary), eb_info, settings)
    return [(Path(use.path), [use]) for use in uses if use.path and use.name.endswith((*PATCH_ENDINGS, ".diff"))]


def _file_of(section: Section) -> str:
    """Without the sources the level is not known, so only a first folder that differs between the names is dropped."""
    old, new = section.old.path(0), section.new.path(0)
    tops = {name.partition("/")[0] for name in (old, new) if name and "/" in name}
    return (
        (section.new.path(1) or section.old.path(1) or section.label)
        if len(tops) == 2 or tops & {"a", "b"}
        else section.label
    )


def _describe(path: Path, uses: list[PatchUse]) -> ListedPatch:
    file = load_patch(path)
    sections = file.patch.sections
    hunks = [hunk for section in sections for hunk in section.hunks]
    added, removed = sum(hunk.added for hunk in hunks), sum(hunk.removed for hunk in hunks)
    files = list(dict.fromkeys(map(_file_of, sections)))
    return ListedPatch(path.name, str(path), file.sha256, file.patch.summary, uses, files, added, removed)
