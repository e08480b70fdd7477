"""Have another CPU take an archive into the cache, while this one does other work."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from ebmend import fs, parallel
from ebmend.config import Settings, cpu_count
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.sources import digests

_LEAST_BYTES = 4 * fs.MIB
"""A smaller archive is read in less time than a process takes to start."""
_LARGEST_PATCH = 4 * fs.MIB


class ReadAhead(contextlib.ExitStack):
    """Starts to take an archive into the cache, if that pays. Use it in `with`, whose end waits for the reading."""

    def __init__(
        self, archive: Path | None, names: Callable[[], Collection[str]], settings: Settings, progress: Progress
    ) -> None:
        """`names` gives the files to keep, as for `ArchiveFiles`."""
        super().__init__()
        self.is_reading = archive is not None and _is_worth_it(archive, settings)
        if archive and self.is_reading:
            self.callback(progress.status, None)
            self.enter_context(parallel.meanwhile(lambda: _read(archive, names(), settings)))
            self.callback(progress.status, f"reading {archive.name}")

    def wait(self) -> None:
        """Return when the archive is in the cache, or its reading has failed."""
        self.close()


def _read(archive: Path, names: Collection[str], settings: Settings) -> None:
    from ebmend.sources.index import ArchiveFiles

    ArchiveFiles(archive, names, settings.cache_dir, SILENT).scan()


def is_worth_a_process(archive: Path) -> bool:
    """Whether there is a spare CPU, and the archive is large enough to give it work."""
    try:
        return cpu_count() > 1 and archive.stat().st_size >= _LEAST_BYTES
    except OSError:  # whoever reads the archive will say what is wrong with it
        return False


def _is_worth_it(archive: Path, settings: Settings) -> bool:
    """Only gzip counts. Other formats take so long that their progress should be shown."""
    is_large_gzip = archive.name.endswith((".tar.gz", ".tgz")) and is_worth_a_process(archive)
    return is_large_gzip and not os.path.exists(digests.index_file(archive, settings.cache_dir))


def files_named_by(patches: Iterable[Path | None]) -> set[str]:
    """The paths that these patches may change, at a glance. A patch that cannot be read gives none."""
    from ebmend.patch.names import paths_in

    names = set()
    for patch in filter(None, patches):
        with contextlib.suppress(EbmendError):
            names |= paths_in(fs.read_bounded(patch, _LARGEST_PATCH, "patch"))
    return names
