"""The build folder as eb would have it once the sources are unpacked, without unpacking them."""

import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from ebmend.patch.tree import FOLDER, Entry, Files, Tree
from ebmend.sources.folder import FolderFiles
from ebmend.sources.unpacking import Unpacking

_MOST_CHILDREN = 1000
_DEEPEST = 100


class Listable(Files, Protocol):
    @property
    def starts_with_dot(self) -> bool: ...

    def children(self, path: str, most: int) -> Sequence[str]: ...


def _below(path: str, folder: str) -> str | None:
    """The rest of `path` if it is `folder` or lies in it."""
    if not folder or path == folder:
        return path[len(folder) :]
    return path[len(folder) + 1 :] if path.startswith(folder + "/") else None


def _join(folder: str, rest: str) -> str:
    return f"{folder}/{rest}" if folder and rest else folder or rest


class _Mount(NamedTuple):
    """What `files` has at `source` appears at `target`."""

    files: Listable
    source: str
    target: str
    hides: bool = False
    """Whether it stands for the removal of all that was at `target`."""


class BuildDir:
    """Sources laid over each other, the last on top."""

    starts_with_dot = False

    def __init__(self) -> None:
        self._mounts: list[_Mount] = []

    @classmethod
    def holding(cls, folder: Path, name: str) -> "BuildDir":
        """A folder on disk as the one top folder of an archive."""
        result = cls()
        result._mounts.append(_Mount(FolderFiles(folder), "", name))
        return result

    def unpack(self, files: Listable, how: Unpacking) -> None:
        sources, target = [how.only or ""], self._prepare(how, how.only and posixpath.basename(how.only))
        for _ in range(how.strip - (bool(how.strip) and files.starts_with_dot)):
            paths = [_join(folder, name) for folder in sources for name in files.children(folder, _MOST_CHILDREN)]
            sources = [path for path in paths if (entry := files.entry(path)) and entry.kind == "folder"]
        self._mounts[:0] = [_Mount(files, source, target) for source in sources[:_MOST_CHILDREN]]

    def copy(self, file: Path, name: str, how: Unpacking) -> None:
        file, target = file.resolve(), self._prepare(how, name)
        self._mounts.insert(0, _Mount(FolderFiles(file.parent), file.name, target))

    def _prepare(self, how: Unpacking, name: str | None) -> str:
        """Make and remove folders, and return the target. `cp` and `mv` put their `name` into one that is a folder."""
        for verb, path in how.before:
            self._mounts.insert(0, _Mount(BuildDir(), "", path, hides=verb == "rm"))
        tree = Tree(self)
        target = tree.resolve(how.target, follow=True) or how.target
        return _join(target, name) if name and tree.kind(target) == "folder" else target

    def locate(self, path: str) -> tuple[Listable, str, Entry] | None:
        for mount in self._mounts:
            if (rest := _below(path, mount.target)) is not None:
                if mount.hides:
                    return None
                inner = _join(mount.source, rest)
                if entry := mount.files.entry(inner) if inner else FOLDER:
                    return mount.files, inner, entry
            elif not mount.hides and _below(mount.target, path):
                return mount.files, "", FOLDER
        return None

    def entry(self, path: str) -> Entry | None:
        found = self.locate(path)
        return found[2] if found else None

    def read(self, path: str) -> bytes:
        found = self.locate(path)
        if found is None:
            raise FileNotFoundError(path)
        return found[0].read(found[1])

    def children(self, path: str, most: int) -> Sequence[str]:
        names: list[str] = []
        for mount in self._mounts:
            if (rest := _below(path, mount.target)) is not None:
                names += mount.files.children(_join(mount.source, rest), most)
            elif rest := _below(mount.target, path):
                names.append(rest.partition("/")[0])
        if any(mount.hides for mount in self._mounts):
            names = [name for name in names if self.entry(_join(path, name))]
        return list(dict.fromkeys(names))[:most]

    def named(self, name: str) -> Sequence[str]:
        found = ((mount, _below(path, mount.source)) for mount in self._mounts for path in mount.files.named(name))
        return list(dict.fromkeys(_join(mount.target, rest) for mount, rest in found if rest is not None))

    def base_dir(self) -> str:
        """Where eb would patch: down through every folder that holds a single folder, not counting hidden names."""
        folder, tree = "", Tree(self)
        for _ in range(_DEEPEST):
            names = [name for name in self.children(folder, _MOST_CHILDREN) if not is_overlooked(name)]
            if len(names) != 1 or tree.kind(names[0], folder) != "folder":
                break
            folder = tree.resolve(names[0], folder, follow=True) or ""
        return folder


def is_overlooked(name: str) -> bool:
    """Whether eb passes over this name when it looks for the top folder of the sources."""
    return name.startswith(".") or name == "easybuild"


def weld(base: str, path: str) -> str:
    """Join paths as eb does for `sourcepath` and `copy`: folders that end the one and start the other count once."""
    parts = path.rstrip("/").split("/") if path else []
    for length in range(len(parts), 0, -1):
        head = "/".join(parts[:length]) or "/"
        if base.endswith(head):
            return posixpath.join(base, *parts[length:])
    return posixpath.join(base, path)
