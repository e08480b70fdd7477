"""One version's sources, with the patches so far, and searches through them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.port.document import C_LIKE, FileVersion
from ebmend.port.pins import VersionOf
from ebmend.series.source_tree import SourceTree

_DEFINITION = re.compile(rb"(?:def|class) (\w+)")
_FAMILIES = (C_LIKE, (".cmake", "CMakeLists.txt"))

document = lru_cache(24)(FileVersion)


def related_suffixes(path: str) -> tuple[str, ...]:
    """The endings of the files to which code from this one may move."""
    name = posixpath.basename(path)
    return next((family for family in _FAMILIES if name.endswith(family)), (posixpath.splitext(name)[1] or name,))


class _Subfolder:
    def __init__(self, tree: Tree, folder: str) -> None:
        self._tree, self._prefix = tree, posixpath.join(folder, "")

    def entry(self, path: str) -> TreeEntry | None:
        return self._tree.entry(self._prefix + path)

    def read(self, path: str) -> bytes:
        return self._tree.read(self._prefix + path)

    def named(self, name: str) -> Sequence[str]:
        found = self._tree.files.named(name)
        return [path.removeprefix(self._prefix) for path in found if path.startswith(self._prefix)]


class Release:
    """One version's sources, with the patches that have been ported so far."""

    def __init__(self, sources: SourceTree, version_of: VersionOf = lambda name: None) -> None:
        self.sources, self.version_of = sources, version_of

    @cached_property
    def definitions(self) -> dict[str, list[str]]:
        """The Python files that may define each name."""
        found = defaultdict(list)
        for path in self.sources.python_files:
            for name in set(_DEFINITION.findall(self.sources.searched(path))):
                found[name.decode()].append(posixpath.join(self.sources.folder, path))
        return dict(found)

    def view(self, subfolder: str) -> "ReleaseView":
        folder = self.sources.tree.resolve(subfolder, self.sources.folder, follow=True)
        if folder is None:
            raise EbmendError(f"the folder {subfolder} is outside {self.sources.label}", "name one that is inside")
        return ReleaseView(self, folder)


class ReleaseView:
    """A release from the folder in which one patch is applied, as it is before that patch."""

    def __init__(self, release: Release, folder: str) -> None:
        self._release, self._prefix = release, posixpath.join(folder, "")
        self.version_of = release.version_of
        self.sources = replace(release.sources, folder=folder)
        self.tree = Tree(_Subfolder(release.sources.tree, folder))

    @property
    def exists(self) -> bool:
        return self.sources.tree.kind(self.sources.folder) == "folder"

    def file(self, path: str) -> FileVersion | None:
        entry = self.tree.entry(path)
        return document(path, self.tree.read(path)) if entry and entry.kind == "file" else None

    def read(self, path: str) -> bytes:
        return self.sources.searched(path)

    def like(self, path: str) -> list[str]:
        """The files of the same language."""
        endings = related_suffixes(path)
        return [other for other in self.sources.files if other.endswith(endings)]

    def defining(self, name: str) -> list[str]:
        paths = self._release.definitions.get(name, [])
        return [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]

    def keep(self, changes: Mapping[str, TreeEntry | None]) -> None:
        """Make these changes for the patches that follow."""
        sources = self._release.sources
        tree = sources.tree.changed({self._prefix + path: entry for path, entry in changes.items()})
        self._release.sources = replace(sources, tree=tree)
