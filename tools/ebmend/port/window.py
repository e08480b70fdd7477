"""The lines around a change, in the old file and in the new one."""

from functools import cached_property, lru_cache

from ebmend.port.changes import Change, matching
from ebmend.port.document import Document
from ebmend.port.tokens import code, is_telling

Span = tuple[int, int]


@lru_cache(8)
def _aligned(old: Document, old_span: Span, new: Document, new_span: Span) -> dict[int, int]:
    found = matching(old.keys[slice(*old_span)], new.keys[slice(*new_span)])
    return {old_span[0] + before: new_span[0] + after for before, after in found.items()}


class Window:
    """It reaches to the nearest telling line on either side that both files have, or to the ends of the spans."""

    def __init__(self, change: Change, old_span: Span, new: Document, new_span: Span) -> None:
        self.change, self.old, self.new = change, change.file, new
        self.old_span, self.new_span = old_span, new_span
        self.places = _aligned(self.old, old_span, new, new_span)
        above = self._anchor(range(change.start - 1, old_span[0] - 1, -1))
        below = self._anchor(range(change.end, old_span[1]))
        self.start, self.new_start = (old_span[0], new_span[0]) if above is None else (above, self.places[above])
        self.end, self.new_end = (old_span[1], new_span[1]) if below is None else (below + 1, self.places[below] + 1)

    def _anchor(self, indexes: range) -> int | None:
        return next((index for index in indexes if index in self.places and is_telling(self.old.lines[index])), None)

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

    @cached_property
    def upstream(self) -> list[str]:
        return self.new.lines[self.new_start : self.new_end]

    @property
    def is_reformatted(self) -> bool:
        return self.old.python and self.base != self.upstream and code(self.base, True) == code(self.upstream, True)

    @property
    def whereabouts(self) -> Change:
        return Change(self.new, self.new_start, self.new_end, [])
