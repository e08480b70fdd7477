"""Write the sections of a patch, for any level."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ebmend.patch.hunks import split_lines
from ebmend.patch.model import Hunk, Patch
from ebmend.patch.parse import parse_patch
from ebmend.patch.place import HunkPlacer
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.patch.write import diff_entry, diff_hunks, tagged
from ebmend.series.editing.files import Difference, file_at

_RANGES = re.compile(rb"@@ -(\d+)(,\d+)? ?\+\d+(,\d+)? ?@@?")
_MOST_COMPARED = 256 << 20
_OPENS_SCOPE = re.compile(rb"[A-Za-z_$]")


class DiffStyle(NamedTuple):
    """How a patch names its files."""

    folder: str
    prefixes: tuple[str, str] = ("a/", "b/")
    is_git: bool = True

    @classmethod
    def of(cls, patch: Patch, folder: str, level: int) -> "DiffStyle":
        """The style in which an existing patch is written."""
        prefixes = []
        for letter, side in (("a", "old"), ("b", "new")):
            names = (getattr(section, side).path(0) or "" for section in patch.sections)
            parts = next((parts for name in names if len(parts := re.split("/+", name)) > level), [letter] * level)
            prefixes.append("".join(f"{part}/" for part in parts[:level]))
        return cls(folder, (prefixes[0], prefixes[1]), any(section.is_git for section in patch.sections))

    def sections(self, before: Tree, changes: Difference) -> bytes:
        """The text of a patch that makes these changes."""
        texts = [self.section(path, file_at(before, path), entry) for path, entry in changes.items()]
        # GNU patch would read a plain section as the hunks of a git section that has none.
        if not self.is_git and any(text.startswith(b"diff --git ") for text in texts):
            return self._replace(is_git=True).sections(before, changes)
        return b"".join(texts)

    def section(self, path: str, old: TreeEntry | None, new: TreeEntry | None) -> bytes:
        """The part of a patch that turns one file from `old` into `new`."""
        before, after = (prefix + path[len(self.folder) :].lstrip("/") for prefix in self.prefixes)
        return diff_entry((before, after), old, new, git=self.is_git, hunks=hunks_between)


def hunks_between(old: bytes, new: bytes) -> bytes:
    """Each `@@` line names the function or class that the hunk is in, as with `diff -p`."""
    lines, result, scope, seen = split_lines(old), [], b"", 0
    for line in split_lines(diff_hunks(old, new)):
        if ranges := _RANGES.match(line):
            start = max(int(ranges[1]) - 1, 0)
            scope, seen = next(filter(_OPENS_SCOPE.match, reversed(lines[seen:start])), scope), start
            shown = scope.partition(b"\r")[0].decode(errors="ignore")[:80].encode()
            line = (ranges[0] + b" " + shown).rstrip() + b"\n"
        result.append(line)
    return b"".join(result)


def relocated(text: bytes, hunks: Sequence[Hunk], places: Sequence[int], data: bytes) -> bytes:
    """The hunks in `text`, for the lines `places` of a file. Only numbers and context that differ are touched."""
    file, result, growth = split_lines(data), [], 0
    for hunk, place, (head, *rest) in zip(hunks, places, _apart(text, hunks), strict=True):
        old, new, body = hunk.old, hunk.new, b"".join(rest)
        found = file[max(place - 1, 0) : place - 1 + len(old)]
        if found != old and len(found) == len(old):
            reads = iter(found)
            body = b"".join(tagged(tag.encode(), line if tag == "+" else next(reads)) for tag, line in hunk.lines)
        if ranges := _RANGES.match(head):
            numbers = place - (not old), ranges[2] or b"", place + growth - (not new), ranges[3] or b""
            head = b"@@ -%d%s +%d%s @@" % numbers + head[ranges.end() :]
        result += [head, body]
        growth += len(new) - len(old)
    return b"".join(result)


def with_old_hunks(fresh: bytes, old: bytes, data: bytes) -> bytes:
    """The fresh hunks for a file, each in its old form if one has the same effect. Diff programs differ in form."""
    if (fresh.count(b"\n@@") + old.count(b"\n@@")) * len(data) > _MOST_COMPARED:  # each hunk costs a copy of the file
        return fresh
    known = {effect: (place, text) for effect, place, text in _effects(old, data) if effect}
    chosen = [known.get(effect, (place, text)) for effect, place, text in _effects(fresh, data)]
    text = b"".join(text for _, text in chosen)
    hunks = _read_hunks(text)
    return relocated(text, hunks, [place for place, _ in chosen], data) if len(hunks) == len(chosen) > 0 else fresh


def _effects(text: bytes, data: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """For each hunk: a digest of the file with only its change, its line there, and its text."""
    hunks = _read_hunks(text)
    for hunk, lines in zip(hunks, _apart(text, hunks), strict=True):
        editor = HunkPlacer(data)
        if (placement := editor.locate(hunk, 0)) and editor.apply(hunk, placement):
            yield hashlib.sha256(editor.result()).digest(), placement.line, b"".join(lines)
        else:
            yield b"", hunk.old_start, b"".join(lines)


def _read_hunks(text: bytes) -> tuple[Hunk, ...]:
    sections = parse_patch(b"--- file\n+++ file\n" + text).sections
    return sections[0].hunks if sections else ()


def _apart(text: bytes, hunks: Sequence[Hunk]) -> list[list[bytes]]:
    lines = split_lines(text)
    starts = [hunk.line - hunks[0].line for hunk in hunks]
    return [lines[start:end] for start, end in itertools.pairwise([*starts, len(lines)])]
