"""Write changes as a unified diff."""

import difflib
import os
from collections.abc import Iterator

from ebmend.patch.hunks import split_lines
from ebmend.patch.model import NO_NEWLINE
from ebmend.patch.tree import Entry, Tree


def diff_file(path: str, old: bytes | None, new: bytes | None, *, prefixes: tuple[str, str] = ("a/", "b/")) -> bytes:
    """None stands for a file that is absent."""
    before, after = [
        b"/dev/null" if data is None else os.fsencode(prefix + path) + b"\t" * (" " in path)
        for prefix, data in zip(prefixes, (old, new), strict=True)
    ]
    lines = difflib.diff_bytes(difflib.unified_diff, split_lines(old or b""), split_lines(new or b""), before, after)
    return b"".join(line if line.endswith(b"\n") else line + b"\n" + NO_NEWLINE for line in lines)


def _git_mode(entry: Entry) -> str:
    return "120000" if entry.kind == "link" else "100755" if (entry.mode or 0) & 0o100 else "100644"


def diff_trees(old: Tree, new: Tree) -> bytes:
    """What `new`, which came from `old`, changes."""
    return b"".join(_sections(old, new))


def _sections(old: Tree, new: Tree) -> Iterator[bytes]:
    for path, after in sorted(new.changes.items()):
        before = old.entry(path)
        body = diff_file(path, old.read(path) if before else None, after.data if after else None)
        if before and after:
            modes = _git_mode(before), _git_mode(after)
            detail = "old mode {}\nnew mode {}\n".format(*modes) if modes[0] != modes[1] else ""
        elif entry := before or after:
            detail = f"{'new' if after else 'deleted'} file mode {_git_mode(entry)}\n"
        else:
            continue
        if body or detail:
            yield os.fsencode(f"diff --git a/{path} b/{path}\n{detail}") + body
