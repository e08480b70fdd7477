"""Whether the new sources have a change already."""

import re

from merge3 import Merge3

from ebmend.port.changes import Fate
from ebmend.port.tokens import code, is_telling, keys, line_key, occurrences
from ebmend.port.window import Window

MOST_TOKENS = 4000  # matching takes time by the square of their number
_NEIGHBOURS = 3
_REAL = re.compile(r"\d+\.\d+|(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


def merged_tokens(base: list[str], patched: list[str], upstream: list[str]) -> list[str] | None:
    """A three-way merge. None if the two sides touch."""
    if max(len(base), len(patched), len(upstream)) > MOST_TOKENS:
        return None
    result: list[str] = []
    for kind, *parts in Merge3(base, patched, upstream).merge_groups():
        if kind == "conflict":
            return None
        result += parts[0]
    return result


def went_upstream(window: Window) -> Fate | None:
    change, python = window.change, window.old.python
    if window.upstream == window.patched:
        return Fate("upstream", "the new sources have exactly this change", window.whereabouts)
    split = code if code(change.added, python) != code(change.removed, python) else keys
    removed, added = split(change.removed, python), split(change.added, python)
    if removed == added:  # only white space changes, of which tokens know nothing
        at = window.places.get(change.start)
        is_in = change.added and at is not None and window.new.lines[at : at + len(change.added)] == change.added
        return Fate("upstream", "the new sources have this spacing", window.whereabouts) if is_in else None
    before, after = split(window.before, python), split(window.after, python)
    base, patched, upstream = (split(lines, python) for lines in (window.base, window.patched, window.upstream))
    if upstream == base:
        return _added_elsewhere(window)

    def gained(part: list[str]) -> int:
        return len(occurrences(part, upstream)) - len(occurrences(part, base))

    def fate(detail: str, guess: bool = False) -> Fate:
        return Fate("upstream", detail, window.whereabouts, guess)

    old_is_gone = not removed or bool(occurrences(removed, added)) or gained(removed) < 0
    if upstream == patched or (old_is_gone and gained(before[-_NEIGHBOURS:] + added + after[:_NEIGHBOURS]) > 0):
        return fate("the new sources have this change")
    if added and old_is_gone and gained(added) > 0 and any(map(is_telling, change.added)):
        whole_lines = occurrences([line_key(line) for line in change.added], list(map(line_key, window.upstream)))
        in_place = gained(before[-_NEIGHBOURS:] + added) > 0 or gained(added + after[:_NEIGHBOURS]) > 0
        if whole_lines or in_place:
            return fate("the new sources have this change, among others", guess=not (whole_lines and in_place))
    if merged_tokens(base, patched, upstream) == upstream:
        return fate("upstream made this change and others on the same lines")
    return _added_elsewhere(window)


def overtaken(window: Window) -> Fate | None:
    """The patch only raises limits, such as tolerances, and upstream has raised each at least as far."""
    python = window.old.python
    removed, added = code(window.change.removed, python), code(window.change.added, python)
    if len(removed) != len(added) or removed == added:
        return None
    base, upstream = code(window.base, python), code(window.upstream, python)
    for index, (old, new) in enumerate(zip(removed, added, strict=True)):
        if old == new:
            continue
        if not (_REAL.fullmatch(old) and _REAL.fullmatch(new)) or float(new) < float(old):
            return None
        sides = removed[max(index - 2, 0) : index], removed[index + 1 : index + 4]
        heirs = [
            float(key)
            for at, key in enumerate(upstream)
            if _REAL.fullmatch(key)
            and upstream.count(key) > base.count(key)
            and (upstream[max(at - 2, 0) : at] == sides[0] or upstream[at + 1 : at + 4] == sides[1])
        ]
        if upstream.count(old) >= base.count(old) or not heirs or min(heirs) < float(new):
            return None
    return Fate("obsolete", "upstream seems to have raised the same limit as far", window.whereabouts, guess=True)


def _added_elsewhere(window: Window) -> Fate | None:
    """An import that upstream added at another place."""
    change = window.change
    wanted = [line.rstrip() for line in change.added if line.strip()]
    if change.removed or not wanted or not all(line.startswith(("import ", "from ", "#include")) for line in wanted):
        return None
    old, new = ({line.rstrip() for line in file.lines} for file in (window.old, window.new))
    if all(line in new and line not in old for line in wanted):
        return Fate("upstream", "the new sources have this import", window.whereabouts)
    return None
