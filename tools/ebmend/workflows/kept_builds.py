"""List kept builds, and remove them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.builds.kept.model import KeptBuild
from ebmend.builds.kept.store import KeptStore, NotKeptError, is_present, size_of
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.report.files import load_report


class ListedBuild(NamedTuple):
    """What may be shown of a kept build."""

    id: str
    recipe: str
    host: str
    created: str
    size: int | None
    """In bytes. None if its folders are gone, or cannot be seen from this host."""
    build_dir: str
    report_dir: str

    @classmethod
    def of(cls, kept: KeptBuild) -> "ListedBuild":
        """Describe a kept build, and measure its folders."""
        return cls(kept.id, kept.recipe, kept.host, kept.created, size_of(kept), kept.build_dir, kept.report_dir)


def list_builds(progress: Progress = SILENT) -> list[ListedBuild]:
    """List the kept builds, the oldest first."""
    listed = []
    for kept in KeptStore(Settings.load().data_dir).all(progress):
        progress.status(f"measuring the build of {kept.recipe}")
        listed.append(ListedBuild.of(kept))
    return listed


def remove_builds(
    names: Sequence[str] | None, progress: Progress = SILENT, *, dry_run: bool = False
) -> list[ListedBuild]:
    """Delete the builds with these ids or of these reports, or with None all. Nothing goes if a name is unknown."""
    store = KeptStore(Settings.load().data_dir)
    ids = (
        [kept.id for kept in store.all(progress)] if names is None else [i for name in names for i in _ids(store, name)]
    )
    removed = []
    for kept_id in dict.fromkeys(ids):
        try:
            kept = store.load(kept_id)
        except NotKeptError:  # a damaged record does not say which folders were its own
            kept = None
        if kept:
            removed.append(ListedBuild.of(kept))
            if kept.host != os.uname().nodename and not is_present(kept):
                progress.warning(
                    f"{kept.build_dir} cannot be seen from here; if it is still on {kept.host}, delete it there"
                )
        if not dry_run:
            store.remove(kept_id, kept)
    return removed


def _ids(store: KeptStore, name: str) -> list[str]:
    if store.has(name):
        return [name]
    hint = "`ebmend kept list` shows the kept builds"
    if not os.path.exists(name):
        raise EbmendError(f"{name} is neither the id of a kept build nor a report folder", hint)
    builds = load_report(Path(name)).report.builds
    if not (ids := [build.kept_build for build in builds if build.kept_build and store.has(build.kept_build)]):
        raise EbmendError(f"no build of {name} is kept", hint)
    return ids
