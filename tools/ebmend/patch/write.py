"""Write changes as a unified diff."""

import os
import re
from collections.abc import Callable, Iterator

from ebmend.patch.hunks import split_lines
from ebmend.patch.model import NO_NEWLINE
from ebmend.patch.tree import Tree, TreeEntry

_SPECIAL = re.compile(rb'[\x00-\x1f"\\\x7f]')


def git_mode(entry: TreeEntry) -> bytes:
    """The mode that git gives a file or link."""
    return b"120000" if entry.kind == "link" else b"100755" if (entry.mode or 0) & 0o100 else b"100644"


def quoted(path: str) -> bytes:
    """Quote a path in C style, which git and GNU patch both read."""
    return b'"%s"' % _SPECIAL.sub(lambda found: b"\\%03o" % found[0][0], os.fsencode(path))


def _git_name(name: str) -> bytes:
    return quoted(name) if " " in name or _SPECIAL.search(os.fsencode(name)) else os.fsencode(name)


def _header_name(name: str | None) -> bytes:
    if name is None:
        return b"/dev/null"
    if _SPECIAL.search(os.fsencode(name)) or name.strip(" ") != name:
        return quoted(name)
    return os.fsencode(name) + b"\t" * (" " in name)


def _with_names(old: str | None, new: str | None, hunks: bytes) -> bytes:
    return hunks and b"--- %s\n+++ %s\n%s" % (_header_name(old), _header_name(new), hunks)


def tagged(tag: bytes, line: bytes) -> bytes:
    """A line as a hunk has it."""
    return tag + line if line.endswith(b"\n") else tag + line + b"\n" + NO_NEWLINE


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def diff_hunks(old: bytes, new: bytes) -> bytes:
    """Write the hunks that turn one content into another."""
    from ebmend.patch.align import Alignment

    before, after, text = split_lines(old), split_lines(new), []
    for steps in Alignment(before, after).get_grouped_opcodes():
        text.append(b"@@ -%s +%s @@\n" % (_range(steps[0][1], steps[-1][2]), _range(steps[0][3], steps[-1][4])))
        for verb, start, end, new_start, new_end in steps:
            text += (tagged(b" " if verb == "equal" else b"-", line) for line in before[start:end])
            if verb != "equal":
                text += (tagged(b"+", line) for line in after[new_start:new_end])
    return b"".join(text)


def diff_file(path: str, old: bytes | None, new: bytes | None, *, prefixes: tuple[str, str] = ("a/", "b/")) -> bytes:
    """Write the unified diff of one file. None stands for a file that is absent."""
    before, after = (None if data is None else prefix + path for prefix, data in zip(prefixes, (old, new), strict=True))
    return _with_names(before, after, diff_hunks(old or b"", new or b""))


def diff_copy(original: str, path: str, old: bytes, new: bytes) -> bytes:
    """A new file as a changed copy of another, in git's form, which GNU patch applies too."""
    names = (_git_name(name) for name in (f"a/{original}", f"b/{path}", original, path))
    heading = b"diff --git %s %s\ncopy from %s\ncopy to %s\n" % tuple(names)
    return heading + _with_names(f"a/{original}", f"b/{path}", diff_hunks(old, new))


def diff_entry(
    names: tuple[str, str],
    old: TreeEntry | None,
    new: TreeEntry | None,
    *,
    git: bool = True,
    hunks: Callable[[bytes, bytes], bytes] = diff_hunks,
) -> bytes:
    """The section for a file or link, given with its content. Without `git`, it has git's lines only if it must."""
    if old and new and old.kind != new.kind:
        return b"".join(diff_entry(names, *pair, git=git, hunks=hunks) for pair in ((old, None), (None, new)))
    modes = [git_mode(entry) for entry in (old, new) if entry]
    if not modes:
        return b""
    body = hunks(old.data or b"" if old else b"", new.data or b"" if new else b"")
    if old and new:
        detail = b"old mode %s\nnew mode %s\n" % (modes[0], modes[1]) if modes[0] != modes[1] else b""
    else:
        detail = b"%s file mode %s\n" % (b"new" if new else b"deleted", modes[0])
        # Without this line, GNU patch takes the removal of an empty file for a reversed patch.
        detail += b"" if body else b"index 0000000..e69de29\n" if new else b"index e69de29..0000000\n"
    if not (body or detail):
        return b""
    heading = b""
    if git or not body or (detail and set(modes) != {b"100644"}):
        heading = b"diff --git %s %s\n%s" % (_git_name(names[0]), _git_name(names[1]), detail)
    return heading + _with_names(names[0] if old else None, names[1] if new else None, body)


def diff_trees(old: Tree, new: Tree) -> bytes:
    """What `new`, which came from `old`, changes."""
    return b"".join(_sections(old, new))


def _sections(old: Tree, new: Tree) -> Iterator[bytes]:
    for path, after in sorted(new.changes.items()):
        before = old.entry(path)
        yield diff_entry((f"a/{path}", f"b/{path}"), before and before._replace(data=old.read(path)), after)
