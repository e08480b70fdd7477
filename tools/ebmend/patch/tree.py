"""A source tree in memory: files that someone else provides, under the changes made so far."""

import os
import posixpath
from collections.abc import Mapping, Sequence, Set
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol

_MOST_LINKS = 40
_MOST_STEPS = 256  # through folders and links that are there
LONGEST_PATH = 4096
LONGEST_NAME = 255


class TreeEntry(NamedTuple):
    """A file, link or folder in a tree."""

    kind: Literal["file", "link", "folder", "other"]
    mode: int | None = None
    """Permission bits. None for a new file, which gets the usual ones."""
    data: bytes | None = None
    """A link's target, or a changed file's content."""


FOLDER = TreeEntry("folder")


class Files(Protocol):
    """Where a tree's unchanged files come from. Paths are relative, and lead through no link."""

    def entry(self, path: str) -> TreeEntry | None:
        """What is at this path, or None."""

    def read(self, path: str) -> bytes:
        """The content of a file."""

    def named(self, name: str) -> Sequence[str]:
        """Some of the files that have this base name."""


class Tree(NamedTuple):
    """Unchanged files under changes in memory. A change gives a new tree."""

    files: Files
    changes: Mapping[str, TreeEntry | None] = MappingProxyType({})
    """New content by path, or None for a file that was removed."""
    new_folders: Set[str] = frozenset()

    def entry(self, path: str) -> TreeEntry | None:
        """What is at this path after the changes, or None."""
        if self.changes.get(path):
            return self.changes[path]
        if not path or path in self.new_folders:
            return FOLDER
        return None if path in self.changes else self.files.entry(path)

    def read(self, path: str) -> bytes:
        """The content of a file after the changes."""
        entry = self.entry(path)
        return entry.data if entry and entry.data is not None else self.files.read(path)

    def changed(self, changes: Mapping[str, TreeEntry | None]) -> "Tree":
        """Return a new tree with these further changes."""
        folders = set(self.new_folders)
        for path, entry in changes.items():
            while entry and (path := posixpath.dirname(path)) and path not in folders:
                folders.add(path)
        return Tree(self.files, {**self.changes, **changes}, frozenset(folders))

    def resolve(self, name: str, start: str = "", *, follow: bool = False, confine: bool = False) -> str | None:
        """The path that `name` leads to from the folder `start`, whether or not it exists.

        A link at its end is followed only with `follow`. The result is None if the way leaves the tree (with
        `confine`, the folder) or passes through a file.
        """
        if name.startswith("/") or len(name) > LONGEST_PATH or "\0" in name:
            return None
        done = start.split("/") if start else []
        floor, links, steps = len(done) if confine else 0, 0, 0
        ahead = name.split("/")[::-1]
        while ahead:
            part = ahead.pop()
            if part == "..":
                if len(done) == floor:
                    return None
                done.pop()
            elif part not in ("", "."):
                if (steps := steps + 1) > _MOST_STEPS:
                    return None
                entry = self.entry("/".join([*done, part]))
                if entry and entry.kind == "link" and (ahead or follow):
                    target, links = os.fsdecode(entry.data or b""), links + 1
                    if target.startswith("/") or links > _MOST_LINKS:
                        return None
                    ahead += target.split("/")[::-1]
                elif entry and ahead and entry.kind != "folder":
                    return None
                elif not entry and ".." not in ahead:  # nothing below it is there either
                    return "/".join([*done, part, *(rest for rest in reversed(ahead) if rest not in ("", "."))])
                else:
                    done.append(part)
        return "/".join(done)

    def kind(self, name: str, start: str = "") -> str | None:
        """What `name` is once links are followed."""
        path = self.resolve(name, start, follow=True)
        entry = None if path is None else self.entry(path)
        return entry.kind if entry else None
