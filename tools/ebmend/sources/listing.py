"""Write the names of an archive's members into the table `listings` of its index.

A row for each member would take longer than inflating the archive, so a row lists a folder's members from one batch.
Each is NUL, slash, name, NUL, kind, mode in three octal digits, and a link's target. The last for a name counts.
"""

import sqlite3
from collections import defaultdict

from isal.isal_zlib import crc32

from ebmend.patch.tree import LONGEST_PATH
from ebmend.sources.member import tidy

_BATCH = 2500  # small, as the last batch is written when the archive has ended and others wait
_MOST_LINKS_FOLLOWED = 1000
_DEEPEST = 256  # as far as a tree looks
_LETTERS = {"file": b"f", "hardlink": b"h", "link": b"l", "folder": b"d", "other": b"o", "sparse": b"s"}


class ListingWriter:
    """Takes the members in the archive's order."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._batch: dict[bytes, list[bytes]] = defaultdict(list)
        self._as_written: dict[bytes, list[bytes]] = {}
        """The batch's folders with a file, by their paths as the archive spells them."""
        self._room = _BATCH
        self._hard_links: dict[bytes, bytes] = {}
        self.starts_with_dot: bool | None = None
        self.fault: str | None = None
        """Why `tar` or `unzip` would end with an error."""

    def add_file(self, written: bytes, mode: int) -> None:
        """Like `add`, but several times as fast for a further file of a folder, which most members are."""
        folder, _, name = written.rpartition(b"/")
        is_plain = name.strip(b".") and len(written) < _DEEPEST
        if is_plain and self._room > 0 and (records := self._as_written.get(folder)):
            records.append(b"\0/%s\0f%03o" % (name, mode))
            self._room -= 1
        elif (path := self.add(written, "file", mode, b"")) and is_plain:
            self._as_written[folder] = self._batch[path.rpartition(b"/")[0]]

    def add(self, written: bytes, kind: str, mode: int, target: bytes) -> bytes | None:
        """List a member, and return its tidy path. None for one that is left out."""
        if self.starts_with_dot is None:
            self.starts_with_dot = written.partition(b"/")[0] == b"."
        is_tidy = b"./" not in written and b"//" not in written and written.strip(b"./") == written
        path = written if is_tidy else tidy(written)
        length = len(path) + len(target)
        if not path and b".." in written.split(b"/"):
            self.fault = f"its member {_shown(written)} has `..` in its path"
        if not path or length > LONGEST_PATH or (length > _DEEPEST and path.count(b"/") > _DEEPEST):
            return None
        if self._room <= 0:
            self._flush()
        if kind == "hardlink":
            if tidy(target) == path:  # tar writes this for a file that it is given twice
                return None
            if len(self._hard_links) < _MOST_LINKS_FOLLOWED:
                self._hard_links[tidy(target)] = path
        elif kind == "folder" and not mode & 0o200:
            self._batch.setdefault(path, [])  # or its first member would list it again, as writable
        folder, _, name = path.rpartition(b"/")
        record = b"\0/%s\0%s%03o%s" % (name, _LETTERS[kind], mode, target)
        while True:  # an archive need not list its folders
            is_known = not folder or folder in self._batch
            self._batch[folder].append(record)
            self._room -= 1 + (length >> 7)
            if is_known:
                return path
            folder, _, name = folder.rpartition(b"/")
            record = b"\0/%s\0d755" % name

    def _flush(self) -> None:
        rows = ((folder, b"".join(records)) for folder, records in self._batch.items())
        self._db.executemany("INSERT INTO listings VALUES (?, ?, ?)", ((*row, crc32(row[1])) for row in rows))
        self._batch.clear()
        self._as_written.clear()
        self._room = _BATCH

    def finish(self) -> None:
        """Write the last batch, and see that each hard link has its target."""
        self._flush()
        for target, path in self._hard_links.items():
            folder, _, name = target.rpartition(b"/")
            statement = "SELECT 1 FROM listings WHERE folder = ? AND instr(members, ?)"
            if not self._db.execute(statement, (folder, b"\0/%s\0" % name)).fetchone():
                self.fault = f"its member {_shown(path)} is a hard link to {_shown(target)}, which it lacks"


def _shown(path: bytes) -> str:
    return path[:200].decode(errors="replace")
