"""Telling whether a large file is still the same without reading it, and remembering its SHA-256."""

import os
import stat
import time
from pathlib import Path

from ebmend import cache, fs
from ebmend.errors import EbmendError

# A file can change again within one tick of its file system's clock, which would leave its stamp the same.
_FINE_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_000_000_000


def stamp_of(path: Path) -> tuple[list[int], bool]:
    """The file's stamp, and whether the file is old enough for any change to show in it."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe would wait for a writer
            raise EbmendError(f"{path} is not a regular file", "save it to a file first")
        with open(path, "rb") as file:  # opening makes NFS ask the server
            stamp = fs.stamp(file.fileno())
    except OSError as error:
        raise EbmendError(f"cannot read {path}: {error.strerror}", "check the name and the permissions") from error
    assert stamp
    changed = stamp[-1]
    return stamp, time.time_ns() - changed > (_FINE_TICK_NS if changed % 1_000_000 else _COARSE_TICK_NS)


def require_unchanged(path: Path, stamp: list[int]) -> None:
    """Raise an error if a file no longer has the stamp that it had before it was read."""
    if fs.stamp(path) != stamp:
        raise EbmendError(f"{path} changed while it was being read", "wait until it is complete, and try again")


def sha256(path: Path, cache_dir: Path) -> str:
    """Compute a file's SHA-256, or take it from the cache if the file is unchanged."""
    record = cache.DIGESTS.entry(cache_dir, f"{fs.key_of(os.path.realpath(path))}.json")
    stamp, settled = stamp_of(path)
    known_stamp, known = cache.load(record) or (None, None)
    if known_stamp == stamp:
        return str(known)
    digest = fs.digest(path)
    require_unchanged(path, stamp)
    if settled:
        cache.DIGESTS.save(record, [stamp, digest])
    return digest


def index_file(archive: Path, cache_dir: Path) -> Path:
    """Where `ebmend.sources.index` keeps what it knows of an archive. The number is that of its format."""
    return cache.ARCHIVES.entry(cache_dir, f"{fs.key_of(os.path.realpath(archive))}-4.sqlite")
