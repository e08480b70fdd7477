"""A patch cut into its sections, so that each can be applied, kept or made again on its own."""

import re
from typing import NamedTuple

from ebmend.patch.hunks import HunkReader, Malformed, split_lines
from ebmend.patch.model import Patch, Section
from ebmend.patch.tree import Tree

_HEADING = (b"--- ", b"+++ ", b"diff ", b"Index:", b"===")
_GIT_DETAIL = re.compile(rb"(diff --git|index|(old|new|deleted file|new file) mode|(dis)?similarity|rename|copy) ")


class PatchPiece(NamedTuple):
    """One section of a patch, with its text."""

    section: Section
    prose: bytes
    """What stands between the previous section, or the header, and this one."""
    heading: bytes
    hunks: bytes

    @property
    def text(self) -> bytes:
        return self.heading + self.hunks

    def paths(self, tree: Tree, folder: str, level: int) -> list[str]:
        """Where its names lead, the ones that exist first."""
        names = [name for side in (self.section.new, self.section.old) if (name := side.path(level))]
        paths = [path for name in names if (path := tree.resolve(name, folder, confine=True))]
        return sorted(dict.fromkeys(paths), key=lambda path: tree.entry(path) is None)


def split_sections(patch: Patch) -> tuple[list[PatchPiece], bytes] | None:
    """The pieces after the header, and the text after them. None unless it is a plain unified diff."""
    if patch.error or patch.unmodelled not in (None, "tangled"):
        return None
    lines, at = split_lines(patch.data), patch.header.count(b"\n")
    pieces = []
    for section in patch.sections:
        if section.hunks:
            start = first = section.hunks[0].line - 1
            if not lines[first].startswith(b"@@ -"):
                return None
            reader = HunkReader(lines, first, 0, strip_cr=lines[first].endswith(b"\r\n"))
            try:
                list(reader.unified())
            except Malformed:
                return None
            end = reader.at
            while start > at and lines[start - 1].startswith(_HEADING):
                start -= 1
            start = min(start, section.line - 1) if section.is_git else start
        else:
            start, end = section.line - 1, section.line
            while end < len(lines) and _GIT_DETAIL.match(lines[end]) and not lines[end].startswith(b"diff "):
                end += 1
            first = end
        if start < at:
            return None
        pieces.append(
            PatchPiece(section, *(b"".join(lines[a:b]) for a, b in ((at, start), (start, first), (first, end))))
        )
        at = end
    return pieces, b"".join(lines[at:])
