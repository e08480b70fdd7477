"""The build folder as eb would have it once the sources are unpacked, without unpacking them."""

import fnmatch
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from ebmend.errors import EbmendError
from ebmend.patch.tree import FOLDER, Files, Tree, TreeEntry
from ebmend.sources.folder import FolderFiles
from ebmend.sources.unpacking import CopyStep, MakeFolderStep, PlaceStep, RemoveStep, UnixLineEndsStep, UnpackStep

_MOST_CHILDREN = 1000
_DEEPEST = 100
_MOST_NESTED = 200


class Listable(Files, Protocol):
    """Files whose folders can be listed."""

    @property
    def starts_with_dot(self) -> bool: ...

    def children(self, path: str, most: int) -> Sequence[str]:
        """The names in a folder, up to `most` of them."""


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


class _Lone(NamedTuple):
    """One entry, which is there under any name."""

    only: TreeEntry
    starts_with_dot: bool = False

    def entry(self, path: str) -> TreeEntry | None:
        return None if "/" in path else self.only

    def read(self, path: str) -> bytes:
        return self.only.data or b""

    def named(self, name: str) -> Sequence[str]:
        return []

    def children(self, path: str, most: int) -> Sequence[str]:
        return []


class BuildDir:
    """Sources laid over each other, the last on top."""

    starts_with_dot = False

    def __init__(self) -> None:
        self._mounts: list[_Mount] = []
        self._strips_returns = False
        self._weight = 0

    @classmethod
    def holding(cls, folder: Path, name: str) -> "BuildDir":
        """A folder on disk as the one top folder of an archive."""
        result = cls()
        result._mounts.append(_Mount(FolderFiles(folder), "", name))
        return result

    def unpack(self, files: Listable, how: UnpackStep) -> None:
        """Lay the files of an archive over those that are there."""
        sources, target = [""], self._target(how.target)
        for _ in range(how.strip - (bool(how.strip) and files.starts_with_dot)):
            paths = [_join(folder, name) for folder in sources for name in files.children(folder, _MOST_CHILDREN)]
            sources = [path for path in paths if (entry := files.entry(path)) and entry.kind == "folder"]
            sources = sources[:_MOST_CHILDREN]
        if how.top and list(files.children("", 2)) != [how.top]:
            target = _join(target, how.top)
        self._mounts[:0] = [_Mount(files, source, target) for source in sources]

    def place(self, file: Path, name: str, how: PlaceStep) -> None:
        """Add a source as one file or link, without unpacking it."""
        file = file.resolve()
        files = _Lone(TreeEntry("link", None, os.fsencode(file))) if how.links else FolderFiles(file.parent)
        self._mounts.insert(0, _Mount(files, file.name, self._target(how.target, name)))

    def rearrange(self, step: MakeFolderStep | RemoveStep | CopyStep | UnixLineEndsStep) -> None:
        """Carry out a step that makes, removes, copies or converts files."""
        match step:
            case MakeFolderStep(folder):
                self._mounts.insert(0, _Mount(BuildDir(), "", self._target(folder)))
            case RemoveStep(pattern):
                self._mounts[:0] = [_Mount(BuildDir(), "", path, hides=True) for path in self._matches(pattern)]
            case UnixLineEndsStep(folder):
                view = self._view(folder := self._target(folder))
                view._strips_returns = True
                self._mounts.insert(0, _Mount(view, folder, folder))
            case CopyStep(patterns, target, moves):
                for path in [path for pattern in patterns for path in self._matches(pattern) or [pattern]]:
                    if not self.entry(path):
                        raise EbmendError(
                            f"`extract_cmd` would fail, as {path} is not there", "correct it in the recipe"
                        )
                    mount = _Mount(self._view(path), path, self._target(target, posixpath.basename(path)))
                    self._mounts[:0] = [mount, _Mount(BuildDir(), "", path, hides=True)] if moves else [mount]

    def _matches(self, pattern: str) -> list[str]:
        """The paths that are there and that a shell would find for this word."""
        paths, tree = [""], Tree(self)
        for part in pattern.split("/"):
            folders = [found for path in paths if (found := tree.resolve(path, follow=True)) is not None]
            if "*" in part or "?" in part:
                listed = ((folder, name) for folder in folders for name in self.children(folder, _MOST_CHILDREN + 1))
                visible = (pair for pair in listed if pair[1][0] != "." or part[0] == ".")
                paths = [_join(folder, name) for folder, name in visible if fnmatch.fnmatchcase(name, part)]
            else:
                paths = [_join(folder, part) for folder in folders]
            if len(paths) > _MOST_CHILDREN:
                raise EbmendError(
                    f"{pattern} in `extract_cmd` stands for more than the limit of {_MOST_CHILDREN:,} names"
                )
        return sorted(path for path in paths if self.entry(path))

    def _target(self, pattern: str, name: str | None = None) -> str:
        """`cp` and `mv` put their `name` into a target that is a folder."""
        if "*" in pattern or "?" in pattern:
            if len(matches := self._matches(pattern)) != 1:
                raise EbmendError(f"{pattern} in `extract_cmd` stands for {len(matches)} names, where it needs one")
            [pattern] = matches
        tree = Tree(self)
        target = tree.resolve(pattern, follow=True) or pattern
        return _join(target, name) if name and tree.kind(target) == "folder" else target

    def _view(self, path: str) -> "BuildDir":
        """What is at this path now, whatever happens to it later."""
        view = BuildDir()
        view._mounts = [m for m in self._mounts if _below(path, m.target) is not None or _below(m.target, path)]
        # A view of views is searched through all of them.
        view._weight = 1 + sum(mount.files._weight for mount in view._mounts if isinstance(mount.files, BuildDir))
        if view._weight > _MOST_NESTED:
            raise EbmendError(f"`extract_cmd` copies or moves {path or 'the files'} too often to be followed")
        return view

    def locate(self, path: str) -> tuple[Listable, str, TreeEntry] | None:
        """Which files provide a path, under which name, and what it is."""
        for mount in self._mounts:
            if (rest := _below(path, mount.target)) is not None:
                if mount.hides:
                    return None
                inner = _join(mount.source, rest)
                if inner and isinstance(mount.files, BuildDir) and not mount.files._strips_returns:
                    if found := mount.files.locate(inner):
                        return found
                elif entry := mount.files.entry(inner) if inner else FOLDER:
                    return mount.files, inner, entry
            elif not mount.hides and _below(mount.target, path):
                return mount.files, "", FOLDER
        return None

    def entry(self, path: str) -> TreeEntry | None:
        found = self.locate(path)
        return found[2] if found else None

    def read(self, path: str) -> bytes:
        found = self.locate(path)
        if found is None:
            raise FileNotFoundError(path)
        data = found[0].read(found[1])
        return data.replace(b"\r\n", b"\n").removesuffix(b"\r") if self._strips_returns else data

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


def join_overlapping(base: str, path: str) -> str:
    """Join paths as eb does for `sourcepath` and `copy`: folders that end the one and start the other count once."""
    parts = path.rstrip("/").split("/") if path else []
    for length in range(min(len(parts), base.count("/") + 1), 0, -1):
        head = "/".join(parts[:length]) or "/"
        if base.endswith(head):
            return posixpath.join(base, *parts[length:])
    return posixpath.join(base, path)
