"""Find a patch's sections among its prose, and note what GNU patch would pass over."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from ebmend.patch.effort import TRY_WITH_EB
from ebmend.patch.hunks import NORMAL, HunkReader, Irregular, Malformed, indentation, split_lines
from ebmend.patch.model import FileHeader, Hunk, Patch, Section, Unmodelled
from ebmend.patch.names import git_names, header_name
from ebmend.patch.warning import PatchWarning

MOST_BYTES = 64 << 20
MOST_LINES = 500_000
MOST_SECTIONS = 20_000

_GIT_INDEX = re.compile(rb"index ([0-9a-f]+)\.\.([0-9a-f]+)(?:\s+(\S*)|$)")
_GIT_MODE = re.compile(rb"(old|new|deleted file|new file) mode (.*)")
_GIT_MOVE = re.compile(rb"(rename|copy) (from|to) ")
_EMPTY_BLOB = b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_ED_COMMAND = re.compile(rb"(\d+(,\d+)?)?([acdi]|s/\.//)[ \t]*\n")
_LIKE_NORMAL = re.compile(rb"\d[\d,]*[acd][\d,]*[ \t]*\r?\n")
_ESCAPED_HEADER = re.compile(rb"(?>(?:- )+)--- ")  # as in a mail digest or a signed message
_SIGNATURE = (b"-- \n", b"-- \r\n", b"--\n", b"--\r\n", b"---\n", b"---\r\n")


@dataclass(slots=True)
class _Heading:
    """The header lines since the last section."""

    line: int = 0
    stars_or_plus: FileHeader = field(default_factory=FileHeader)
    dashes: FileHeader = field(default_factory=FileHeader)
    index: FileHeader = field(default_factory=FileHeader)
    git_old: FileHeader = field(default_factory=FileHeader)
    git_new: FileHeader = field(default_factory=FileHeader)
    moves: set[tuple[bytes, bytes]] = field(default_factory=set)
    is_git: bool = False
    has_git_details: bool = False
    crlf: bool = False
    plus_line: int = 0
    ed_script: bool = False
    normal_command: bool = False

    def section(self, hunks: tuple[Hunk, ...], *, unified: bool = False, binary: bool = False) -> Section:
        # `---` names the old file in a unified diff, and the new one in a context diff.
        old, new = (self.dashes, self.stars_or_plus) if unified else (self.stars_or_plus, self.dashes)
        for side, told in ((old, self.git_old), (new, self.git_new)):
            side.mode, side.git_says = told.mode, told.git_says
        moves: Literal["rename", "copy"] | None = None
        if {(b"rename", b"from"), (b"rename", b"to")} <= self.moves:
            moves = "rename"
        elif {(b"copy", b"from"), (b"copy", b"to")} <= self.moves:
            moves = "copy"
        return Section(self.line, old, new, self.index, hunks, self.is_git, binary, moves)

    def read_git_detail(self, text: bytes) -> None:
        if found := _GIT_INDEX.match(text):
            for side, blob in ((self.git_old, found[1]), (self.git_new, found[2])):
                side.git_says = "absent" if not blob.strip(b"0") else "empty" if _EMPTY_BLOB.startswith(blob) else None
                side.mode = _mode(found[3]) if found[3] else side.mode
        elif found := _GIT_MODE.match(text):
            side, other = (self.git_new, self.git_old) if found[1][:3] == b"new" else (self.git_old, self.git_new)
            side.mode = _mode(found[2])
            if found[1].endswith(b"file"):
                other.git_says = "absent"
        elif found := _GIT_MOVE.match(text):
            self.moves.add((found[1], found[2]))
        else:
            return
        self.has_git_details = True


def _mode(text: bytes) -> int | None:
    return int(text, 8) if re.fullmatch(rb"\s*[0-7]{6}\r?", text) else None


def _is_tangled(sections: list[Section]) -> bool:
    """Whether a git diff makes, moves or deletes a file that another of its sections also names.

    GNU patch holds back the results of git sections, so what a later one sees then depends on its bookkeeping.
    """
    if not any(section.is_git for section in sections):
        return False
    uses: Counter[str] = Counter()
    special: set[str] = set()
    for section in sections:
        names = {name for side in (section.old, section.new) if (name := side.path(1) or side.path(0))}
        uses.update(names)
        if section.moves and (section.old.state(0) or section.new.state(0)):
            return True
        if section.moves or section.old.state(0) or section.new.state(0) or len(names) > 1:
            special |= names
    return any(uses[name] > 1 for name in special) or _turns_file_into_folder(special)


def _turns_file_into_folder(names: set[str]) -> bool:
    ordered = sorted(name + "/" for name in names)
    return any(after.startswith(before) for before, after in itertools.pairwise(ordered))


def _has_odd_heading(section: Section) -> bool:
    """Whether a header names a folder, takes back that its file is absent, or gives a new empty file no mode."""
    if section.old.git_says == "absent" and not (section.hunks or section.is_binary or section.new.mode):
        return True
    for names in filter(None, (section.old.names, section.new.names)):
        if (names[-1].path or "").endswith(("/", "/.")) or (not names[-1].absent and any(n.absent for n in names)):
            return True
    return False


def _unreadable_hint(data: bytes) -> str:
    if data.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")):
        return "it is compressed, and eb unpacks only names that end in .patch.gz, .patch.bz2 or .patch.xz"
    if b"\0" in data[:100]:
        return "it is UTF-16 or binary, which eb cannot apply either; save it as UTF-8"
    if b"\r@@ -" in data:
        return "its lines end in a bare carriage return; save it with Unix line endings"
    if b"\x1b[" in data:
        return "it holds a terminal's colour codes; make it again with `git diff --no-color`"
    if data.lstrip()[:15].lower().startswith((b"<!doctype", b"<html")):
        return "it is a web page; download the raw file"
    return "make it with `diff -u` or `git diff`"


def parse_patch(data: bytes, *, binary: bool = False) -> Patch:
    """Parse a patch.

    This never raises, as any fault is in the result. `binary` keeps carriage returns, as `patch --binary` does.
    """
    if data.count(b"\n") > MOST_LINES:
        return _past_limit(data, f"{MOST_LINES:,} lines")
    return _Parser(data, binary).patch()


def _past_limit(data: bytes, limit: str) -> Patch:
    return Patch(
        data, b"", (), (), PatchWarning(f"it has more than the limit of {limit}", TRY_WITH_EB, 1, "limit"), None
    )


class _Parser:
    def __init__(self, data: bytes, binary: bool) -> None:
        self.data = data
        self.binary = binary
        self.lines = split_lines(data)
        # GNU patch does not see a last line that has no newline, unless that is a "\ No newline" note.
        self.unseen = b""
        if self.lines and not self.lines[-1].endswith(b"\n") and not self.lines[-1].startswith(b"\\"):
            self.unseen = self.lines.pop()
        self.heading = _Heading()
        self.sections: list[Section] = []
        self.warnings: list[PatchWarning] = []
        self.first_header: int | None = None
        self.unmodelled: Unmodelled | None = None
        self.dropping = False
        self.blanked_line: int | None = None

    def patch(self) -> Patch:
        error, at = None, 0
        try:
            while at < len(self.lines):
                at = self.read_line(at)
                if len(self.sections) > MOST_SECTIONS:
                    return _past_limit(self.data, f"{MOST_SECTIONS:,} sections")
            self.close_heading()
        except Malformed as malformed:
            error = malformed.notice
        except Irregular:
            self.unmodelled = "ed" if self.unmodelled == "ed" else "irregular"
        if any(map(_has_odd_heading, self.sections)):
            self.unmodelled = self.unmodelled or "irregular"
        if _is_tangled(self.sections):
            self.unmodelled = self.unmodelled or "tangled"
        if self.data and not (self.sections or error or self.unmodelled):
            error = PatchWarning("it holds no change that patch can read", _unreadable_hint(self.data), 1, "malformed")
        if not self.data:
            self.warn("the patch is empty", "restore it, or drop it from the series", 0)
        header = b"".join(self.lines[: self.first_header])
        sections, warnings = tuple(self.sections), tuple(self.warnings)
        return Patch(self.data, header, sections, warnings, error, self.unmodelled, self.blanked_line)

    def read_line(self, at: int) -> int:
        """Take in the line at this index, with the hunks that it starts. Return the index to go on from."""
        line, heading = self.lines[at], self.heading
        text = line.lstrip(b" \tX")
        if text.startswith(b"diff --git "):
            if heading.has_git_details:
                self.close_heading()
            self.open_git_heading(text, at)
        elif text.startswith((b"--- ", b"+++ ", b"*** ", b"Index:")):
            self.read_name(text, at)
        elif text.startswith(b"Prereq:") and text[7:].strip():
            self.unmodelled = self.unmodelled or "prereq"
        elif text.startswith(b"- ") and _ESCAPED_HEADER.match(text):
            raise Irregular
        elif not heading.line:
            if text.startswith(b"@@ -") and not self.dropping and self.sections:
                message = "GNU patch silently drops this hunk and those after it: stray text ends its file's section"
                self.warn(message, "remove the stray line before it, or correct the previous hunk's counts", at)
        elif text.startswith(b"@@ -"):
            return self.read_hunks(at, "unified")
        elif text.startswith(b"********") and self.follows(at, b"*** "):
            return self.read_hunks(at, "context")
        elif NORMAL.match(line) and self.follows(at, (b"< ", b"> ")):
            return self.read_hunks(at, "normal")
        elif _ED_COMMAND.match(text):
            heading.ed_script = True
        elif _LIKE_NORMAL.match(text):
            heading.normal_command = True
        elif text == b".\n" and (heading.ed_script or heading.normal_command):
            self.unmodelled = "ed"
        elif heading.normal_command and text.startswith((b"< ", b"> ")):
            raise Irregular
        elif heading.is_git and text.startswith(b"GIT binary patch"):
            self.add(heading.section((), binary=True))
        elif heading.is_git and text.startswith(b"Binary files "):
            message = "the patch names a binary file but does not hold its content, so GNU patch drops the change"
            self.warn(message, "copy the file with a (name, path) entry", at)
        elif heading.is_git:
            heading.read_git_detail(text)
        return at + 1

    def follows(self, at: int, prefix: bytes | tuple[bytes, ...]) -> bool:
        return at + 1 < len(self.lines) and self.lines[at + 1].lstrip(b" \tX").startswith(prefix)

    def begin(self, at: int) -> None:
        self.heading.line = self.heading.line or at + 1
        self.dropping = False

    def open_git_heading(self, text: bytes, at: int) -> None:
        self.note_dead_section()
        heading, names = self.heading, git_names(text[11:])
        heading.stars_or_plus.names, heading.dashes.names = ([names[0]], [names[1]]) if names else ([], [])
        heading.is_git, heading.line = True, 0
        self.begin(at)

    def read_name(self, text: bytes, at: int) -> None:
        heading = self.heading
        if text.startswith(b"Index:"):
            heading.index.names.append(header_name(text[6:], dated=False))
        else:
            if text.startswith(b"+++ "):
                self.note_dead_section()
                heading.plus_line = at + 1
            (heading.dashes if text.startswith(b"--- ") else heading.stars_or_plus).names.append(header_name(text[4:]))
        if not text.startswith(b"*** "):
            heading.crlf = text.endswith(b"\r\n")
        self.begin(at)

    def read_hunks(self, at: int, form: Literal["unified", "context", "normal"]) -> int:
        heading, line = self.heading, self.lines[at]
        crlf = heading.crlf if form == "unified" else line.endswith(b"\r\n")
        reader = HunkReader(self.lines, at, indentation(line)[0], crlf and not self.binary)
        self.mark_start(at)
        hunks = tuple({"unified": reader.unified, "context": reader.context, "normal": reader.normal}[form]())
        if not hunks:
            return at + 1
        section = heading.section(hunks, unified=form == "unified")
        if form != "normal":
            section.old.starts_at_zero = hunks[0].source_start == 0
            section.new.starts_at_zero = hunks[0].target_start == 0
        self.add(section)
        self.note_tail(reader)
        if reader.padded and self.unseen.strip():
            self.blanked_line = reader.at + 1
        return reader.at

    def mark_start(self, at: int) -> None:
        """The description ends at the first header lines that lead to a change."""
        if self.first_header is None:
            if self.heading.is_git:
                at = self.heading.line - 1
            while at and self.lines[at - 1].lstrip().startswith(
                (b"--- ", b"+++ ", b"*** ", b"diff ", b"Index:", b"===")
            ):
                at -= 1
            self.first_header = at

    def add(self, section: Section) -> None:
        self.mark_start(section.line - 1)
        self.sections.append(section)
        self.heading = _Heading()

    def close_heading(self) -> None:
        """End headers that no hunk has followed."""
        self.note_dead_section()
        if self.heading.has_git_details:
            self.add(self.heading.section(()))
        elif self.heading.ed_script:
            self.unmodelled = "ed"

    def note_dead_section(self) -> None:
        at, self.heading.plus_line = self.heading.plus_line - 1, 0
        if at > 0 and self.lines[at - 1].lstrip().startswith(b"--- "):
            self.mark_start(at)
            name = header_name(self.lines[at].lstrip(b" \tX")[4:]).path
            message = f"the section for {name} has no `@@ -line,count +line,count @@` line, so GNU patch ignores it"
            self.warnings.append(
                PatchWarning(message, "restore the @@ line, or remove the section", at + 1, "dead-section")
            )

    def note_tail(self, reader: HunkReader) -> None:
        """Warn if changes follow a section's last hunk directly, as they do when its counts are too small."""
        end = reader.at
        while (line := reader.take()) and line[0] in b" \t+-\n" and line not in _SIGNATURE:
            if line.startswith((b"--- ", b"+++ ")):
                break
            if line[0] in b"+-" and line.strip(b"-\r\n"):
                message = "GNU patch silently drops the changes from here on: the hunk's @@ line counts too few lines"
                self.warn(message, "correct the counts (`recountdiff` does that), or remove these lines", reader.at - 1)
                break
        reader.at = end

    def warn(self, message: str, hint: str, at: int) -> None:
        self.warnings.append(PatchWarning(message, hint, at + 1, "dropped"))
        self.dropping = True
