"""The folders of the cache, each kept within a size, and entries that show when they are damaged."""

import contextlib
import functools
import json
import math
import os
import stat
import time
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs

_DAY = 24 * 3600
_BLOCK = 4096
_LARGE = 4 * fs.MIB
_BETWEEN_ROUNDS = 600
_MARK = ".trimmed"
TOO_RECENT_NS = 2_000_000_000
"""A file that changed this recently could change again without its stamp showing it, so it is not cached."""


class CacheArea(NamedTuple):
    """One folder of the cache, with its limits."""

    name: str
    most: int
    """Past this many bytes, the entries that were used longest ago go."""
    spared: float = 0
    """For so many seconds after a use, an entry stays in any case, as its reader could not do without it."""
    kept: float = math.inf
    """An entry that is unused for so many seconds goes even if there is room."""

    def entry(self, cache_dir: Path, name: str) -> Path:
        """Where an entry is or will be. One that is there counts as used now."""
        path = cache_dir / self.name / name
        with contextlib.suppress(OSError):
            os.utime(path)
        return path

    def save(self, entry: Path, value: Any) -> None:
        """Store JSON, and make room for it. A cache that cannot be written is no fault."""
        self.save_bytes(entry, json.dumps(value).encode())

    def save_bytes(self, entry: Path, body: bytes) -> None:
        """Like `save`, for an entry that `load_bytes` reads."""
        with contextlib.suppress(OSError):
            _store_bytes(entry, body)
            self.trim(entry)

    def trim(self, added: Path) -> None:
        """Make room for a new entry. After small ones this is seldom done, as it looks at every entry."""
        mark, now = added.with_name(_MARK), time.time()
        with contextlib.suppress(OSError):
            is_due = not mark.exists() or abs(now - mark.stat().st_mtime) > _BETWEEN_ROUNDS
            if is_due or added.is_dir() or added.stat().st_size > _LARGE:
                mark.touch()
                self._trim(added, now)

    def _trim(self, added: Path, now: float) -> None:
        entries = []
        for path in added.parent.iterdir():
            with contextlib.suppress(OSError):  # another process trims too
                age = now - path.lstat().st_mtime
                if not path.name.startswith("."):
                    entries.append((path != added, age, _size(path), path))
                elif path.suffix == ".part" and age > _DAY:  # left by a process that was killed
                    _remove(path)
        total = 0
        for is_other, age, size, path in sorted(entries):
            total += size
            if (total > self.most or age > self.kept) and is_other and age >= self.spared:
                with contextlib.suppress(OSError):
                    _remove(path.rename(fs.partial_name(path)))  # half a folder must not pass for an entry


ARCHIVES = CacheArea("archives", 2048 * fs.MIB)
CHECKOUTS = CacheArea("checkouts", 8192 * fs.MIB, _DAY)
DIGESTS = CacheArea("digests", 64 * fs.MIB)
COLLECTION = CacheArea("collection", 200 * fs.MIB, kept=30 * _DAY)
FACTS = CacheArea("eb", 200 * fs.MIB, kept=30 * _DAY)
LINT = CacheArea("lint", 200 * fs.MIB, kept=30 * _DAY)
LOCKS = CacheArea("locks", 4 * fs.MIB, _DAY)
RELEASES = CacheArea("releases", 64 * fs.MIB, kept=30 * _DAY)
REQUIREMENTS = CacheArea("requirements", 64 * fs.MIB, kept=30 * _DAY)
SERIES = CacheArea("series", 64 * fs.MIB, kept=30 * _DAY)
UNZIPPED = CacheArea("unzipped", 2048 * fs.MIB, _DAY)


@functools.cache
def code_version(*folders: str) -> str:
    """A key that changes with any module in these folders of ebmend, for entries that hold what that code computed."""
    places = [os.path.join(os.path.dirname(__file__), folder) for folder in folders]
    files = (f"{place}/{name}" for place in places for name in sorted(os.listdir(place)) if name.endswith(".py"))
    return fs.key_of([fs.stamp(file) for file in files])


def store(path: Path, value: Any) -> None:
    """Write JSON with a checksum, by which `load` notices damage."""
    _store_bytes(path, json.dumps(value).encode())


def _store_bytes(path: Path, body: bytes) -> None:
    fs.write_atomic(path, b"%d\n%s" % (zlib.crc32(body), body))


def load(path: Path) -> Any:
    """What `store` was given. None if the file is absent or damaged."""
    with contextlib.suppress(ValueError):
        return json.loads(load_bytes(path) or b"null")
    return None


def load_bytes(path: Path) -> bytes | None:
    """The body of an entry. None if the file is absent or damaged."""
    with contextlib.suppress(OSError, ValueError):
        check, _, body = path.read_bytes().partition(b"\n")
        if int(check) == zlib.crc32(body):
            return body
    return None


def _size(path: Path) -> int:
    status = path.lstat()
    inside = os.walk(path) if stat.S_ISDIR(status.st_mode) else ()
    sizes = (os.lstat(os.path.join(parent, name)).st_size for parent, _, names in inside for name in names)
    return sum(max(size, _BLOCK) for size in (status.st_size, *sizes))


def _remove(path: Path) -> None:
    import shutil

    if stat.S_ISDIR(path.lstat().st_mode):
        shutil.rmtree(path)
    else:
        path.unlink()
