"""Try patches in a kept build, and leave it as it was.

Each file that is replaced waits under a hidden name beside it, and a journal lists them before anything is moved. So
they can be put back after any kill: by a guard process at once, or else by the next ebmend that uses the build.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ebmend import fs
from ebmend.builds.guard import on_death
from ebmend.builds.kept.model import KeptBuild
from ebmend.eb.inside.trees import remove_bytecode
from ebmend.errors import EbmendError, describe
from ebmend.patch.apply import ApplyOptions
from ebmend.patch.model import Patch
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.series.attempt import attempt
from ebmend.sources.folder import FolderFiles

_JOURNAL = "journal.json"
_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|f|f\d\d|s|m|mm|rs|go|java|pyx|pxd|cmake|mk|in|ac|am|proto)$"
    r"|(^|/)(CMakeLists\.txt|(GNU)?Makefile|meson\.build|configure|setup\.py)$",
    re.IGNORECASE,
)


class CannotTryError(EbmendError):
    """A patch cannot be tried in a kept build. That says nothing about what it would do."""


def build_tree(kept: KeptBuild) -> Tree:
    """The files of the build folder, to be changed in memory."""
    return Tree(FolderFiles(Path(kept.build_dir)))


def patched(kept: KeptBuild, tree: Tree, name: str, patch: Patch, level: int | None = None, opts: str = "") -> Tree:
    """The tree with a patch applied where eb would apply it. `opts` are for GNU patch."""
    folder = os.path.relpath(kept.source_dir, kept.build_dir)
    outcome = attempt(patch, tree, ApplyOptions("" if folder == "." else folder, level), opts)
    if not outcome.applied:
        remarks = [problem.message for problem in outcome.problems]
        remarks += [hunk.remark for hunk in outcome.hunks if hunk.status != "applied"]
        message = f"{name} does not apply to the kept build: {next(iter(remarks), outcome.verdict)}"
        raise CannotTryError(message, "make it for the sources as they are after the recipe's patches")
    for path in outcome.tree.changes:
        if _COMPILED.search(path):
            hint = "add it to the recipe, and use `ebmend build --resume`"
            raise CannotTryError(f"{name} changes {os.path.basename(path)}, which has to be compiled", hint)
    return outcome.tree


@contextlib.contextmanager
def applied(kept: KeptBuild, tree: Tree, private: Path) -> Iterator[None]:
    """Have the tree's changes on disk during the block. `private` is the folder of the kept build's record."""
    changes = dict(_with_copies(kept, tree))
    if not changes:
        yield
        return
    folders = {str(parent) for path in changes for parent in path.parents if not parent.exists()}
    journal = {"files": {str(path): os.path.lexists(path) for path in changes}, "folders": sorted(folders)}
    with on_death(lambda: restore(private)):
        try:
            _write(private / _JOURNAL, journal, changes)
            yield
        finally:
            restore(private)


def _write(file: Path, journal: object, changes: Mapping[Path, TreeEntry | None]) -> None:
    try:
        fs.write_atomic(file, json.dumps(journal).encode())
        for path, entry in changes.items():
            _replace(path, entry)
    except OSError as error:
        hint = "make its folders writable, and see that the disk is not full"
        raise CannotTryError(f"the kept build cannot be changed: {describe(error)}", hint) from error


def restore(private: Path) -> None:
    """Undo what the journal lists, if there is one. It can be repeated from any point."""
    try:
        journal = json.loads((private / _JOURNAL).read_bytes())
    except FileNotFoundError:
        return
    for name, existed in journal["files"].items():
        path = Path(name)
        if os.path.lexists(_saved(path)):
            os.replace(_saved(path), path)
        elif not existed:
            path.unlink(missing_ok=True)
        _drop_new_bytecode(path, since=(private / _JOURNAL).stat().st_mtime)
    for folder in reversed(journal["folders"]):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    (private / _JOURNAL).unlink()


def _drop_new_bytecode(path: Path, since: float) -> None:
    cached = (path.parent / "__pycache__").glob("*.pyc")
    if any(file.name.startswith(f"{path.stem}.") and file.stat().st_mtime >= since for file in cached):
        remove_bytecode(str(path))


def _saved(path: Path) -> Path:
    return path.with_name(f".{fs.key_of(path.name)[:16]}.ebmend-saved")


def _replace(path: Path, entry: TreeEntry | None) -> None:
    """The old file is never written to: it may be a hard link to an installed one."""
    old = path.lstat() if os.path.lexists(path) else None
    if old:
        os.rename(path, _saved(path))
    if entry is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind == "link":
        path.symlink_to(os.fsdecode(entry.data or b""))
        return
    path.write_bytes(entry.data or b"")
    if entry.mode is not None:
        path.chmod(entry.mode)
    if old and int(old.st_mtime) == int(path.stat().st_mtime):  # Python would take the old bytecode for current
        os.utime(path, (old.st_mtime + 1, old.st_mtime + 1))


def _with_copies(kept: KeptBuild, tree: Tree) -> Iterator[tuple[Path, TreeEntry | None]]:
    """The tests may import a copy of the package, in which a change must be made as well."""
    roots = [*Path(kept.start_dir or kept.source_dir).glob("build/lib*")]
    if kept.test_install_dir:
        roots += (
            path
            for path in Path(kept.test_install_dir).glob("lib*/python*/*-packages")
            if not path.parents[1].is_symlink()
        )
    for name, entry in tree.changes.items():
        path = Path(kept.build_dir, name)
        yield path, entry
        if path.is_relative_to(kept.source_dir):
            yield from ((copy, entry) for copy in _copies(path, path.relative_to(kept.source_dir), roots).values())


def _copies(path: Path, inner: Path, roots: list[Path]) -> Mapping[Path, Path]:
    """For each root, the file's copy in it. Leading folders such as `src` may have been left out there."""
    found = {}
    for root in roots:
        for start in range(len(inner.parts)):
            copy = root.joinpath(*inner.parts[start:])
            if not path.exists():
                is_copy = copy.parent != root and (copy.parent / "__init__.py").exists()
            elif (is_copy := copy.is_file()) and copy.read_bytes() != path.read_bytes():
                if not start:
                    hint = "add the patch to the recipe, and use `ebmend build --resume`"
                    raise CannotTryError(f"the build changed {inner} when it installed it for the tests", hint)
                is_copy = False
            if is_copy:
                found[root] = copy
                break
    return found
