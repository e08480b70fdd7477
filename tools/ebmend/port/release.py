"""One version's sources, with the patches so far, and searches through them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.port.corpus import Corpus
from ebmend.port.document import C_LIKE, FileVersion
from ebmend.port.pins import VersionOf
from ebmend.series.source_tree import SourceTree

# A pattern that starts with plain text is found several times as fast as one that starts with a choice.
_DEFINITIONS = re.compile(rb"def (\w+)"), re.compile(rb"class (\w+)")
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
        self._unpatched = sources
        self._corpora: dict[tuple[str, ...], Corpus] = {}

    def containing(self, needle: bytes, endings: tuple[str, ...], next_needles: Sequence[bytes] = ()) -> list[str]:
        """The files with these endings that hold a text, by their paths from the top of the tree."""
        sources, tree = self._unpatched, self.sources.tree
        if endings not in self._corpora:
            paths = (path for path in sources.files if path.endswith(endings))
            files = ((posixpath.join(sources.folder, path), sources.searched(path, again=False)) for path in paths)
            self._corpora[endings] = Corpus(files)
        found = [path for path in self._corpora[endings].containing(needle, next_needles) if path not in tree.changes]
        changed = (path for path, entry in tree.changes.items() if entry and entry.kind == "file")
        return sorted([*found, *(path for path in changed if path.endswith(endings) and needle in tree.read(path))])

    @cached_property
    def definitions(self) -> dict[bytes, list[str]]:
        """The Python files that may define each name."""
        found = defaultdict(list)
        for path in self.sources.python_files:
            data, full = self.sources.searched(path, again=False), posixpath.join(self.sources.folder, path)
            for name in set[bytes]().union(*(pattern.findall(data) for pattern in _DEFINITIONS)):
                found[name].append(full)
        return dict(found)

    def view(self, subfolder: str) -> "ReleaseView":
        """The release as it is now, seen from the folder in which a patch is applied."""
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
        """The file at a path. None if there is none, or it is a link or a folder."""
        entry = self.tree.entry(path)
        return document(path, self.tree.read(path)) if entry and entry.kind == "file" else None

    def read(self, path: str) -> bytes:
        """A file's content, for a search through many. It is empty if the file cannot be read."""
        return self.sources.searched(path, again=False)

    def containing(self, needle: bytes, like: str, next_needles: Sequence[bytes] = ()) -> list[str]:
        """The files that hold a text, of those in the same language as the path `like`."""
        paths = self._release.containing(needle, related_suffixes(like), next_needles)
        return [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]

    def like(self, path: str) -> list[str]:
        """The files of the same language."""
        endings = related_suffixes(path)
        return [other for other in self.sources.files if other.endswith(endings)]

    def defining(self, name: str) -> list[str]:
        """The Python files that may define a function or class of this name."""
        paths = self._release.definitions.get(name.encode(), [])
        return [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]

    def keep(self, changes: Mapping[str, TreeEntry | None]) -> None:
        """Make these changes for the patches that follow."""
        sources = self._release.sources
        tree = sources.tree.changed({self._prefix + path: entry for path, entry in changes.items()})
        self._release.sources = replace(sources, tree=tree)
