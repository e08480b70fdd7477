"""Which files of a staged pull request a build can need. A repository has tens of thousands, and a build needs few."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ebmend.collection.robot import Collection
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.pulls.choosing import PullRequestFiles
from ebmend.recipe.model import SYSTEM, Recipe, full_version
from ebmend.recipe.read import on_other_architectures, read_recipe


def needed_files(pulls: PullRequestFiles, names: Sequence[str], eb_info: EasyBuildInfo) -> set[Path] | None:
    """Return the changed files, the recipes to build, all that those may depend on, and their patches.

    The build may run on another architecture and with other settings, so every candidate for a dependency counts.
    None means that it cannot be told, because a recipe is not in the pull requests' trees or cannot be read.
    """
    tops = {item.folder for item in pulls.staged}
    try:
        with Collection(pulls.settings.staged, eb_info, pulls.settings) as collection:
            recipes = _closure(pulls.recipes(names, eb_info), collection)
            patches = {Path(p.name).name for path in recipes if (found := collection.at(path)) for p in found.patches}
    except (EbmendError, LookupError):
        return None
    if not all(any(map(path.is_relative_to, tops)) for path in recipes):
        return None
    files = recipes | {path for item in pulls.staged for path in item.paths if path.exists()}
    beside = {str(path.parent) for path in recipes}
    for parent, folders, file_names in (step for top in tops for step in os.walk(top)):
        if any(os.path.islink(f"{parent}/{name}") for name in (*folders, *file_names)):
            return None
        for name in file_names:
            is_own_source = parent in beside and not name.endswith((".eb", ".patch"))
            if is_own_source or name in patches or name in (".ebmend.toml", "checksums.json"):
                files.add(Path(parent, name))
    return files


def _closure(recipes: Sequence[Path], collection: Collection) -> set[Path]:
    found, pending = set[Path](), [path.absolute() for path in recipes]
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += _candidates(path, collection)
    return found


def _candidates(path: Path, collection: Collection) -> Iterator[Path]:
    """Raises `LookupError` for a toolchain or a dependency that has no recipe."""
    vocabulary = collection.eb_info.vocabulary
    recipe = read_recipe(path, vocabulary)
    variants = [collection.entry_for(variant) for variant in (recipe, *on_other_architectures(recipe, vocabulary))]
    hierarchy = collection.hierarchy(recipe.toolchain)
    choices = [[collection.find(*toolchain)] for toolchain in hierarchy if toolchain.name != "system"]
    for dependency in (dependency for variant in variants for dependency in variant.dependencies):
        toolchains = [dependency.toolchain] if dependency.toolchain else [*hierarchy, SYSTEM]
        versions = (full_version(dependency.version, toolchain, dependency.suffix) for toolchain in toolchains)
        choices.append([collection.find(dependency.name, version) for version in versions])
    for name in _chosen_by_architecture(recipe):
        choices.append([*collection.of_software(name)])
    for candidates in choices:
        if not any(candidates):
            raise LookupError(path)
        yield from (Path(candidate.path) for candidate in candidates if candidate)


def _chosen_by_architecture(recipe: Recipe) -> list[str]:
    """The dependencies whose version is a table with keys such as `arch=x86_64`. The index has only this machine's."""
    lists = [recipe.document.parameters.get(name) for name in ("dependencies", "builddependencies")]
    items = [item for listed in lists if isinstance(listed, list) for item in listed if isinstance(item, tuple | list)]
    return [str(item[0]) for item in items if len(item) > 1 and isinstance(item[1], dict)]
