"""All the files of some sources. Nothing is unpacked under a name from an archive: git writes the work tree."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.patch.tree import FOLDER, LONGEST_PATH, Tree, TreeEntry
from ebmend.progress import Progress
from ebmend.series.editing.files import git_can_hold
from ebmend.sources.archive import members
from ebmend.sources.build_dir import BuildDir
from ebmend.sources.folder import FolderFiles
from ebmend.sources.member import MOST_MEMBERS, tidy

_LARGEST_FILE = 1024 * fs.MIB


def _tidy(written: bytes) -> str:
    return "" if len(written) > LONGEST_PATH else os.fsdecode(tidy(written))


class WholeArchive:
    """An archive as `Files`, with every member's content laid end to end in one scratch file."""

    def __init__(self, archive: Path, spool: IO[bytes], progress: Progress) -> None:
        self.starts_with_dot = False
        self._spool = spool
        self._folders: dict[str, dict[str, TreeEntry]] = defaultdict(dict)
        self._spans: dict[str, tuple[int, int]] = {}

        def wanted(path: bytes, size: int) -> bool:
            if size > _LARGEST_FILE:
                message = f"{os.fsdecode(path)} in {archive} is larger than 1 GiB, the limit for a checkout"
                raise EbmendError(message, "unpack the sources without it, and give the folder with --source")
            return True

        for count, (written, kind, mode, target, data) in enumerate(members(archive, wanted, progress)):
            if not count:
                self.starts_with_dot = written.partition(b"/")[0] == b"."
            if path := _tidy(written):
                self._add(path, self._keep(path, kind, mode, target, data))

    def _keep(self, path: str, kind: str, mode: int, target: bytes, data: bytes | None) -> TreeEntry:
        if data is not None:
            self._spans[path] = self._spool.tell(), self._spool.write(data)
            return TreeEntry("file", mode)
        if kind == "hardlink" and (original := self.entry(_tidy(target))) and original.kind in ("file", "link"):
            self._spans[path] = self._spans.get(_tidy(target), (0, 0))
            return original
        return TreeEntry("link", None, target) if kind == "link" else FOLDER if kind == "folder" else TreeEntry("other")

    def _add(self, path: str, entry: TreeEntry) -> None:
        while path:  # an archive need not list its folders
            path, name = posixpath.split(path)
            is_known = path in self._folders
            self._folders[path][name], entry = entry, FOLDER
            if is_known:
                break

    def entry(self, path: str) -> TreeEntry | None:
        folder, _, name = path.rpartition("/")
        return self._folders.get(folder, {}).get(name)

    def read(self, path: str) -> bytes:
        start, size = self._spans[path]
        self._spool.seek(start)
        return self._spool.read(size)

    def children(self, path: str, most: int) -> Sequence[str]:
        return list(self._folders.get(path, ()))[:most]

    def named(self, name: str) -> Sequence[str]:
        return []


def files_below(tree: Tree, root: str, left_out: list[str]) -> Iterator[tuple[str, TreeEntry]]:
    """Each file and link with its content, by its path from `root`. What git cannot hold goes into `left_out`."""
    build_dir = tree.files
    assert isinstance(build_dir, BuildDir)
    prefix = root + "/" if root else ""

    def walk() -> Iterator[str]:
        yield from (path for path in tree.changes if path.startswith(prefix))
        folders = [root]
        while folders:
            folder = folders.pop()
            for name in build_dir.children(folder, MOST_MEMBERS):
                path = f"{folder}/{name}" if folder else name
                entry = build_dir.entry(path)
                if entry and entry.kind == "folder" and git_can_hold(name, entry):
                    folders.append(path)
                elif path not in tree.changes:
                    yield path

    for path in walk():
        entry, inner = tree.entry(path), path[len(prefix) :]
        if entry and not git_can_hold(inner, entry):
            left_out.append(inner)
        elif entry:
            yield inner, entry if entry.data is not None else entry._replace(data=_content(build_dir, path))


def _content(build_dir: BuildDir, path: str) -> bytes:
    found = build_dir.locate(path)
    if found and isinstance(found[0], FolderFiles):  # its own limit is for files that are patched
        return fs.read_bounded(found[0].root / found[1], _LARGEST_FILE, "file in a checkout")
    return build_dir.read(path)
