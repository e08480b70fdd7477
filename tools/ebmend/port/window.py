"""The lines around a change, in the old file and in the new one."""

import itertools
from collections.abc import Sequence
from functools import cached_property, lru_cache

from ebmend.port.changes import LineChange, matching
from ebmend.port.document import FileVersion
from ebmend.port.tokens import code, indent_of, is_distinctive, keys, occurrences, tokenize

LineRange = tuple[int, int]

_REACH = 100  # lines


@lru_cache(8)
def _aligned(old: FileVersion, old_span: LineRange, new: FileVersion, new_span: LineRange) -> dict[int, int]:
    found = matching(old.keys[slice(*old_span)], new.keys[slice(*new_span)])
    return {old_span[0] + before: new_span[0] + after for before, after in found.items()}


class Window:
    """It reaches to the nearest distinctive line on either side that both files have, or to the ends of the spans."""

    def __init__(self, change: LineChange, old_span: LineRange, new: FileVersion, new_span: LineRange) -> None:
        self.change, self.old, self.new = change, change.file, new
        self.old_span, self.new_span = old_span, new_span
        self.places = _aligned(self.old, old_span, new, new_span)
        above = self._anchor(range(change.start - 1, old_span[0] - 1, -1))
        below = self._anchor(range(change.end, old_span[1]))
        self.start, self.new_start = (old_span[0], new_span[0]) if above is None else (above, self.places[above])
        self.end, self.new_end = (old_span[1], new_span[1]) if below is None else (below + 1, self.places[below] + 1)

    def _anchor(self, indexes: range) -> int | None:
        """In a stretch with no distinctive line, such as a table of numbers, any line will do."""
        near = (index for index in indexes[:_REACH] if index in self.places and is_distinctive(self.old.lines[index]))
        far = (index for index in indexes[_REACH:] if index in self.places)
        return next(itertools.chain(near, far), None)

    @property
    def excess(self) -> int:
        """How many lines it has beyond the change's own."""
        own = self.change.end - self.change.start + len(self.change.added)
        return max(self.end - self.start, self.new_end - self.new_start) - own

    @cached_property
    def before(self) -> list[str]:
        return self.old.lines[self.start : self.change.start]

    @cached_property
    def after(self) -> list[str]:
        return self.old.lines[self.change.end : self.end]

    @property
    def base(self) -> list[str]:
        return [*self.before, *self.change.removed, *self.after]

    @property
    def patched(self) -> list[str]:
        return [*self.before, *self.change.added, *self.after]

    def within(self, patched: FileVersion) -> list[str] | None:
        """The lines with all changes of the patch, and not only this one. None if it changes either end."""
        if not (self.before and self.after):
            return None
        places = _aligned(self.old, (0, len(self.old.lines)), patched, (0, len(patched.lines)))
        first, last = places.get(self.start), places.get(self.end - 1)
        return None if first is None or last is None else patched.lines[first : last + 1]

    @cached_property
    def upstream(self) -> list[str]:
        return self.new.lines[self.new_start : self.new_end]

    @property
    def is_reformatted(self) -> bool:
        return self.old.python and self.base != self.upstream and code(self.base, True) == code(self.upstream, True)

    @property
    def whereabouts(self) -> LineChange:
        return LineChange(self.new, self.new_start, self.new_end, [])


def fitted(window: Window, lines: Sequence[str], old: str, new: str) -> list[str] | None:
    """The lines with the indentation and line ends that `new` has in place of those of `old`."""
    before, after = (indent_of(old), indent_of(new)) if old.strip() and new.strip() else ("", "")
    result = []
    for line in lines:
        if line.strip() and before != after:
            if not line.startswith(before) or '"""' in line or "'''" in line:
                return None
            line = after + line[len(before) :]
        if line.endswith("\n") and window.old.has_crlf != window.new.has_crlf:
            line = line.rstrip("\r\n") + ("\r\n" if window.new.has_crlf else "\n")
        result.append(line)
    return result


def line_above(window: Window) -> int | None:
    """The index that follows the new form of the last line with text before the change."""
    change, old = window.change, window.old
    index = next((index for index in range(change.start - 1, window.start - 1, -1) if old.keys[index]), None)
    if index is None:
        return window.new_start
    if index in window.places:
        return window.places[index] + 1
    found = find_lines(window, index, index + 1)
    return found and found[1]


def line_below(window: Window) -> int | None:
    """The index of the new form of the first line with text after the change."""
    change, old = window.change, window.old
    index = next((index for index in range(change.end, window.end) if old.keys[index]), None)
    if index is None:
        return window.new_end
    if index in window.places:
        return window.places[index]
    found = find_lines(window, index, index + 1)
    return found and found[0]


def find_lines(window: Window, start: int, end: int) -> tuple[int, int] | None:
    """The whole lines of the new window that have the tokens of these old ones, if that is clear."""
    python, text = window.old.python, "".join(window.upstream)
    tokens, wanted = tokenize(text, python), keys(window.old.lines[start:end], python)
    found = occurrences(wanted, [token.key for token in tokens])
    if len(found) != 1 or len(occurrences(wanted, keys(window.base, python))) != 1:
        return None
    first, last = tokens[found[0]].start, tokens[found[0] + len(wanted) - 1].end
    if text[:first].rpartition("\n")[2].strip() or text[last:].partition("\n")[0].strip():
        return None
    return window.new_start + text.count("\n", 0, first), window.new_start + text.count("\n", 0, last) + 1
