"""Make one change in the new file: by lines where they are still there, else by tokens."""

import re
from collections.abc import Sequence

from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.document import FileVersion
from ebmend.port.inline import within_lines
from ebmend.port.insertion import insertion
from ebmend.port.repeats import repeated_insertion
from ebmend.port.tokens import code, indent_of, is_distinctive, likeness, line_key, occurrences
from ebmend.port.upstream import edits_went_upstream, limit_raised_upstream, went_upstream
from ebmend.port.window import Window, find_lines, fitted, line_above, line_below

_NEIGHBOURS = 3
_EDITED, _CLEARLY = 60, 10  # the likeness of a line to what it became, and its lead over the next best


def merge(window: Window, patched: FileVersion | None) -> ChangeOutcome | None:
    """Make the change in the new file. Return None if no way is found that can be verified.

    `patched` is the old file with all of the patch.
    """
    if outcome := went_upstream(window):
        return outcome
    if patched and window.upstream != window.base and window.upstream == window.within(patched):
        return ChangeOutcome("upstream", "the new sources have this change and those beside it", window.whereabouts)
    if patched and (outcome := repeated_insertion(window, patched)):
        return outcome
    if window.change.removed:
        outcome = (
            _same_lines(window) or within_lines(window) or _rewrapped_lines(window) or limit_raised_upstream(window)
        )
        outcome = outcome or _commented_out(window) or _in_edited_lines(window)
    else:
        outcome = insertion(window)
    if outcome and outcome.verdict == "refreshed" and not outcome.guess and window.is_reformatted:
        return ChangeOutcome("merged", "upstream reformatted the lines around it", outcome.change)
    return outcome


def _neighbours_stay(window: Window, start: int, end: int) -> tuple[bool, bool]:
    """Whether the tokens just above the new lines, and those just below, are as they were."""
    python, lines = window.old.python, window.new.lines
    above, below = code(lines[window.new_start : start], python), code(lines[end : window.new_end], python)
    before, after = code(window.before, python), code(window.after, python)
    change, old = window.change, window.old

    def size(near: Sequence[str]) -> int:
        return max(_NEIGHBOURS, len(code([next((line for line in near if line.strip()), "")], python)))

    up, down = size(old.lines[window.start : change.start][::-1]), size(window.after)
    return above[-up:] == before[-up:], below[:down] == after[:down]


def _same_lines(window: Window) -> ChangeOutcome | None:
    change, new = window.change, window.new
    wanted = change.file.keys[change.start : change.end]
    start = window.places.get(change.start)
    if start is None or new.keys[start : start + len(wanted)] != wanted:
        found = occurrences(wanted, new.keys[window.new_start : window.new_end])
        if len(found) != 1 or len(occurrences(wanted, change.file.keys[window.start : window.end])) != 1:
            return None
        start = window.new_start + found[0]
    end = start + len(wanted)
    if new.lines[start:end] != change.removed:
        return None
    above, below = _neighbours_stay(window, start, end)
    is_distinctive_enough = any(map(is_distinctive, change.removed))
    if not (above or below or is_distinctive_enough):
        return None
    guess = not (above and below) and not ((above or below) and is_distinctive_enough and _is_unique(window, wanted))
    detail = "upstream changed the lines next to it" if guess else "its lines are unchanged"
    return ChangeOutcome("refreshed", detail, LineChange(new, start, end, change.added), guess)


def _is_unique(window: Window, wanted: list[str]) -> bool:
    new = window.new
    return (
        any(new.counts[key] == 1 for key in wanted) or len(occurrences(wanted, new.keys[slice(*window.new_span)])) == 1
    )


def _commented_out(window: Window) -> ChangeOutcome | None:
    """The patch turns lines into comments, and does so with what upstream made of them."""
    change = window.change
    mark = re.match(r"[ \t]*(#+|//|!)", next((line for line in change.added if line.strip()), ""))
    if not mark or not "".join(change.removed).strip():
        return None
    if [line_key(line).removeprefix(mark[1]) for line in change.added] != list(map(line_key, change.removed)):
        return None
    start, end = line_above(window), line_below(window)
    lines = [] if start is None or end is None else window.new.lines[start:end]
    if start is None or end is None or likeness("".join(lines), "".join(change.removed)) < _EDITED + _CLEARLY:
        return None
    if any(line.lstrip().startswith(mark[1]) and line not in change.removed for line in lines):
        return None  # upstream may have done the same
    indent = mark[0][: mark.start(1)]
    first = next(pair for pair in zip(change.removed, change.added, strict=True) if pair[0].strip())
    prefix = mark[0] + " " * (len(first[1].rstrip()) - len(first[0].rstrip()) > len(mark[1]))
    added = [prefix + line.removeprefix(indent) if line.strip() else line for line in lines]
    return ChangeOutcome(
        "merged", "it comments out lines that upstream edited", LineChange(window.new, start, end, added), True
    )


def _in_edited_lines(window: Window) -> ChangeOutcome | None:
    if (at := _edited_line(window)) is None:
        return edits_went_upstream(window)
    change = window.change
    line = Window(change, (change.start, change.end), window.new, (at, at + 1))
    if outcome := edits_went_upstream(line):
        return outcome
    if outcome := within_lines(line):
        return ChangeOutcome(
            "merged", "it is merged with an edit that upstream made on the same lines", outcome.change, guess=True
        )
    return None


def _edited_line(window: Window) -> int | None:
    """Among much that upstream changed, the line that is clearly what became of the one that the patch edits."""
    change = window.change
    if len(change.removed) != 1 or len(change.added) != 1:
        return None
    known = set(map(line_key, [*window.before, *window.after]))
    others = (at for at in range(window.new_start, window.new_end) if window.new.keys[at] not in known)
    ranked = sorted(((likeness(change.removed[0], window.new.lines[at]), at) for at in others), reverse=True)
    is_clear = ranked and ranked[0][0] >= _EDITED and all(score <= ranked[0][0] - _CLEARLY for score, _ in ranked[1:])
    return ranked[0][1] if is_clear and is_distinctive(change.removed[0]) else None


def _rewrapped_lines(window: Window) -> ChangeOutcome | None:
    """Upstream only reformatted the lines, so the patch's own take their place."""
    change = window.change
    found = find_lines(window, change.start, change.end)
    if found is None:
        return None
    first = next(line for line in change.removed if line.strip())
    added = fitted(window, change.added, first, window.new.lines[found[0]])
    if added is None:
        return None
    old_depths, new_depths = (
        [len(indent_of(line)) - len(indent_of(lines[0])) for line in lines]
        for lines in ([line for line in change.removed if line.strip()], window.new.lines[slice(*found)])
    )
    guess = not any(_neighbours_stay(window, *found)) or (min(old_depths) < 0) != (min(new_depths) < 0)
    detail = "upstream reformatted its lines" + ", and changed what is around them" * guess
    return ChangeOutcome("merged", detail, LineChange(window.new, *found, added), guess)
