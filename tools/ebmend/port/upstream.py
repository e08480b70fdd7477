"""Whether the new sources have a change already."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from merge3 import Merge3

from ebmend.port.advice import quoted
from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.document import FileVersion
from ebmend.port.tokens import code, is_distinctive, keys, likeness, line_key, matcher, occurrences
from ebmend.port.window import Window, line_below

_NEARBY = 40  # lines
_ALIKE = 85

MOST_TOKENS = 4000
_NEIGHBOURS = 3
_JOINERS = (",", "or", "||")
_SAME_DEFINITION = 75
_REAL = re.compile(r"\d+\.\d+|(\d++\.?\d*+|\.\d++)[eE][-+]?\d+")


def merged_tokens(base: list[str], patched: list[str], upstream: list[str]) -> list[str] | None:
    """A three-way merge. None if the two sides touch."""
    if max(len(base), len(patched), len(upstream)) > MOST_TOKENS:
        return None
    result: list[str] = []
    merger = Merge3(base, patched, upstream, sequence_matcher=matcher)  # type: ignore[arg-type]  # it only calls it
    for kind, *parts in merger.merge_groups():
        if kind == "conflict":
            return None
        result += parts[0]
    return result


def went_upstream(window: Window) -> ChangeOutcome | None:
    """Return the outcome if the new sources have the change already, in any layout."""
    change, python = window.change, window.old.python
    if window.upstream == window.patched:
        return ChangeOutcome("upstream", "the new sources have exactly this change", window.whereabouts)
    split = code if code(change.added, python) != code(change.removed, python) else keys
    removed, added = split(change.removed, python), split(change.added, python)
    if removed == added:  # only white space changes, of which tokens know nothing
        at = window.places.get(change.start)
        is_in = change.added and at is not None and window.new.lines[at : at + len(change.added)] == change.added
        is_in = is_in or _has_blank_lines(window)
        return ChangeOutcome("upstream", "the new sources have this spacing", window.whereabouts) if is_in else None
    before, after = split(window.before, python), split(window.after, python)
    base, patched, upstream = (split(lines, python) for lines in (window.base, window.patched, window.upstream))
    if upstream == base:
        return _added_elsewhere(window)

    def gained(part: list[str]) -> int:
        return len(occurrences(part, upstream)) - len(occurrences(part, base))

    if sibling := _in_same_list(window):
        return sibling

    def outcome(detail: str, guess: bool = False) -> ChangeOutcome:
        return ChangeOutcome("upstream", detail, window.whereabouts, guess)

    old_is_gone = not removed or bool(occurrences(removed, added)) or gained(removed) < 0
    if upstream == patched or (old_is_gone and gained(before[-_NEIGHBOURS:] + added + after[:_NEIGHBOURS]) > 0):
        return outcome("the new sources have this change")
    if added and old_is_gone and gained(added) > 0 and any(map(is_distinctive, change.added)):
        whole_lines = occurrences([line_key(line) for line in change.added], list(map(line_key, window.upstream)))
        in_place = gained(before[-_NEIGHBOURS:] + added) > 0 or gained(added + after[:_NEIGHBOURS]) > 0
        if whole_lines or in_place:
            if whole_lines and in_place:
                return outcome("the new sources have this change, among others")
            first = next(filter(is_distinctive, change.added))
            found = max(window.upstream, key=lambda line: likeness(line, first))
            how = "between other lines" if whole_lines else f"as part of {quoted(found)}"
            return outcome(f"upstream has what it adds, but {how}; does that do the same?", guess=True)
    if merged_tokens(base, patched, upstream) == upstream:
        return outcome("upstream made this change and others on the same lines")
    return _added_elsewhere(window)


def _in_same_list(window: Window) -> ChangeOutcome | None:
    """The patch adds one item to a list or one term to a condition, and upstream has added it to the same one."""
    change, new = window.change, window.new
    base, patched = code(window.base, window.old.python), code(window.patched, window.old.python)
    head = next((at for at, pair in enumerate(zip(base, patched, strict=False)) if pair[0] != pair[1]), len(base))
    item = patched[head : head + len(patched) - len(base)]
    if len(patched) <= len(base) or patched[head + len(item) :] != base[head:]:
        return None
    # Where the neighbours begin or end like the item, its tokens can be cut out in several ways.
    while head and item[0] not in _JOINERS and item[-1] not in _JOINERS and patched[head - 1] == item[-1]:
        head, item = head - 1, [item[-1], *item[:-1]]
    joiner = item.pop(0) if item[0] in _JOINERS else item.pop() if item[-1] in _JOINERS else None
    if not joiner or not is_distinctive("".join(item)) or occurrences(item, base):
        return None
    found = occurrences(item, code(window.upstream, window.old.python))
    if len(found) != 1:
        return None
    tokens = code(window.upstream, window.old.python)
    before, after = tokens[found[0] - 1 : found[0]], tokens[found[0] + len(item) : found[0] + len(item) + 1]
    if not {*before, *after} <= {joiner, *"([{)]}"} or _open_brackets(tokens[: found[0]]) != _open_brackets(
        patched[:head]
    ):
        return None
    at = max(range(window.new_start, window.new_end), key=lambda at: likeness(new.lines[at], change.added[-1]))
    return ChangeOutcome("upstream", "the new sources have this item in the same list", LineChange(new, at, at + 1, []))


def _open_brackets(tokens: list[str]) -> tuple[int, int]:
    """How many brackets the tokens close that they did not open, and how many they leave open."""
    depths = list(itertools.accumulate(((key in "([{") - (key in ")]}") for key in tokens), initial=0))
    return -min(depths), depths[-1] - min(depths)


def _has_blank_lines(window: Window) -> bool:
    """The patch only adds blank lines, and upstream has at least as many there."""
    change, below = window.change, line_below(window)
    if change.removed or below is None:
        return False

    def blank(lines: Iterable[str]) -> int:
        return sum(1 for _ in itertools.takewhile(str.isspace, lines))

    wanted = blank(reversed(window.before)) + len(change.added) + blank(window.after)
    return blank(reversed(window.new.lines[window.new_start : below])) >= wanted


def edits_went_upstream(window: Window) -> ChangeOutcome | None:
    """Upstream rewrote the lines, and each run of tokens that the patch writes is there, beside the same neighbours."""
    python = window.old.python
    base, patched, upstream = (code(lines, python) for lines in (window.base, window.patched, window.upstream))
    if base == patched or max(len(base), len(patched), len(upstream)) > MOST_TOKENS:
        return None

    def gained(part: list[str]) -> int:
        return len(occurrences(part, upstream)) - len(occurrences(part, base))

    steps = matcher(None, base, patched).get_opcodes()
    is_sure = True
    for _, start, end, first, last in (step for step in steps if step[0] != "equal"):
        written = patched[first:last]
        reach = 1 if is_distinctive("".join(written)) else 2
        left, right = base[max(start - reach, 0) : start], base[end : end + reach]
        if not written or gained(left + base[start:end] + right) >= 0:
            return None
        if not ((left and gained(left + written) > 0) or (right and gained(written + right) > 0)):
            return None
        is_sure = is_sure and start == end and reach == 1 and gained(written) == 1
    return ChangeOutcome(
        "upstream", "upstream rewrote the lines, and they have its edits", window.whereabouts, not is_sure
    )


def limit_raised_upstream(window: Window) -> ChangeOutcome | None:
    """The patch only raises limits, such as tolerances, and upstream has raised each at least as far."""
    python = window.old.python
    removed, added = code(window.change.removed, python), code(window.change.added, python)
    if len(removed) != len(added) or removed == added or len(removed) > MOST_TOKENS:
        return None
    base, upstream = code(window.base, python), code(window.upstream, python)
    for index, (old, new) in enumerate(zip(removed, added, strict=True)):
        if old == new:
            continue
        if not (_REAL.fullmatch(old) and _REAL.fullmatch(new)) or float(new) < float(old):
            return None
        sides = removed[max(index - 2, 0) : index], removed[index + 1 : index + 4]
        successors = [
            float(key)
            for at, key in enumerate(upstream)
            if _REAL.fullmatch(key)
            and upstream.count(key) > base.count(key)
            and (upstream[max(at - 2, 0) : at] == sides[0] or upstream[at + 1 : at + 4] == sides[1])
        ]
        if upstream.count(old) >= base.count(old) or not successors or min(successors) < float(new):
            return None
    return ChangeOutcome(
        "obsolete", "upstream seems to have raised the same limit as far", window.whereabouts, guess=True
    )


def _added_elsewhere(window: Window) -> ChangeOutcome | None:
    """An import or a definition that upstream added at another place."""
    change = window.change
    wanted = [line.rstrip() for line in change.added if line.strip()]
    if change.removed or not wanted:
        return None
    if not all(line.startswith(("import ", "from ", "#include")) for line in wanted):
        return _defined_elsewhere(window)
    if all(window.new.counts[key] and not window.old.counts[key] for key in map(line_key, wanted)):
        is_top_level = set(wanted) <= {line.rstrip() for line in window.new.lines}
        return (
            ChangeOutcome("upstream", "the new sources have this import", window.whereabouts) if is_top_level else None
        )
    return None


def _defined_elsewhere(window: Window) -> ChangeOutcome | None:
    """The patch adds one function or class, and upstream has much the same under that name."""
    change, text = window.change, "".join(window.change.added)
    found = re.match(r"(?>(?:[ \t]*(?:[@#].*)?\r?\n)*)([ \t]*)(?:async def|def|class) (\w+)", text)
    if not (window.old.python and found):
        return None
    name = ".".join(filter(None, (change.scope and change.scope.name, found[2])))
    for namesake in () if name in window.old.named else window.new.named.get(name, ()):
        lines = window.new.lines[namesake.start : namesake.end]
        if likeness("".join(lines), text) >= _SAME_DEFINITION:
            is_same = code(lines, True) == code(change.added, True)
            detail = f"the new sources define {name}" + ", a little differently" * (not is_same)
            return ChangeOutcome(
                "upstream", detail, LineChange(window.new, namesake.start, namesake.end, []), guess=not is_same
            )
    return None


def unless_moved(window: Window, outcome: ChangeOutcome, patched: FileVersion) -> ChangeOutcome:
    """`outcome` says that the change went upstream. `patched` is the old file with all of the patch."""
    change, new = window.change, window.new
    if (left := _left_over(window, patched)) is None:
        return outcome
    first, last = window.new_span
    found = occurrences(change.removed, new.lines[first:last])
    if not change.added and len(found) == len(occurrences(change.removed, window.old.lines)) == 1:
        moved = LineChange(new, first + found[0], first + found[0] + len(change.removed), [])
        return ChangeOutcome("merged", "upstream moved what it removes", moved, guess=True)
    doubt = f"a line that it removes may live on at {new.path}:{new.keys.index(left) + 1}"
    return replace(outcome, detail=f"{doubt}; {outcome.detail}", guess=True)


def _left_over(window: Window, patched: FileVersion) -> str | None:
    change, old, new = window.change, window.old, window.new
    removed = [key for key in map(line_key, change.removed) if is_distinctive(key) or old.counts[key] == 1]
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
