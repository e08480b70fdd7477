"""Where hunks go in one file, and the file that results."""

from typing import NamedTuple

from ebmend.patch.effort import WorkBudget
from ebmend.patch.model import Hunk
from ebmend.patch.text import FileLines

DEFAULT_FUZZ = 2


class Placement(NamedTuple):
    """Where a hunk fits, and how far the file has drifted from it."""

    line: int
    offset: int
    fuzz: int


class HunkPlacer:
    """Applies one section's hunks to a file, from its top down."""

    def __init__(self, data: bytes, effort: WorkBudget | None = None) -> None:
        self.text = FileLines(data, effort or WorkBudget())
        self._output: list[bytes] = []
        self._used = 0  # how many of the file's lines are behind the last change
        self._drift = 0  # the last hunk's offset, which the next is expected to share

    def fuzz_steps(self, hunk: Hunk, most: int) -> range:
        """The amounts of fuzz to try for a hunk, from none upwards."""
        return range(min(most, max(hunk.context)) + 1)

    def locate(self, hunk: Hunk, fuzz: int) -> Placement | None:
        """Where the hunk fits when `fuzz` lines at each end of its context need not match."""
        old, (before, after) = hunk.old, hunk.context
        guess = hunk.old_start + self._drift - 1
        # Context that is shorter at one end is what diff writes at the start or end of a file, so it ties the hunk
        # there. Fuzz first evens that out, and only then ignores lines at that end.
        skip_before, skip_after = (fuzz + size - max(before, after) for size in (before, after))
        core = old[max(skip_before, 0) : len(old) - max(skip_after, 0)]
        index: int | None
        if not old:
            index = guess if guess >= 0 else None
        elif skip_before < 0 and hunk.old_start <= 1:
            index = 0 if self._used <= before and self.text.has(core, 0) else None
        elif skip_after < 0:
            index = self.text.length - len(old)
            index = index if index >= self._used and self.text.has(core, index + max(skip_before, 0)) else None
        else:
            index = self._search(core, guess, max(skip_before, 0))
        return None if index is None else Placement(index + 1, index + 1 - hunk.old_start, fuzz)

    def _search(self, core: list[bytes], guess: int, skipped: int) -> int | None:
        guess, lowest = guess + skipped, self._used + skipped
        if guess < lowest and guess <= self.text.length - len(core):
            # A hunk that is out of order is sought downwards, from as far above its line as the last change is below.
            start = 2 * guess - lowest
            if not core:
                return start - skipped
            found = next((index for index in (start, lowest) if index >= skipped and self.text.has(core, index)), None)
            if found is None:
                found = self.text.closest(core, 0, max(start, skipped))
        else:
            found = self.text.closest(core, guess, lowest)
        return None if found is None else found - skipped

    def apply(self, hunk: Hunk, placement: Placement) -> bool:
        """Make the hunk's changes. False if they lie before those of an earlier hunk."""
        self._drift = placement.offset
        index = placement.line - 1
        if index + hunk.context[0] < self._used:
            return False
        end = index + len(hunk.old)
        for tag, text in hunk.lines:
            if tag != " ":
                if self._used < index:
                    self._append(self.text.between(self._used, index))
                self._used = max(self._used, index + (tag == "-"))
            if tag != "+":
                index += 1
            elif index == end:
                self._append(text)
            else:
                self._output.append(text)  # GNU patch mends a missing newline only at a hunk's end
        return True

    def _append(self, lines: bytes) -> None:
        """Add lines, first ending a line that was the last and had no newline."""
        if lines and self._output and not self._output[-1].endswith(b"\n"):
            self._output.append(b"\n")
        if lines:
            self._output.append(lines)

    def result(self) -> bytes:
        """The patched file. Call it once, after the last hunk."""
        self._append(self.text.between(self._used, self.text.length))
        self._used = self.text.length
        return b"".join(self._output)
