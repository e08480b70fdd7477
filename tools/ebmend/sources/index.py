"""An archive as `Files`: the names of all its members, and the content of those that patches ask for.

Both are kept in one SQLite file in the cache, so memory stays small and the next run skips the archive. The file is
written under another name and then never changed, so readers need no lock. It holds the archive's stamp, and is
used only while that is the same.
"""

import contextlib
import itertools
import os
import posixpath
import re
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from isal.isal_zlib import crc32

from ebmend import cache, fs
from ebmend.errors import EbmendError
from ebmend.patch.tree import TreeEntry
from ebmend.progress import Progress
from ebmend.sources import digests
from ebmend.sources.member import tidy

LARGEST_FILE = 32 * fs.MIB
_MOST_KEPT = 1024 * fs.MIB
_MOST_FOLLOWED = 20_000
_MOST_HOPS = 8
_MOST_RECENT = 32
_MOST_ROWS_HELD = 10
# `ebmend.sources.listing` describes the rows of `listings`.
_SCHEMA = """
PRAGMA page_size = 65536;
PRAGMA cache_size = 8;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE archive (stamp TEXT, starts_with_dot INTEGER, fault TEXT);
CREATE TABLE listings (folder BLOB, members BLOB, crc INTEGER);
CREATE INDEX listings_by_folder ON listings (folder);
CREATE TABLE contents (path BLOB PRIMARY KEY, data BLOB, crc INTEGER);
"""
_RECORD = re.compile(rb"\0/([^\0]*)\0([^\0]*)")
_KINDS: dict[bytes, Any] = {b"f": "file", b"h": "file", b"s": "file", b"l": "link", b"d": "folder"}


def _is_intact(data: object, crc: object) -> bool:
    """SQLite does not notice a page of a long value that was lost in a crash."""
    return isinstance(data, bytes) and crc32(data) == crc


class _Selection:
    """Which members to keep the content of."""

    def __init__(self, names: Collection[str]) -> None:
        self._endings = {tuple(os.fsencode(name).split(b"/")[-2:]) for name in names}
        self._bases = {ending[-1] for ending in self._endings}
        self._names = set(self._bases)
        self._suffixes = tuple(os.fsencode(name[1:]) for name in names if name.startswith("*."))
        self.paths: set[bytes] = set()
        self.generous = False
        self.kept = 0

    def add(self, path: bytes) -> None:
        self.paths.add(path)
        self._names.add(path.rpartition(b"/")[2])

    def follow(self, link: bytes, target: bytes) -> None:
        """The content of a hard link has already gone by. The next scan takes that of all such links at once."""
        if self.wants(link, 0) and len(self.paths) < _MOST_FOLLOWED:
            self.add(tidy(target))

    def wants(self, path: bytes, size: int) -> bool:
        folder, _, name = path.rpartition(b"/")
        if self._suffixes and name.endswith(self._suffixes) and size <= LARGEST_FILE and self.kept < _MOST_KEPT:
            return True
        if name not in self._names or size > LARGEST_FILE:
            return False
        # A patch names a file with its last folder, unless the file is at the top.
        path = tidy(path)
        likely = self.generous or path.count(b"/") < 2 or (folder.rpartition(b"/")[2], name) in self._endings
        return path in self.paths or (name in self._bases and likely and self.kept < _MOST_KEPT)


class ArchiveFiles:
    """The files of an archive, for a tree. Its listing and the files that were asked for are cached."""

    def __init__(self, archive: Path, names: Collection[str], cache_dir: Path, progress: Progress) -> None:
        """`names` are the paths in the patches, whose leading folders may not be the archive's, or like `*.py`."""
        self._archive = archive
        self._stamp, self._settled = digests.stamp_of(archive)
        self._store = digests.index_file(archive, cache_dir)
        self._progress = progress
        self._selection = _Selection(names)
        self._sought: set[bytes] = set()  # by the last scan, so another would not find them either
        self._entries: dict[str, TreeEntry | None] = {}
        self._recent: dict[bytes, dict[bytes, bytes]] = {}
        """The records of some folders that have few rows, since a walk asks for each member of a folder in turn."""
        self._db: sqlite3.Connection | None = None
        with contextlib.suppress(sqlite3.Error):
            self._db = sqlite3.connect(f"{self._store.absolute().as_uri()}?mode=ro&immutable=1", uri=True)
            self._db.execute("PRAGMA cache_size = 8")
            if self._db.execute("SELECT stamp FROM archive").fetchall() == [(repr(self._stamp),)]:
                return
        self.close()

    def close(self) -> None:
        """Close the archive's file in the cache."""
        if self._db:
            self._db.close()
            self._db = None

    def _rows(self, statement: str, *values: object) -> Iterator[Any]:
        if self._db:
            with contextlib.suppress(sqlite3.Error):  # a damaged cache is made again
                for row in self._db.execute(statement, values):  # noqa: UP028 (closing it would touch the database)
                    yield row
                return
        yield from self.scan().execute(statement, values).fetchall()

    def _listings(self, folder: bytes) -> Iterator[bytes]:
        """The folder's rows, the last first."""
        statement = "SELECT members, crc FROM listings WHERE folder = ? ORDER BY rowid DESC"
        for members, crc in self._rows(statement, folder):
            if not _is_intact(members, crc):
                yield from (members for members, _ in self.scan().execute(statement, (folder,)))
                return
            yield members

    def _record(self, path: str) -> bytes:
        folder, _, name = os.fsencode(path).rpartition(b"/")
        if folder not in self._recent:
            rows = self._listings(folder)
            if len(first := list(itertools.islice(rows, _MOST_ROWS_HELD + 1))) > _MOST_ROWS_HELD:
                marker = b"\0/" + name + b"\0"
                members = next((members for members in itertools.chain(first, rows) if marker in members), b"")
                return members.rpartition(marker)[2].partition(b"\0")[0]
            if len(self._recent) >= _MOST_RECENT:
                del self._recent[next(iter(self._recent))]
            self._recent[folder] = dict(_RECORD.findall(b"".join(reversed(first))))
        return self._recent[folder].get(name, b"")

    def entry(self, path: str) -> TreeEntry | None:
        if path not in self._entries:
            self._entries[path] = self._entry(path)
        return self._entries[path]

    def _entry(self, path: str) -> TreeEntry | None:
        if not (record := self._original(path)[1]):
            return None
        kind = _KINDS.get(record[:1], "other")
        return TreeEntry("link", None, record[4:]) if kind == "link" else TreeEntry(kind, int(record[1:4], 8))

    def _original(self, path: str) -> tuple[str, bytes]:
        """The member that a path stands for once hard links are followed, and its record."""
        record = self._record(path)
        for _ in range(_MOST_HOPS):
            if not record.startswith(b"h") or not (target := self._record(other := os.fsdecode(tidy(record[4:])))):
                break
            folder, _, name = os.fsencode(other).rpartition(b"/")
            if sum(members.count(b"\0/%s\0" % name) for members in self._listings(folder)) > 1:
                break  # only the last version is kept, and the link may be to an earlier one
            path, record = other, target
        return path, record

    def children(self, path: str, most: int) -> Sequence[str]:
        names: dict[bytes, None] = {}
        for members in self._listings(os.fsencode(path)):
            names |= dict.fromkeys(member.partition(b"\0")[0] for member in members.split(b"\0/")[1:])
            if len(names) >= most:
                break
        return [os.fsdecode(name) for name in list(names)[:most]]

    def named(self, name: str) -> Sequence[str]:
        marker = b"\0/" + os.fsencode(name) + b"\0f"
        rows = self._rows("SELECT DISTINCT folder FROM listings WHERE instr(members, ?) LIMIT 10", marker)
        return [posixpath.join(os.fsdecode(folder), name) for (folder,) in rows]

    @property
    def starts_with_dot(self) -> bool:
        """Whether its paths start with `./`, which `tar --strip-components` counts as a folder."""
        return bool(next(self._rows("SELECT starts_with_dot FROM archive"))[0])

    @property
    def fault(self) -> str | None:
        """Why `tar` or `unzip` would end with an error, though the rest can be unpacked."""
        fault: str | None = next(self._rows("SELECT fault FROM archive"))[0]
        return fault

    def read(self, path: str) -> bytes:
        original, record = self._original(path)
        if not record.startswith(b"f"):
            what = "a sparse file" if record.startswith(b"s") else "a hard link to a file that it lacks or has twice"
            hint = "unpack the archive yourself, and give the folder with --source"
            raise EbmendError(f"{path} in {self._archive} is {what}", hint)
        data = self._content(member := os.fsencode(original))
        if data is None and member not in self._sought:
            self._selection.add(member)
            self.scan()
            data = self._content(member)
        if data is None:
            limit = f"larger than {LARGEST_FILE // fs.MIB} MiB, the limit for a file to patch"
            raise EbmendError(f"{path} in {self._archive} is {limit}", "try this patch with `eb --stop patch`")
        return data

    def _content(self, path: bytes) -> bytes | None:
        statement = "SELECT data, crc FROM contents WHERE path = ?"
        try:  # as `_rows`, which costs too much for a search through thousands of files
            row = (self._db or self.scan()).execute(statement, (path,)).fetchone()
        except sqlite3.Error:
            row = self.scan().execute(statement, (path,)).fetchone()
        data, crc = row or (None, None)
        return data if _is_intact(data, crc) else None

    def scan(self) -> sqlite3.Connection:
        """Read the archive into the cache. The other methods do this when they have to."""
        if self._db:  # keep what other recipes needed
            with contextlib.suppress(sqlite3.Error, TypeError):
                for (path,) in self._db.execute("SELECT path FROM contents"):
                    self._selection.add(path)
            self.close()
        self._sought = set(self._selection.paths)
        self._progress.status(f"reading {self._archive.name}")
        partial = fs.partial_name(self._store)
        try:
            with contextlib.suppress(OSError, sqlite3.OperationalError):  # the cache may be read-only or full
                if self._settled:
                    partial.parent.mkdir(parents=True, exist_ok=True)
                    self._db = self._fill(str(partial))
                    os.replace(partial, self._store)
                    cache.ARCHIVES.trim(self._store)
            self._db = self._db or self._fill("")
        except sqlite3.Error as error:
            hint = "free some space, or set EBMEND_CACHE_DIR"
            raise EbmendError(f"cannot keep the files of {self._archive}: {error}", hint) from error
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()
            self._progress.status(None)
        self._selection.generous = True  # if this scan missed a file, the next one takes no chance
        return self._db

    def _fill(self, location: str) -> sqlite3.Connection:
        db = sqlite3.connect(location)
        try:
            db.executescript(_SCHEMA)
            starts_with_dot, fault = self._list_members(db)
            digests.require_unchanged(self._archive, self._stamp)
            db.execute("INSERT INTO archive VALUES (?, ?, ?)", (repr(self._stamp), starts_with_dot, fault))
            db.commit()
        except BaseException:
            db.close()
            raise
        return db

    def _list_members(self, db: sqlite3.Connection) -> tuple[bool, str | None]:
        from ebmend.sources.archive import members
        from ebmend.sources.listing import ListingWriter

        listing, selection = ListingWriter(db), self._selection
        selection.kept = 0
        for written, kind, mode, target, data in members(self._archive, selection.wants, self._progress):
            if kind == "file" and data is None:
                listing.add_file(written, mode)
            elif path := listing.add(written, kind, mode, target):
                if kind == "hardlink":
                    selection.follow(path, target)
                if data is not None:
                    selection.kept += len(data)
                    db.execute("INSERT OR REPLACE INTO contents VALUES (?, ?, ?)", (path, data, crc32(data)))
        listing.finish()
        return bool(listing.starts_with_dot), listing.fault
