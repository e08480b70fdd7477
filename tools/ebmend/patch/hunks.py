"""Read the hunks of unified, context and normal diffs as GNU patch does, each into one strict form."""

import re
from collections.abc import Iterator

from ebmend.patch.model import NO_NEWLINE, Hunk
from ebmend.patch.warning import PatchWarning

_UNIFIED = re.compile(rb"@@ -(\d{1,15})(?:,(\d{1,15}))? ?\+(\d{1,15})(?:,(\d{1,15}))? ?@")
_CONTEXT_RANGE = re.compile(rb"(?:\*\*\*|---) (\d{1,15})(?:,(\d{1,15}))? (?:\*\*\*\*|----)\r?\n")
NORMAL = re.compile(rb"(\d{1,15})(?:,(\d{1,15}))?([acd])(\d{1,15})(?:,(\d{1,15}))?[ \t]*\r?\n")
_MOST_PADDING = 3
_RECOUNT = "correct the counts in its @@ line (`recountdiff` does that), or make the patch again"

_Half = list[tuple[bytes, list[bytes]]]
"""One side of a context hunk: each line with its tag, and with the note that it has no newline."""


class Malformed(Exception):
    """A hunk on which GNU patch gives up."""

    def __init__(self, message: str, line: int, hint: str = _RECOUNT) -> None:
        super().__init__(message)
        self.notice = PatchWarning(message, hint, line, "malformed")


class Irregular(Exception):
    """A rare form of patch, on which only GNU patch itself can say what it makes of it."""


def split_lines(data: bytes) -> list[bytes]:
    """Lines with their ends. Only a line feed ends one."""
    if b"\r" not in data:
        return data.splitlines(keepends=True)
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])


def indentation(line: bytes, most: int | None = None) -> tuple[int, int]:
    """The width of a line's indentation, and how many bytes make it up. An X counts, as in shell archives."""
    width = length = 0
    while (most is None or width < most) and line[length : length + 1] in (b" ", b"\t", b"X"):
        width = width + 8 - width % 8 if line[length] == 9 else width + 1
        length += 1
    return width, length


class HunkReader:
    """Reads one section's hunks from `lines[at:]`, and leaves `at` just after them."""

    def __init__(self, lines: list[bytes], at: int, indent: int, strip_cr: bool) -> None:
        self.lines = lines
        self.at = at
        self.indent = indent
        self.strip_cr = strip_cr
        self.padded = False

    def take(self) -> bytes:
        """The next line, or nothing at the end. Lines that start with # are comments, even inside a hunk."""
        while self.at < len(self.lines):
            line = self.lines[self.at]
            self.at += 1
            if self.indent:
                line = line[indentation(line, self.indent)[1] :]
            if not line.startswith(b"#"):
                return line[:-2] + b"\n" if self.strip_cr and line.endswith(b"\r\n") else line
        return b""

    def take_if(self, prefix: bytes | tuple[bytes, ...]) -> bytes:
        """Take the next line if it starts with the prefix. Otherwise leave it, and return no bytes."""
        before, line = self.at, self.take()
        if line.startswith(prefix):
            return line
        self.at = before
        return b""

    def marker(self) -> list[bytes]:
        """The note that the line just read has no newline, if it follows."""
        if self.at < len(self.lines) and self.lines[self.at].startswith(b"\\"):
            self.at += 1
            return [NO_NEWLINE]
        return []

    def unified(self) -> Iterator[Hunk]:
        """Read the hunks of a unified diff."""
        while header := self.take_if(b"@@ -"):
            start = self.at
            if not (ranges := _UNIFIED.match(header)):
                raise Malformed("the @@ line cannot be read", start, "write it as `@@ -line,count +line,count @@`")
            old_start, old_count, new_start, new_count = (int(number or 1) for number in ranges.groups())
            body = self.unified_body(old_count, new_count, start)
            if all(line[0] in b" \\" for line in body):
                raise Malformed("a hunk changes nothing", start, "remove the hunk")
            yield Hunk((old_start, old_count, new_start, new_count), body, start)

    def unified_body(self, old: int, new: int, start: int) -> list[bytes]:
        """Read the lines of one unified hunk, which has this many old and new ones."""
        body: list[bytes] = []
        if not (self.indent or self.strip_cr):
            old, new = self.take_plain_lines(old, new, body)
        while old or new:
            line = self.take()
            if not line:
                if not old == new <= _MOST_PADDING:
                    hint = f"if its last line lacks a newline, add one; else {_RECOUNT}"
                    raise Malformed("the patch ends in the middle of a hunk", start, hint)
                self.padded = True
                line = b" \n"  # GNU patch reads a missing final context line as blank.
            elif line[0] in b"\t\n":
                line = b" " + line  # editors and mailers strip the leading space
            elif line[0] in b"=":
                line = b" " + line[1:]
            reads, writes = line[0] in b" -", line[0] in b" +"
            old, new = old - reads, new - writes
            if not (reads or writes) or old < 0 or new < 0:
                raise Malformed(f"the hunk at line {start} does not have the lines that its @@ line counts", self.at)
            if reads and writes and old and not new and self.marker():
                body += [b"-" + line[1:], b"+" + line[1:], NO_NEWLINE]
                continue
            body.append(line)
            if (reads and not old) or (writes and not new):
                body += self.marker()
                if body[-2:] == [b"+\n", NO_NEWLINE]:
                    raise Malformed("a hunk adds an empty line without a newline", self.at, "remove both lines")
        return body

    def take_plain_lines(self, old: int, new: int, body: list[bytes]) -> tuple[int, int]:
        """Add the lines that need no care, as most do, short of either side's last. Return the counts that are left."""
        for line in map(self.lines.__getitem__, range(self.at, len(self.lines))):
            sign = line[:1]
            if sign == b"+" and new > 1:
                new -= 1
            elif sign == b"-" and old > 1:
                old -= 1
            elif sign == b" " and old > 1 and new > 1:
                old, new = old - 1, new - 1
            else:
                break
            body.append(line)
        self.at += len(body)
        return old, new

    def context(self) -> Iterator[Hunk]:
        """Read the hunks of a context diff."""
        while self.take_if(b"********"):
            start = self.at
            old_start, old_count, old = self.context_half(b"*** ", (b"  ", b"- ", b"! "))
            new_start, new_count, new = self.context_half(b"--- ", (b"  ", b"+ ", b"! "))
            # A half with no changes is left out, and has the other's context.
            if not (old and new) and any(tag == b"!" for tag, _ in old or new):
                raise Irregular
            old = old or [entry for entry in new if entry[0] == b" "]
            new = new or [entry for entry in old if entry[0] == b" "]
            if (len(old), len(new)) != (old_count, new_count) or self.take_if((b" ", b"\t", b"\n", b"+", b"!")):
                raise Irregular
            yield Hunk((old_start, len(old), new_start, len(new)), _interleave(old, new), start)

    def context_half(self, prefix: bytes, tags: tuple[bytes, ...]) -> tuple[int, int, _Half]:
        """Read one half of a context hunk. Return its first line number, its stated length and its lines."""
        if not (ranges := _CONTEXT_RANGE.match(self.take_if(prefix))):
            raise Irregular
        first = int(ranges[1])
        count = int(ranges[2]) - first + 1 if ranges[2] else min(first, 1)
        entries: _Half = []
        while len(entries) < count and (line := self.take_if(tags)):
            entries.append((line[:1], [line[2:], *self.marker()]))
        if (entries and len(entries) < count) or any(len(text) > 1 for _, text in entries[:-1]):
            raise Irregular
        return first, count, entries

    def normal(self) -> Iterator[Hunk]:
        """Read the hunks of a normal diff."""
        while command := self.take_if(tuple(b"%d" % digit for digit in range(10))):
            start = self.at
            if not (parts := NORMAL.match(command)):
                raise Irregular
            old_start, new_start = int(parts[1]), int(parts[4])
            old_count = 0 if parts[3] == b"a" else int(parts[2] or old_start) - old_start + 1
            new_count = 0 if parts[3] == b"d" else int(parts[5] or new_start) - new_start + 1
            body = self.normal_half(old_count, b"< ", b"-")
            if min(old_count, new_count) < 0 or old_count == new_count == 0:
                raise Irregular
            if parts[3] == b"c" and not (old_count and new_count and self.take_if(b"---")):
                raise Irregular
            body += self.normal_half(new_count, b"> ", b"+")
            yield Hunk((old_start, old_count, new_start, new_count), body, start)

    def normal_half(self, count: int, prefix: bytes, tag: bytes) -> list[bytes]:
        """Read the old or the new lines of a normal hunk, and give each this tag."""
        body = []
        for _ in range(count):
            if not (line := self.take_if((prefix, prefix[:1] + b"\t"))):
                raise Irregular
            body.append(tag + line[2:])
        return body + self.marker() if body else body


def _interleave(old: _Half, new: _Half) -> list[bytes]:
    """The unified form of a context hunk's two halves."""
    kept = [[text for tag, text in half if tag == b" "] for half in (old, new)]
    if kept[0] != kept[1] or len(old) == len(new) == len(kept[0]):
        raise Irregular
    body: list[bytes] = []
    rest = iter(new)

    def add(tag: bytes, text: list[bytes]) -> None:
        body.extend([tag + text[0], *text[1:]])

    for tag, text in [*old, (b"", [])]:
        if tag in (b"-", b"!"):
            add(b"-", text)
            continue
        for new_tag, new_text in rest:
            add(b" " if new_tag == b" " else b"+", new_text)
            if new_tag == b" ":
                break
    return body
