"""Sources that can be searched and patched in memory, seen from the folder where eb applies patches."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from patiencediff import PatienceSequenceMatcher

from ebmend import fs
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.model import Patch
from ebmend.patch.tree import Tree
from ebmend.progress import SILENT, Progress
from ebmend.recipe.model import Part
from ebmend.recipe.search import FileFinder
from ebmend.series.check import SeriesChecker
from ebmend.series.result import PatchResult
from ebmend.series.scope import CheckScope
from ebmend.series.unpacked import UnpackedSources
from ebmend.sources.build_dir import BuildDir, Listable
from ebmend.sources.folder import FolderFiles
from ebmend.sources.index import ArchiveFiles
from ebmend.sources.obtain import Fetcher
from ebmend.sources.unpacking import UnpackStep

_Parsed = TypeVar("_Parsed")
PYTHON_FILES = ("*.py",)
_MOST_CHILDREN = 100_000
_DEEPEST = 60
_MOST_HELD = 256 * fs.MIB  # each search reads the same files


class _Shared:
    """What stays the same while patches are stacked."""

    def __init__(self, files: Listable, opened: Tree, folder: str) -> None:
        self.files, self.opened, self.folder = files, opened, folder
        self.parsed: dict[tuple[object, str, bytes], object] = {}
        self._held: dict[str, bytes] = {}
        self._room = _MOST_HELD

    @cached_property
    def paths(self) -> list[str]:
        return list(files_under(self.files, self.folder))

    def held(self, path: str, *, again: bool) -> bytes:
        if (data := self._held.get(path)) is None:
            try:
                data = self.files.read(path)
            except EbmendError:
                data = b""
            if again and len(data) <= self._room:
                self._held[path] = data
                self._room -= len(data)
        return data


class SeriesStep(NamedTuple):
    """One patch of a recipe, with the trees before and after it."""

    result: PatchResult
    patch: Patch | None
    """None for a file that is copied, or that could not be read."""
    before: Tree
    after: Tree


@dataclass(frozen=True)
class SourceTree:
    """Sources under the patches so far. Paths are relative to `folder`."""

    tree: Tree
    folder: str
    label: str
    """What to call them in a message."""
    name: str
    version: str
    _shared: _Shared
    taken: frozenset[str] = frozenset()
    """The names of the patches that are applied."""
    notes: tuple[str, ...] = ()
    """Patches of the series that are left out because they do not apply."""
    series: tuple[SeriesStep, ...] = ()
    """How the recipe's patches went in, if these are a recipe's sources."""

    def read(self, path: str) -> bytes:
        """A file's content, with the patches so far."""
        return self.tree.read(posixpath.join(self.folder, path))

    def searched(self, path: str, *, again: bool = True) -> bytes:
        """For a search through many files. Nothing for one that is removed, or too large to patch.

        With `again` the file is held in memory for the next search.
        """
        path = f"{self.folder}/{path}" if self.folder else path
        if path in self.tree.changes:
            return self.tree.read(path) if self.tree.changes[path] else b""
        return self._shared.held(path, again=again)

    def parsed(self, path: str, parse: Callable[[str, bytes], _Parsed], data: bytes | None = None) -> _Parsed:
        """What `parse` makes of a file, or of `data` under its name. The same content gives the same object."""
        key = parse, path, self.read(path) if data is None else data
        if key not in self._shared.parsed:
            self._shared.parsed[key] = parse(*key[1:])
        return cast(_Parsed, self._shared.parsed[key])

    @cached_property
    def files(self) -> list[str]:
        """Links are left out, as GNU patch does not follow them."""
        changes, prefix = self.tree.changes, posixpath.join(self.folder, "")
        paths = {path for path in self._shared.paths if path not in changes}
        paths |= {path for path, entry in changes.items() if entry and entry.kind == "file"}
        return sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix))

    @cached_property
    def python_files(self) -> list[str]:
        return [path for path in self.files if path.endswith(".py")]

    def containing(self, word: str) -> list[str]:
        """The Python files that hold this word."""
        if word not in self._containing:
            wanted = word.encode(errors="replace")
            self._containing[word] = [path for path in self.python_files if wanted in self.searched(path)]
        return self._containing[word]

    @cached_property
    def _containing(self) -> dict[str, list[str]]:
        return {}

    def ending_like(self, path: str) -> list[str]:
        """The Python files that share the longest ending with a path, which may be from another machine."""
        parts = posixpath.normpath(path.replace("\\", "/")).split("/")
        found = [known for known in self.python_files if known.rpartition("/")[2] == parts[-1]]
        for length in range(2, len(parts) + 1):
            if not (longer := [known for known in found if known.split("/")[-length:] == parts[-length:]]):
                break
            found = longer
        return sorted(found, key=lambda known: known.count("/"))

    def line_now(self, path: str, line: int) -> int:
        """Where a line of the sources as they were opened is under the patches stacked since."""
        full = posixpath.join(self.folder, path)
        if self.tree.changes.get(full) is self._shared.opened.changes.get(full) or not self._shared.opened.entry(full):
            return line
        before, now = self._shared.opened.read(full), self.read(path)
        matcher = PatienceSequenceMatcher(None, before.splitlines(), now.splitlines())
        for _, old, old_end, new, new_end in matcher.get_opcodes():
            if old < line <= old_end:
                return min(new + line - old, max(new_end, new + 1))
        return line


def files_under(files: Listable, folder: str) -> Iterator[str]:
    """The paths of all files in a folder and below it, without links and `.git`."""
    for name in files.children(folder, _MOST_CHILDREN):
        path = f"{folder}/{name}" if folder else name
        entry = None if name == ".git" else files.entry(path)
        if entry and entry.kind == "file":
            yield path
        elif entry and entry.kind == "folder" and path.count("/") < _DEEPEST:
            yield from files_under(files, path)


@contextlib.contextmanager
def open_recipe(
    finder: FileFinder,
    settings: Settings,
    source: Path | None = None,
    progress: Progress = SILENT,
    part: Part | None = None,
) -> Iterator[SourceTree]:
    """The sources of a part, by default the main software, under its series. `source` stands in for the first one."""
    recipe, checker = finder.recipe, SeriesChecker(Fetcher(finder, settings, progress), CheckScope(source))
    main = part or recipe.main
    if not main.sources:
        hint = "write the patch with --source and --output, then add it with `ebmend patch add --part`"
        raise EbmendError(f"{recipe.path} has no sources of its own to patch", hint)
    items = [checker.load(main, entry) for entry in main.patches if not entry.is_post_install]
    names = {name for item in items if item.file for name in item.file.patch.file_names}
    with contextlib.ExitStack() as stack:
        unpacked = UnpackedSources({*names, *PYTHON_FILES}, settings, progress, stack)
        checker.lay_out([main], unpacked)
        if gap := unpacked.gap_for(main.sources[0]):
            raise EbmendError(gap.message, gap.hint or "give the archive or its folder with --source")
        steps = []
        for item in items:
            before, result = unpacked.tree, item.settled or checker.try_item(item, unpacked)
            steps.append(SeriesStep(result, item.file and item.file.patch, before, unpacked.tree))
        notes = tuple(
            f"{result.name} is left out of the series of {recipe.path.name} ({result.verdict}); see `ebmend check`"
            for result, *_ in steps
            if not result.applied
        )
        tree, folder = unpacked.tree, unpacked.place(main, recipe.main, "") or ""
        assert isinstance(tree.files, BuildDir)
        label, shared = f"the sources of {recipe.path.name}", _Shared(tree.files, tree, folder)
        taken = frozenset(entry.filename for _, entry in recipe.patches())
        yield SourceTree(
            tree, folder, label, main.name or recipe.name, main.version, shared, taken, notes, tuple(steps)
        )


@contextlib.contextmanager
def open_source(
    source: Path, settings: Settings, progress: Progress = SILENT, keep: Collection[str] = ()
) -> Iterator[SourceTree]:
    """An archive or a folder. The software's name and version are taken from the file's name.

    `keep` names further files that will be read, as for `ArchiveFiles`.
    """
    with contextlib.ExitStack() as stack:
        files: Listable
        if source.is_dir():
            files, folder = FolderFiles(source), ""
        else:
            files = ArchiveFiles(source, [*PYTHON_FILES, *keep], settings.cache_dir, progress)
            stack.callback(files.close)
            unpacked = BuildDir()
            unpacked.unpack(files, UnpackStep())
            folder = unpacked.base_dir()
        stem = re.sub(r"(\.tar)?\.(tar|tgz|gz|bz2|xz|zip)$", "", source.resolve().name)
        found = re.fullmatch(r"(.+?)[-_]v?(\d.*)", stem)
        name, version = found.groups() if found else (stem, "")
        tree = Tree(files)
        yield SourceTree(tree, folder, str(source), name, version, _Shared(files, tree, folder))
