"""A patch's changes to one file, and what becomes of each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from patiencediff import PatienceSequenceMatcher

from ebmend.port.document import C_LIKE, FileVersion
from ebmend.port.model import PortVerdict
from ebmend.port.scopes import Scope
from ebmend.port.tokens import indent_of, keys, likeness, matcher

_IMPORT = re.compile(r"(?:from [\w.]+ )?import ([\w., ]+)")
_ALIKE = 60
_LONG = 300  # lines


class LineChange(NamedTuple):
    """`added` takes the place of the lines from `start` up to `end`."""

    file: FileVersion
    start: int
    end: int
    added: list[str]

    @property
    def removed(self) -> list[str]:
        return self.file.lines[self.start : self.end]

    @property
    def decorates(self) -> bool:
        """Whether it only puts decorators on what follows."""
        first = next((line.strip() for line in self.added if line.strip() and line.strip()[0] != "#"), "")
        is_whole = any(line.lstrip().startswith(("def ", "async def ", "class ")) for line in self.added)
        return self.file.python and self.start == self.end and first.startswith("@") and not is_whole

    @property
    def imported(self) -> set[str]:
        """The names that it imports, if it does nothing but add imports at the top level of a Python file."""
        lines = [line.partition("#")[0].rstrip() for line in self.added]
        found = [_IMPORT.fullmatch(line) for line in lines if line]
        if not (self.file.python and self.start == self.end and all(found)):
            return set()
        items = (item.split() for line in found if line for item in line[1].split(","))
        return {words[-1].partition(".")[0] for words in items if words}

    @property
    def is_spacing(self) -> bool:
        """Whether it changes only white space, and none that could mean something."""
        is_indented_alike = [indent_of(line) for line in self.removed if line.strip()] == [
            indent_of(line) for line in self.added if line.strip()
        ]
        is_same = keys(self.removed, False) == keys(self.added, False)
        return is_same and (is_indented_alike or self.file.path.endswith(C_LIKE))

    def by_line(self) -> list["LineChange"]:
        """One change for each line, if it edits several lines one by one. Else none."""
        pairs = list(zip(self.removed, self.added, strict=False))
        is_paired = 1 < len(self.added) == self.end - self.start
        if not is_paired or any(likeness(old, new) < _ALIKE for old, new in pairs):
            return []
        return [
            LineChange(self.file, at, at + 1, [new]) for at, (old, new) in enumerate(pairs, self.start) if old != new
        ]

    @property
    def scope(self) -> Scope | None:
        if self.start < self.end or self.decorates:
            return self.file.scope_of(self.start, max(self.end, self.start + 1))
        # Lines that are added at the end of a block are in it if they are indented further than its head.
        depth = next((len(line) - len(line.lstrip()) for line in self.added if line.strip()), 0)
        for scope in self.file.around(self.start - 1):
            head = self.file.lines[scope.head]
            if depth > len(head) - len(head.lstrip()):
                return scope
        return None


@dataclass(frozen=True, slots=True)
class ChangeOutcome:
    """What becomes of one change in the new sources. With `guess`, a person should look."""

    verdict: PortVerdict
    detail: str
    change: LineChange | None = None
    """In the new sources: the change to make, or where the old one would belong."""
    guess: bool = False

    @property
    def carried(self) -> bool:
        return self.verdict in ("refreshed", "merged")


def _steps(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """Patience keeps to unique lines, which is the safer guess. A long stretch without any is aligned otherwise."""
    for tag, start, end, first, last in PatienceSequenceMatcher(None, list(old), list(new)).get_opcodes():
        if tag == "replace" and min(end - start, last - first) > _LONG:
            inner = matcher(None, old[start:end], new[first:last]).get_opcodes()
            yield from ((tag, start + a, start + b, first + c, first + d) for tag, a, b, c, d in inner)
        else:
            yield tag, start, end, first, last


def matching(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each line that stays, where it is now."""
    same = (step for step in _steps(old, new) if step[0] == "equal")
    return {at: first + at - start for _, start, end, first, _ in same for at in range(start, end)}


def changes_between(old: FileVersion, patched: FileVersion) -> list[LineChange]:
    """The changes that make `patched` of `old`, from the top down."""
    steps = _steps(old.lines, patched.lines)
    return [LineChange(old, start, end, patched.lines[a:b]) for tag, start, end, a, b in steps if tag != "equal"]


def applied(file: FileVersion, changes: Sequence[LineChange]) -> bytes | None:
    """Make the changes to a file. Return None if they overlap."""
    lines: list[str] = []
    done = 0
    for change in sorted(changes, key=lambda change: (change.start, change.end)):
        if change.start < done:
            return None
        lines += [*file.lines[done : change.start], *change.added]
        done = change.end
    lines += file.lines[done:]
    ended = [line if line.endswith("\n") else line + "\n" for line in lines[:-1]]
    return "".join(ended + lines[-1:]).encode("latin-1")
