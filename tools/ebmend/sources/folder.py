"""A folder on disk as `Files`, and writing a tree's changes back to it."""

import contextlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from ebmend import fs
from ebmend.patch.tree import FOLDER, Tree, TreeEntry
from ebmend.sources.index import LARGEST_FILE

_MOST_SEARCHED = 200_000


class FolderFiles:
    """The files of a folder on disk, for a tree."""

    starts_with_dot = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self._by_name: dict[str, list[str]] | None = None

    def entry(self, path: str) -> TreeEntry | None:
        try:
            mode = os.lstat(self.root / path).st_mode
            if stat.S_ISLNK(mode):
                return TreeEntry("link", None, os.fsencode(os.readlink(self.root / path)))
        except OSError:
            return None
        return FOLDER if stat.S_ISDIR(mode) else TreeEntry("file" if stat.S_ISREG(mode) else "other", mode & 0o777)

    def read(self, path: str) -> bytes:
        return fs.read_bounded(self.root / path, LARGEST_FILE, "file to patch")

    def children(self, path: str, most: int) -> Sequence[str]:
        try:
            return sorted(os.listdir(self.root / path))[:most]
        except OSError:
            return []

    def named(self, name: str) -> Sequence[str]:
        if self._by_name is None:
            self._by_name, count = {}, 0
            for parent, folders, names in os.walk(self.root):
                folders[:] = sorted(folder for folder in folders if folder != ".git") if count < _MOST_SEARCHED else []
                count += len(names)
                inside = os.path.relpath(parent, self.root)
                for found in names:
                    self._by_name.setdefault(found, []).append(inside)
        return [os.path.normpath(os.path.join(folder, name)) for folder in self._by_name.get(name, [])[:10]]


class EditedFolder(FolderFiles):
    """Remembers what was read, so that `write_changes` overwrites nothing that was changed meanwhile."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.seen: dict[str, bytes] = {}

    def read(self, path: str) -> bytes:
        if path not in self.seen:
            self.seen[path] = super().read(path)
        return self.seen[path]


def write_changes(tree: Tree, root: Path) -> None:
    """Make the folder hold the tree's changes: all of them or none."""
    with fs.transaction() as changes:
        if isinstance(tree.files, EditedFolder):
            for path in tree.files.seen.keys() & tree.changes.keys():
                changes.expect(root / path, tree.files.seen[path])
        for path, entry in tree.changes.items():
            if entry is None:
                changes.remove(root / path)
            elif entry.kind == "link":
                changes.link(root / path, os.fsdecode(entry.data or b""))
            else:
                changes.write(root / path, entry.data or b"", entry.mode)
    # GNU patch also removes the folders that it empties.
    for path in (path for path, entry in tree.changes.items() if entry is None):
        with contextlib.suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (root / folder).rmdir()
