"""Find the place for lines that a patch adds."""

import re

from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.tokens import indent_of, is_distinctive
from ebmend.port.window import Window, fitted, line_above, line_below

_MARK = re.compile(r"(?i)skip|xfail|expectedfailure")


def insertion(window: Window) -> ChangeOutcome | None:
    """Place added lines between the neighbours that they had, or beside the one that is left."""
    change, old, new = window.change, window.old, window.new
    above, below = line_above(window), line_below(window)
    at: int | None
    if above is not None and below is not None and not any(new.keys[above:below]):
        # Among blank lines, keep the distance to the line above.
        blank = next((step for step in range(change.start) if old.keys[change.start - step - 1]), change.start)
        at, guess = min(above + blank, below), False
        at = below if change.start < len(old.keys) and old.keys[change.start] else at
    elif change.decorates:
        scope = change.scope
        head = None if scope is None else window.places.get(scope.head)
        at, guess = below if below is not None else above if above is not None else head, _has_new_mark(window)
    elif moved := _beside_moved_line(window, above):
        return moved
    else:
        # New lines belong to the side from which no blank line parts them.
        leans_down = bool(change.added[-1].strip()) and not (change.added[0].strip() and old.keys[change.start - 1])
        sides = [(below, window.after), (above, window.before[::-1])][:: 1 if leans_down else -1]
        usable = (side for side, near in sides if side is not None and any(map(is_distinctive, near[:3])))
        at, guess = next(usable, None), True
        at = _last_resort(window) if at is None else at
        if at is not None and at == above:
            blank = next((step for step in range(change.start) if old.keys[change.start - step - 1]), 0)
            at += next((step for step in range(blank) if new.keys[at + step : at + step + 1] != [""]), blank)
    if at is None:
        return None
    follows = change.decorates or above is None or (at == below and not guess and not window.before)
    if follows:
        pair = next((line for line in window.after if line.strip()), ""), "".join(new.lines[at : at + 1])
    else:
        pair = _statement_indents(window, above or 0)
    added = fitted(window, change.added, *(("", "") if _is_top_level(change) else pair))
    if added is None:
        return None
    guess = guess or (old.python and below is not None and not _shifts_alike(window, pair, below))
    detail = "upstream changed the lines next to where it inserts" if guess else "the lines around it are unchanged"
    return ChangeOutcome(
        "refreshed" if added == change.added else "merged", detail, LineChange(new, at, at, added), guess
    )


def _shifts_alike(window: Window, pair: tuple[str, str], below: int) -> bool:
    """If upstream indented only one of the neighbours, it is not clear to which block the lines belong."""
    following = next((line for line in window.after if line.strip()), ""), "".join(window.new.lines[below : below + 1])
    shifts = {len(indent_of(new)) - len(indent_of(old)) for old, new in (pair, following) if old and new}
    return len({(shift > 0) - (shift < 0) for shift in shifts}) <= 1


def _is_top_level(change: LineChange) -> bool:
    first = next((line for line in change.added if line.strip()), "")
    return change.file.python and not change.decorates and first.startswith(("import ", "from ", "def ", "class "))


def _has_new_mark(window: Window) -> bool:
    """A skip belongs anywhere among a test's decorators. But one that upstream added may make it needless."""
    scope = window.change.scope
    if scope is None or not _MARK.search("".join(window.change.added)) or scope.head not in window.places:
        return True
    old = set(window.old.keys[scope.start : scope.end])
    return any(_MARK.search(key) for key in window.new.keys[slice(*window.new_span)] if key not in old)


def _beside_moved_line(window: Window, above: int | None) -> ChangeOutcome | None:
    """Lines that use a name from the line above go where that line went."""
    change, old, new = window.change, window.old, window.new
    index = next((index for index in range(change.start - 1, window.start - 1, -1) if old.keys[index]), None)
    if above is not None or index is None or not old.counts[old.keys[index]] == new.counts[old.keys[index]] == 1:
        return None
    line, at = old.lines[index], new.keys.index(old.keys[index])
    assigned = re.match(r"\s*(\w{4,})\s*(:[^=]*)?=(?!=)", line)
    if not assigned or assigned[1] not in re.findall(r"\w+", "".join(change.added)):
        return None
    if new.lines[at] != line or not window.new_span[0] <= at < window.new_span[1]:
        return None
    at += 1 + (index + 1 < change.start and new.keys[at + 1 : at + 2] == [""])
    return ChangeOutcome(
        "merged", f"it follows {assigned[1]}, which moved", LineChange(new, at, at, change.added), guess=True
    )


def _last_resort(window: Window) -> int | None:
    """With no neighbour left, an import goes among the imports, and what ended the file ends it again."""
    change, new = window.change, window.new
    if change.imported:
        head = new.lines[: new.scopes[0].start if new.scopes else None]
        found = [at for at, line in enumerate(head) if re.match(r"(import|from) (?!__future__)", line)]
        return found[-1] if found else None
    is_last = change.start == len(window.old.lines) and window.new_end == len(new.lines)
    return len(new.lines) if is_last and (_is_top_level(change) or not window.old.python) else None


def _statement_indents(window: Window, above: int) -> tuple[str, str]:
    """The nearest line above that both files have, as each of them indents it."""
    for index in range(window.change.start - 1, window.start - 1, -1):
        if index in window.places and window.places[index] < above and is_distinctive(window.old.lines[index]):
            return window.old.lines[index], window.new.lines[window.places[index]]
    return "", ""
