"""Have another CPU take an archive into the cache, while this one does other work."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from ebmend import fs, parallel
from ebmend.config import Settings, cpu_count
from ebmend.errors import EbmendError
from ebmend.patch.names import paths_in
from ebmend.progress import SILENT, Progress
from ebmend.sources import digests
from ebmend.sources.index import ArchiveFiles

_LEAST_BYTES = 4 * fs.MIB
"""A smaller archive is read in less time than a process takes to start."""
_LARGEST_PATCH = 4 * fs.MIB


@contextlib.contextmanager
def reading_ahead(
    archive: Path | None, names: Callable[[], Collection[str]], settings: Settings, progress: Progress
) -> Iterator[bool]:
    """Take an archive into the cache during the block, if that pays. Yield whether it is done.

    `names` gives the files to keep, as for `ArchiveFiles`.
    """
    if archive is None or not _is_worth_it(archive, settings):
        yield False
        return
    with parallel.meanwhile(lambda: ArchiveFiles(archive, names(), settings.cache_dir, SILENT).starts_with_dot):
        yield True
        progress.status(f"reading {archive.name}")
    progress.status(None)


def _is_worth_it(archive: Path, settings: Settings) -> bool:
    """Only gzip counts. Other formats take so long that their progress should be shown."""
    if cpu_count() < 2 or not archive.name.endswith((".tar.gz", ".tgz")):
        return False
    try:
        return archive.stat().st_size >= _LEAST_BYTES and not digests.index_file(archive, settings.cache_dir).exists()
    except OSError:  # whoever reads the archive will say what is wrong with it
        return False


def files_named_by(patches: Iterable[Path | None]) -> set[str]:
    """The paths that these patches may change, at a glance. A patch that cannot be read gives none."""
    names = set()
    for patch in filter(None, patches):
        with contextlib.suppress(EbmendError):
            names |= paths_in(fs.read_bounded(patch, _LARGEST_PATCH, "patch"))
    return names
