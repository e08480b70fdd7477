"""A parsed patch."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import unidiff.patch
from unidiff.constants import LINE_TYPE_NO_NEWLINE
from unidiff.patch import Line

from ebmend import texts
from ebmend.patch.names import HeaderName, paths_in, strip
from ebmend.patch.warning import PatchWarning

NO_NEWLINE = b"\\ No newline at end of file\n"

Unmodelled = Literal["irregular", "ed", "prereq", "tangled"]


class Hunk(unidiff.patch.Hunk):
    """unidiff's hunk, with the bytes that the engine compares. Its text is Latin-1, which carries every byte through.

    A hunk of any format becomes a strictly correct unified one. A file's last line may lack its newline.
    """

    def __init__(self, ranges: tuple[int, int, int, int], body: Iterable[bytes], line: int = 0) -> None:
        """`ranges` are the numbers of its `@@` line, and `line` is where it starts in the patch file."""
        super().__init__(*ranges)
        self.line = line
        self.extend([Line(text[1:].decode("latin-1"), chr(text[0])) for text in body])

    def __bytes__(self) -> bytes:
        ranges = f"@@ -{self.source_start},{self.source_length} +{self.target_start},{self.target_length} @@\n"
        return (ranges + "".join([line.line_type + line.value for line in self])).encode("latin-1")

    @property
    def old_start(self) -> int:
        """The first line that it reads. If it reads none, the line before which it inserts."""
        return self.source_start + (not self.source_length)

    @property
    def new_start(self) -> int:
        return self.target_start + (not self.target_length)

    @cached_property
    def lines(self) -> list[tuple[str, bytes]]:
        """Each line's sign, and the line as the file has it."""
        lines: list[tuple[str, bytes]] = []
        for line in self:
            if line.line_type == LINE_TYPE_NO_NEWLINE:
                lines[-1] = lines[-1][0], lines[-1][1][:-1]
            else:
                lines.append((line.line_type, line.value.encode("latin-1")))
        return lines

    @property
    def old(self) -> list[bytes]:
        return [text for tag, text in self.lines if tag != "+"]

    @property
    def new(self) -> list[bytes]:
        return [text for tag, text in self.lines if tag != "-"]

    @cached_property
    def context(self) -> tuple[int, int]:
        """How many unchanged lines it starts and ends with."""
        tags = "".join([tag for tag, _ in self.lines])
        return len(tags) - len(tags.lstrip(" ")), len(tags) - len(tags.rstrip(" "))

    @cached_property
    def undone(self) -> "Hunk":
        """The hunk that takes this one back."""
        hunk = Hunk((self.target_start, self.target_length, self.source_start, self.source_length), (), self.line)
        hunk.extend(Line(line.value, {"+": "-", "-": "+"}.get(line.line_type, line.line_type)) for line in self)
        return hunk


@dataclass(slots=True)
class FileHeader:
    """What the headers say about a file before the change, or after it."""

    names: list[HeaderName] = field(default_factory=list)
    mode: int | None = None
    git_says: Literal["absent", "empty"] | None = None
    starts_at_zero: bool = False

    def path(self, level: int) -> str | None:
        """The last name that is left with something at this level."""
        return next((path for name in reversed(self.names) if name.path and (path := strip(name.path, level))), None)

    def state(self, level: int) -> Literal["absent", "empty"] | None:
        """`absent` if the file surely is not there, `empty` if it is either that or empty."""
        if not self.starts_at_zero:
            return self.git_says
        last = next((name for name in reversed(self.names) if not name.path or strip(name.path, level)), None)
        return "absent" if last and last.absent else "empty"


@dataclass(frozen=True)
class Section:
    """The changes to one file."""

    line: int
    old: FileHeader
    new: FileHeader
    index: FileHeader
    """From `Index:` lines, which count only where there is no other name."""
    hunks: tuple[Hunk, ...]
    is_git: bool
    is_binary: bool
    moves: Literal["rename", "copy"] | None

    @property
    def label(self) -> str:
        """Its file's name as the patch writes it."""
        return self.new.path(0) or self.old.path(0) or self.index.path(0) or "(no name)"


_EB_NAME = re.compile(r"^[^\S\n]*\+{3}\s+(\S+)", re.M)
_ED_LINE = re.compile(rb"^[ \tX]*+(\d++(,\d++)?)?([acdi]|s/\.//|\.)[ \t]*$", re.M)
_NOT_PROSE = re.compile(
    r"From [0-9a-f]{40} |commit [0-9a-f]{40}|(From:.*@|Date:|Authors?:)|Only in |diff -|[\W_]*$", re.I
)


def level_names_in(data: bytes) -> list[str]:
    """The names from which eb guesses the level: any after `+++`, even in the description."""
    names = _EB_NAME.findall(data.decode("utf-8", "replace"))
    return [os.fsdecode(name.encode()) for name in names if name != "/dev/null"]  # as paths are, in any locale


@dataclass(frozen=True)
class Patch:
    """A patch file, read as GNU patch reads it."""

    data: bytes
    header: bytes
    """The text before the first change."""
    sections: tuple[Section, ...]
    warnings: tuple[PatchWarning, ...]
    """Parts that GNU patch would pass over in silence."""
    error: PatchWarning | None
    """Why GNU patch would give up on it."""
    unmodelled: Unmodelled | None
    """A rare construct that the engine leaves to GNU patch."""
    blanked_line: int | None = None
    """A last line of context that has no newline, and that GNU patch therefore reads as blank."""

    @cached_property
    def level_names(self) -> list[str]:
        return level_names_in(self.data)

    @cached_property
    def file_names(self) -> set[str]:
        """Every name in a header line, as it is written."""
        sides = [side for section in self.sections for side in (section.old, section.new, section.index)]
        names = [name for side in sides for name in side.names]
        paths = {name.path for name in names if name.path}
        return paths | paths_in(self.data) if self.unmodelled else paths  # reading may have stopped before the end

    @property
    def only_creates_or_deletes(self) -> bool:
        """Whether no section changes a file that stays. eb cannot guess the level of such a patch."""
        return all(section.old.state(0) or section.new.state(0) for section in self.sections)

    @property
    def may_hold_ed_script(self) -> bool:
        """Whether GNU patch could start `ed` on it, which older versions let run any command."""
        partly_read = self.unmodelled == "irregular" or self.error
        return self.unmodelled == "ed" or bool(partly_read and _ED_LINE.search(self.data))

    @property
    def summary(self) -> str | None:
        """The first line of the description."""
        text = texts.decode(self.header)[0]
        lines = [line.strip().lstrip("#").strip() for line in text.splitlines()]
        for line in lines:
            if line.startswith("Subject: "):
                return re.sub(r"^Subject: (\[[^]]*\] *)?", "", line)
        return next((line for line in lines if not _NOT_PROSE.match(line)), None)
