"""Between the public types and the internal ones."""

import contextlib
import inspect
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from ebmend.api.results import (
    AnyPath,
    Finding,
    Options,
)
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, load_eb_info
from ebmend.errors import EbmendError, describe
from ebmend.lint import finding
from ebmend.recipe.search import find_recipes

_Public = TypeVar("_Public")


def located(recipe: AnyPath, options: Options | None) -> tuple[Path, EasyBuildInfo, Settings]:
    """Find one recipe, and load the settings and the EasyBuild info for it."""
    if os.path.isdir(recipe):
        raise EbmendError(f"{os.fspath(recipe)} is a folder", "name one recipe")
    settings = settings_of(options)
    eb_info = load_eb_info(settings)
    return find_recipes([os.fspath(recipe)], eb_info.site)[0], eb_info, settings


def source_path(path: AnyPath | None) -> Path | None:
    """Check that the archive or folder that a caller gave as a source exists."""
    if path is not None and not os.path.exists(path):
        raise EbmendError(f"there is no file or folder {os.fspath(path)}", "name an archive or a folder")
    return None if path is None else Path(path)


def settings_of(options: Options | None) -> Settings:
    """The settings for these options, with the environment filling in the rest."""
    options = options or Options()
    paths = (options.prefix, options.sourcepath, options.robot_paths)
    prefix, sourcepath, robot_paths = (None if path is None else os.fspath(path) for path in paths)
    return Settings.load(
        offline=options.offline, arch=options.arch, prefix=prefix, sourcepath=sourcepath, robot_paths=robot_paths
    )


def public_findings(findings: Iterable[finding.Finding]) -> tuple[Finding, ...]:
    """Copy lint's findings into the API's own type."""
    return tuple(copied(Finding, found, path=Path(found.path)) for found in findings)


def copied(public: type[_Public], internal: object, **given: object) -> _Public:
    """The public types stand apart from the internal ones, so that those are free to change."""
    shared = inspect.signature(public).parameters.keys() - given.keys()
    return public(**{name: getattr(internal, name) for name in shared}, **given)


@contextlib.contextmanager
def as_our_errors() -> Iterator[None]:
    """Turn an `OSError` in the block into an `EbmendError`."""
    try:
        yield
    except OSError as error:
        raise EbmendError(describe(error), "check the permissions and the free space") from error
