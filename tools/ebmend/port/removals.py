"""A line that a patch removes may be gone from its place only because upstream moved it."""

import re
from collections import Counter
from dataclasses import replace

from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.document import FileVersion
from ebmend.port.tokens import is_telling, likeness, line_key, occurrences
from ebmend.port.window import Window

_NEARBY = 40  # lines
_ALIKE = 85


def unless_moved(window: Window, fate: ChangeOutcome, patched: FileVersion) -> ChangeOutcome:
    """`fate` says that the change went upstream. `patched` is the old file with all of the patch."""
    change, new = window.change, window.new
    if (left := _left_over(window, patched)) is None:
        return fate
    first, last = window.new_span
    found = occurrences(change.removed, new.lines[first:last])
    if not change.added and len(found) == len(occurrences(change.removed, window.old.lines)) == 1:
        moved = LineChange(new, first + found[0], first + found[0] + len(change.removed), [])
        return ChangeOutcome("merged", "upstream moved what it removes", moved, guess=True)
    detail = f"{fate.detail}, but a line that it removes may live on at {new.path}:{new.keys.index(left) + 1}"
    return replace(fate, detail=detail, guess=True)


def _left_over(window: Window, patched: FileVersion) -> str | None:
    change, old, new = window.change, window.old, window.new
    removed = [key for key in map(line_key, change.removed) if is_telling(key) or old.counts[key] == 1]
    removed = [key for key in removed if patched.counts[key] < old.counts[key]]
    if not removed:
        return None
    if window.old_span == (0, len(old.lines)):
        before, after = old.counts, new.counts
    else:
        before, after = Counter(old.keys[slice(*window.old_span)]), Counter(new.keys[slice(*window.new_span)])
    if same := next((key for key in removed if after[key] >= before[key] and re.search(r"\w", key)), None):
        return same
    if any(line.strip() for line in change.added):
        return None
    near = new.keys[max(window.new_start - _NEARBY, 0) : window.new_end + _NEARBY]
    fresh = [key for key in near if not old.counts[key] and not patched.counts[key]]
    return next((key for one in removed[:_NEARBY] for key in fresh if likeness(one, key) >= _ALIKE), None)
