"""Bring a build folder that was compiled in up to date with freshly unpacked and patched sources.

A file that is the same in both keeps its time, so make or ninja compiles only what has changed. Paths are relative to
the build folder.
"""

import contextlib
import filecmp
import glob
import hashlib
import os
import re
import shutil
import stat
from typing import Callable, Dict, Iterable, Iterator, List, Optional, Set, Tuple

Stamps = Dict[str, Tuple[int, int, int]]
Digests = Dict[str, Optional[str]]

_MAKEFILE = re.compile(
    r"(?i)(^|/)((gnu)?makefile[^/]*|[^/]*\.(mk|mak|make)|make\.[^/]*|configure(\.ac|\.in)?|setup\.(py|cfg))$"
)
_COMPILER_FLAG = re.compile(rb"FLAGS|DEFS|DEFINES|OPT|\b(CC|CXX|FC|F77|F90)\b|[\s=\"']-([DUOIfm]\w|std)|_args\b|macros")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".cuh", ".tcc", ".def")
_SOURCES = (*_HEADERS, ".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".F", ".F90", ".S")
_INCLUDE = re.compile(rb"""(?im)^[ \t]*#?[ \t]*include[ \t]*["'<](?:[^"'>\n]*/)?([^"'>/\n]+)""")


def stamps(root: str) -> Stamps:
    """For each file and link below a folder, numbers that change when it does."""
    found = {}
    for parent, folders, names in os.walk(root):
        for name in names + [name for name in folders if os.path.islink(os.path.join(parent, name))]:
            with contextlib.suppress(OSError):
                path = os.path.join(parent, name)
                status = os.lstat(path)
                found[path[len(root) + 1 :]] = (status.st_size, status.st_mtime_ns, status.st_mode)
    return found


def digest(path: str) -> Optional[str]:
    """Stands for a file's content and whether it can be run, or for a link's target. None if it is absent."""
    if os.path.islink(path):
        return "link " + os.readlink(path)
    if not os.path.isfile(path):
        return None
    sha256 = hashlib.sha256()
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            sha256.update(chunk)
    return sha256.hexdigest() + ("x" if os.stat(path).st_mode & stat.S_IXUSR else "")


def changed_between(before: Stamps, after: Stamps) -> List[str]:
    """The files that were written, added or deleted."""
    return sorted(path for path in set(before) | set(after) if before.get(path) != after.get(path))


def differing(old: Digests, new: Digests) -> List[str]:
    """The files that two series of patches leave different. Each has the files that it touched."""
    return sorted(path for path in set(old) | set(new) if old.get(path, "untouched") != new.get(path, "untouched"))


def changes_compiler_flags(kept: str, fresh: str, changed: Iterable[str]) -> Optional[str]:
    """A makefile whose change may alter how files are compiled. make would not compile them again for that."""
    for path in filter(_MAKEFILE.search, changed):
        if os.path.basename(path).startswith("setup.") and _uses_cmake_or_ninja(kept):
            continue
        old, new = (set(read(os.path.join(root, path)).splitlines()) for root in (kept, fresh))
        if any(map(_COMPILER_FLAG.search, old ^ new)):
            return path
    return None


def update(
    kept: str, fresh: str, fresh_stamps: Stamps, changed: List[str], is_spared: Callable[[str], bool]
) -> Dict[str, Tuple[Optional[str], int]]:
    """Make the sources in `kept` the same as those in `fresh`.

    That also undoes what the last build did to them, so that the configure step finds them as it expects, unless
    a file `is_spared`. Returns the digest and the time that each such file had.
    """
    undone, is_changed = {}, set(changed)
    for path, stamp in fresh_stamps.items():
        source, target = os.path.join(fresh, path), os.path.join(kept, path)
        if not _is_same(source, target, stamp):
            if path not in is_changed and os.path.lexists(target):
                if is_spared(path):
                    continue
                undone[path] = digest(target), os.lstat(target).st_mtime_ns
            _remove(target)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)
    for path in changed:
        target = os.path.join(kept, path)
        remove_bytecode(target)
        _remove_built_copies(kept, path)
        if path not in fresh_stamps:
            _remove(target)
        elif not os.path.islink(target):
            os.utime(target)  # a file whose patch was dropped has the archive's time, which is older than its object
    if not _uses_cmake_or_ninja(kept):
        for path in _includers(kept, fresh_stamps, changed):
            os.utime(os.path.join(kept, path))
    return undone


def restore_times(root: str, earlier: Dict[str, Tuple[Optional[str], int]]) -> None:
    """Give its old time to each file that was written again with the same content."""
    for path, (old, time) in earlier.items():
        with contextlib.suppress(OSError):
            if old and digest(os.path.join(root, path)) == old:
                os.utime(os.path.join(root, path), ns=(time, time), follow_symlinks=False)


def remove_bytecode(path: str) -> None:
    """Python would take it for current if the source has the same size, and a time in the same second."""
    folder, name = os.path.split(path)
    if name.endswith(".py"):
        for file in glob.glob(os.path.join(glob.escape(folder), "__pycache__", glob.escape(name[:-3]) + ".*.pyc")):
            _remove(file)


def read(path: str) -> bytes:
    """A file's bytes, or none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _is_same(source: str, target: str, stamp: Tuple[int, int, int]) -> bool:
    try:
        status = os.lstat(target)
    except OSError:
        return False
    if stat.S_ISLNK(stamp[2]) or not stat.S_ISREG(status.st_mode):
        return digest(source) == digest(target)
    if (status.st_size, status.st_mode & stat.S_IXUSR) != (stamp[0], stamp[2] & stat.S_IXUSR):
        return False
    return status.st_mtime_ns == stamp[1] or filecmp.cmp(source, target, shallow=False)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _remove_built_copies(root: str, path: str) -> None:
    """setuptools installs all that is in `build/lib`, also a module whose source is gone."""
    parts = path.split("/")
    for cut in range(len(parts) if path.endswith(".py") else 0):
        for library in glob.glob(os.path.join(glob.escape(os.path.join(root, *parts[:cut])), "build", "lib*")):
            for start in range(cut, len(parts)):
                if os.path.isfile(os.path.join(library, *parts[start:])):
                    os.unlink(os.path.join(library, *parts[start:]))
                    break


def _uses_cmake_or_ninja(root: str) -> bool:
    """These know which sources use a header, and which flags each had. A makefile may not."""
    patterns = [depth + name for depth in ("*/", "*/*/") for name in ("CMakeCache.txt", ".ninja_deps")]
    return any(glob.glob(os.path.join(glob.escape(root), pattern)) for pattern in patterns)


def _includers(root: str, files: Iterable[str], changed: Iterable[str]) -> Iterator[str]:
    """The sources that include a changed file, also by way of other headers."""
    pending = {os.fsencode(os.path.basename(path)) for path in changed if path.endswith(_SOURCES)}
    sources = [path for path in files if pending and path.endswith(_SOURCES)]
    includes: Dict[str, Set[bytes]] = {path: set(_INCLUDE.findall(read(os.path.join(root, path)))) for path in sources}
    while pending:
        found = [path for path, names in includes.items() if names & pending]
        pending = {os.fsencode(os.path.basename(path)) for path in found}
        for path in found:
            del includes[path]
            yield path
