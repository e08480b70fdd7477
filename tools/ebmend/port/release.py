"""One version's sources, with the patches so far, and searches through them."""

import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from ebmend import parallel
from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.port.document import C_LIKE, FileVersion
from ebmend.port.line_index import Holders, LineIndex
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


def _names_defined_in(data: bytes) -> set[bytes]:
    return set[bytes]().union(*(pattern.findall(data) for pattern in _DEFINITIONS))


_names_in_patched = lru_cache(200)(_names_defined_in)


def _definitions(sources: SourceTree) -> dict[bytes, list[str]]:
    """For each name, the Python files that may define it."""
    found = defaultdict(list)
    for path in sources.python_files:
        full = posixpath.join(sources.folder, path)
        for name in _names_defined_in(sources.searched(path, again=False)):
            found[name].append(full)
    return dict(found)


class Release:
    """One version's sources, with the patches that have been ported so far."""

    def __init__(self, sources: SourceTree, version_of: VersionOf = lambda name: None) -> None:
        self.sources, self.version_of = sources, version_of
        self._unpatched = sources
        self._line_indexes: dict[tuple[str, ...], LineIndex] = {}
        self._defined_meanwhile: Callable[[], dict[bytes, list[str]] | None] = lambda: None

    def prepare_defining(self, stack: contextlib.ExitStack) -> None:
        """Have another process do what the first call of `defining` would, until `stack` is closed."""
        work = partial(_definitions, self._unpatched)
        self._defined_meanwhile = stack.enter_context(parallel.meanwhile(work, finish=False))

    def line_index(self, endings: tuple[str, ...]) -> LineIndex:
        """The index of the files with these endings."""
        if endings not in self._line_indexes:
            self._line_indexes[endings] = LineIndex(partial(self._contents, endings))
        return self._line_indexes[endings]

    def _contents(self, endings: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
        sources = self._unpatched
        for path in sources.files:
            if path.endswith(endings):
                yield posixpath.join(sources.folder, path), sources.searched(path, again=False)

    def holders(self, keys: Set[str], endings: tuple[str, ...], likely_next: Iterable[str]) -> Holders:
        """For each of these lines, the files with these endings that have it, from the top of the tree."""
        tree = self.sources.tree
        patched = {
            path: tree.read(path) if entry and entry.kind == "file" else b""
            for path, entry in tree.changes.items()
            if path.endswith(endings)
        }
        return self.line_index(endings).holders(keys, likely_next, patched)

    @cached_property
    def _definitions(self) -> dict[bytes, list[str]]:
        return self._defined_meanwhile() or _definitions(self._unpatched)

    def defining(self, name: bytes) -> list[str]:
        """The Python files that may define a function or class of this name."""
        tree = self.sources.tree
        found = [path for path in self._definitions.get(name, ()) if path not in tree.changes]
        changed = (
            path for path, entry in tree.changes.items() if path.endswith(".py") and entry and entry.kind == "file"
        )
        return sorted([*found, *(path for path in changed if name in _names_in_patched(tree.read(path)))])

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

    def holders(self, keys: Set[str], like: FileVersion) -> Holders:
        """For each of these distinctive lines of `like`, the files of its language that have it."""
        found = self._release.holders(keys, related_suffixes(like.path), like.keys)
        return {
            key: sorted(path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix))
            for key, paths in found.items()
        }

    def defining(self, name: str) -> list[str]:
        """The Python files that may define a function or class of this name."""
        paths = self._release.defining(name.encode())
        return [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]

    def keep(self, changes: Mapping[str, TreeEntry | None]) -> None:
        """Make these changes for the patches that follow."""
        sources = self._release.sources
        tree = sources.tree.changed({self._prefix + path: entry for path, entry in changes.items()})
        self._release.sources = replace(sources, tree=tree)
