"""Warn that a kept build has other patches than its recipe has by now."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from ebmend import fs
from ebmend.builds.kept.model import KeptBuild
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.mend.repeat import repeat_request
from ebmend.progress import Progress
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.report.model import BuildRecord, Report


def warn_of_changed_patches(
    report: Report, build: BuildRecord, kept: KeptBuild, tried: Sequence[Path], progress: Progress
) -> None:
    """Nothing is said if the `tried` patches make up the difference, or if the recipe cannot be read."""
    if not build.requested:  # the patches of a dependency were not checked
        return
    with contextlib.suppress(EbmendError, OSError):
        listed = _listed_patches(report, Path(build.path))
        # eb also counts the patches of components, those for after the install, and those that a site's hooks add.
        own = {Path(patch.name).name for patch in build.patches if patch.part is None} | dict(listed).keys()
        built = [(Path(name).name, digest) for name, digest in kept.patches if Path(name).name in own]
        on_top = [(path.name, fs.digest(path)) for path in tried]
        if not _are_same(listed, built) and not _are_same(listed, built + on_top):
            progress.warning(f"the patches of {build.recipe} have changed since this build; this run uses the old ones")


def _listed_patches(report: Report, path: Path) -> list[tuple[str, str | None]]:
    """The name and the SHA-256 of each patch to the main sources. That of a file which cannot be found is None."""
    request = repeat_request(report, Settings.load(), ()).request
    settings = Settings.load(prefix=request.prefix, sourcepath=request.sourcepath, robot_paths=request.robot_paths)
    eb_info = load_eb_info(settings)
    recipe = read_recipe(path, eb_info.vocabulary)
    finder = FileFinder(recipe, eb_info.site, settings)
    files = ((entry, finder.find(recipe.main, entry)) for entry in recipe.main.patches if not entry.is_post_install)
    return [(Path(entry.name).name, fs.digest(file) if file else None) for entry, file in files]


def _are_same(listed: Sequence[tuple[str, str | None]], applied: Sequence[tuple[str, str | None]]) -> bool:
    """By content, and by name where that is not known."""
    return len(listed) == len(applied) and all(
        digest == other_digest if digest and other_digest else name == other_name
        for (name, digest), (other_name, other_digest) in zip(listed, applied, strict=True)
    )
