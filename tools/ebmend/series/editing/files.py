"""Files as git sees them: content, and whether each is a link or can be executed."""

import re
from collections.abc import Iterable, Mapping

from ebmend.patch.tree import Tree, TreeEntry

Difference = Mapping[str, TreeEntry | None]
"""Entries with their content, by path. None stands for a file that is removed."""

# Some file system takes each of these for `.git`, so git refuses them all.
_GIT_FOLDER = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])", re.I)
_GIT_MODULES = re.compile(r"(?:^|[/\\])(?:\.gitmodules|gitmod~[1-4]|gi7eba~\d)[. ]*(?:$|[/\\:])", re.I)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def git_can_hold(path: str, entry: TreeEntry) -> bool:
    """Whether git accepts a file of this name and kind."""
    path = _INVISIBLE.sub("", path)
    if _GIT_FOLDER.search(path) or entry.kind == "other":
        return False
    return entry.kind != "link" or bool(entry.data and not _GIT_MODULES.search(path))


def file_at(tree: Tree, path: str) -> TreeEntry | None:
    """The file or link with its content, in a form that can be compared."""
    entry = tree.entry(path)
    if entry is None or entry.kind not in ("file", "link"):
        return None
    mode = None if entry.kind == "link" else 0o755 if (entry.mode or 0) & 0o100 else 0o644
    return TreeEntry(entry.kind, mode, tree.read(path))


def difference(old: Tree, new: Tree, paths: Iterable[str] | None = None) -> Difference:
    """What `new` has in place of `old`. Both lie over the same files."""
    if paths is None:
        paths = [path for path in {*old.changes, *new.changes} if old.changes.get(path, 0) != new.changes.get(path, 0)]
    return {path: after for path in sorted(paths) if (after := file_at(new, path)) != file_at(old, path)}


def is_binary(entry: TreeEntry | None) -> bool:
    """Whether an entry's content has a NUL byte, so that no patch can carry it."""
    return entry is not None and b"\0" in (entry.data or b"")
