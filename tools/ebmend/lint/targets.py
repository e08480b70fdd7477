"""Which recipes and patches to lint."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.users import as_typed, find_users
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.lint.change import ChangeUnderReview
from ebmend.recipe.model import PATCH_ENDINGS
from ebmend.recipe.search import RepositoryLayout, distinct, files_under, find_recipes


class LintFiles(NamedTuple):
    """The files to lint."""

    recipes: list[Path]
    patches: list[Path]


def find_targets(
    arguments: Sequence[str], eb_info: EasyBuildInfo, settings: Settings, *, to_edit: bool = False
) -> LintFiles:
    """The files that arguments name. A patch that is named brings the recipes that use it."""
    recipes: list[Path] = []
    patches: list[Path] = []
    named: list[Path] = []
    for argument in arguments:
        path = Path(argument)
        if path.is_dir():
            found = list(files_under(path, (".eb", *PATCH_ENDINGS)))
            if not found:
                raise EbmendError(f"{path} holds no recipe and no patch", "name a .eb file, or a folder with some")
            for file in found:
                (recipes if file.name.endswith(".eb") else patches).append(file)
        elif argument.endswith((*PATCH_ENDINGS, ".diff")):
            if not path.is_file():
                raise EbmendError(
                    f"there is no patch {path}", "give its path; `ebmend patch list NAME` finds one by name"
                )
            patches.append(path)
            named.append(path)
        else:
            recipes += find_recipes([argument], eb_info.site, to_edit=to_edit)
    recipes += (Path(use.recipe) for uses in find_users(named, eb_info, settings).values() for use in uses)
    return LintFiles(distinct(recipes), distinct(patches))


def changed_targets(changed: Sequence[Path], eb_info: EasyBuildInfo, settings: Settings) -> LintFiles:
    """The recipes and patches among files that have changed or gone, and every recipe that uses one of the others."""
    changed = [path for path in changed if "__archive__" not in path.parts]
    others = [
        path
        for path in changed
        if (path.suffix != ".eb" and RepositoryLayout.around_patch(path).recipes != path.parent)
        or path.name.endswith(PATCH_ENDINGS)
    ]
    users = [Path(use.recipe) for uses in find_users(others, eb_info, settings).values() for use in uses]
    recipes = [path for path in changed if path.suffix == ".eb" and path.is_file()]
    patches = [path for path in changed if path.name.endswith(PATCH_ENDINGS) and path.is_file()]
    return LintFiles(distinct([*map(as_typed, recipes), *users]), [as_typed(path) for path in patches])


def changed_since(
    ref: str, within: Sequence[str], eb_info: EasyBuildInfo, settings: Settings
) -> tuple[LintFiles, ChangeUnderReview]:
    """What to lint, and the whole change. The paths `within` narrow the first, and say which repository is meant."""
    from ebmend import vcs

    limits = [Path(os.path.realpath(path)) for path in within]
    start = next((path if path.is_dir() else path.parent for path in limits), Path.cwd())
    changed = vcs.changed_files(start, ref)
    files = [path for path in changed if not limits or any(map(path.is_relative_to, limits))]
    for typed, limit in zip(within, limits, strict=True):
        if not limit.exists() and not any(path.is_relative_to(limit) for path in files):
            raise EbmendError(f"there is no file or folder {typed}", "with --changed, give paths in the repository")
    return changed_targets(files, eb_info, settings), ChangeUnderReview(
        changed, lambda path: vcs.content_before(path, ref)
    )
