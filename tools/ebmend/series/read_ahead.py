"""Have another CPU take a recipe's archive into the cache, while this one lints the recipe."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ebmend import fs, parallel
from ebmend.config import Settings, cpu_count
from ebmend.patch.names import paths_in
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import FileFinder
from ebmend.series.check import CheckScope
from ebmend.sources import digests
from ebmend.sources.index import ArchiveFiles

_LEAST_BYTES = 4 * fs.MIB
"""A smaller archive is read in less time than a process takes to start."""
_LARGEST_PATCH = 4 * fs.MIB


@contextlib.contextmanager
def reading_ahead(finder: FileFinder, settings: Settings, scope: CheckScope, progress: Progress) -> Iterator[bool]:
    """Read the recipe's first source during the block, if that pays. Yield whether it is done."""
    archive = _new_archive(finder, settings, scope)
    if archive is None:
        yield False
        return

    def read() -> None:
        files = (finder.find(part, entry) for part, entry in finder.recipe.patches() if entry.copy is None)
        patches = (fs.read_bounded(file, _LARGEST_PATCH, "patch") for file in files if file)
        names = {name for data in patches for name in paths_in(data)}
        ArchiveFiles(archive, {*names, *scope.keep}, settings.cache_dir, SILENT).children("", 1)

    with parallel.meanwhile(read):
        yield True
        progress.status(f"reading {archive.name}")
    progress.status(None)


def _new_archive(finder: FileFinder, settings: Settings, scope: CheckScope) -> Path | None:
    """Only gzip counts. Other formats take so long that the gain is nothing, and their progress should be shown."""
    main = finder.recipe.main
    if cpu_count() < 2 or not (main.sources and main.patches):
        return None
    archive = scope.source or finder.find(main, main.sources[0])
    with contextlib.suppress(OSError):  # whoever reads the archive will say what is wrong with it
        is_large = archive and archive.name.endswith((".tar.gz", ".tgz")) and archive.stat().st_size >= _LEAST_BYTES
        if archive and is_large and not digests.index_file(archive, settings.cache_dir).exists():
            return archive
    return None
