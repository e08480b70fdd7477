"""Make one change in the new file: by lines where they are still there, else by tokens."""

import difflib
from collections.abc import Sequence

from ebmend.port.changes import Change, Fate
from ebmend.port.tokens import Token, code, indent_of, is_telling, keys, occurrences, tokenize
from ebmend.port.upstream import MOST_TOKENS, merged_tokens, overtaken, went_upstream
from ebmend.port.window import Window

_NEIGHBOURS = 3


def merge(window: Window) -> Fate | None:
    """None if no way is found that can be verified."""
    if fate := went_upstream(window):
        return fate
    if window.change.removed:
        fate = _same_lines(window) or _within_lines(window) or _rewrapped_lines(window) or overtaken(window)
    else:
        fate = _insertion(window)
    if fate and fate.verdict == "refreshed" and not fate.guess and window.is_reformatted:
        return Fate("merged", "upstream reformatted the lines around it", fate.change)
    return fate


def _fitted(window: Window, lines: Sequence[str], old: str, new: str) -> list[str] | None:
    """The lines with the indentation and line ends that `new` has in place of those of `old`."""
    before, after = (indent_of(old), indent_of(new)) if old.strip() and new.strip() else ("", "")
    result = []
    for line in lines:
        if line.strip() and before != after:
            if not line.startswith(before) or '"""' in line or "'''" in line:
                return None
            line = after + line[len(before) :]
        if line.endswith("\n") and window.old.data[:4096].count(b"\r\n") * window.new.data[:4096].count(b"\r\n") == 0:
            if b"\r\n" in window.new.data[:4096]:
                line = line.rstrip("\r\n") + "\r\n"
            elif b"\r\n" in window.old.data[:4096]:
                line = line.rstrip("\r\n") + "\n"
        result.append(line)
    return result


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


def _same_lines(window: Window) -> Fate | None:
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
    is_telling_enough = any(map(is_telling, change.removed))
    if not (above or below or is_telling_enough):
        return None
    is_unique = len(occurrences(wanted, new.keys[slice(*window.new_span)])) == 1
    guess = not (above and below) and not ((above or below) and is_telling_enough and is_unique)
    detail = "upstream changed the lines next to it" if guess else "its lines are unchanged"
    return Fate("refreshed", detail, Change(new, start, end, change.added), guess)


def _insertion(window: Window) -> Fate | None:
    change, old, new = window.change, window.old, window.new
    above, below = _line_above(window), _line_below(window)
    at: int | None
    if above is not None and below is not None and not any(new.keys[above:below]):
        # Among blank lines, keep the distance to the line above.
        blank = next((step for step in range(change.start) if old.keys[change.start - step - 1]), change.start)
        at, guess = min(above + blank, below), False
        at = below if change.start < len(old.keys) and old.keys[change.start] else at
    elif change.decorates:
        scope = change.scope
        head = None if scope is None else window.places.get(scope.head)
        at, guess = below if below is not None else above if above is not None else head, True
    else:
        # New lines belong to the side from which no blank line parts them.
        leans_down = bool(change.added[-1].strip()) and not (change.added[0].strip() and old.keys[change.start - 1])
        sides = [(below, window.after), (above, window.before[::-1])][:: 1 if leans_down else -1]
        usable = (side for side, near in sides if side is not None and any(map(is_telling, near[:3])))
        at, guess = next(usable, None), True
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
    added = _fitted(window, change.added, *pair)
    if added is None:
        return None
    detail = "upstream changed the lines next to where it inserts" if guess else "the lines around it are unchanged"
    return Fate("refreshed" if added == change.added else "merged", detail, Change(new, at, at, added), guess)


def _statement_indents(window: Window, above: int) -> tuple[str, str]:
    """The nearest line above that both files have, as each of them indents it."""
    for index in range(window.change.start - 1, window.start - 1, -1):
        if index in window.places and window.places[index] < above and is_telling(window.old.lines[index]):
            return window.old.lines[index], window.new.lines[window.places[index]]
    return "", ""


def _line_above(window: Window) -> int | None:
    """The index that follows the new form of the last line with text before the change."""
    change, old = window.change, window.old
    index = next((index for index in range(change.start - 1, window.start - 1, -1) if old.keys[index]), None)
    if index is None:
        return window.new_start
    if index in window.places:
        return window.places[index] + 1
    found = _find_lines(window, index, index + 1)
    return found and found[1]


def _line_below(window: Window) -> int | None:
    """The index of the new form of the first line with text after the change."""
    change, old = window.change, window.old
    index = next((index for index in range(change.end, window.end) if old.keys[index]), None)
    if index is None:
        return window.new_end
    if index in window.places:
        return window.places[index]
    found = _find_lines(window, index, index + 1)
    return found and found[0]


def _find_lines(window: Window, start: int, end: int) -> tuple[int, int] | None:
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


def _rewrapped_lines(window: Window) -> Fate | None:
    """Upstream only reformatted the lines, so the patch's own take their place."""
    change = window.change
    found = _find_lines(window, change.start, change.end)
    if found is None:
        return None
    first = next(line for line in change.removed if line.strip())
    added = _fitted(window, change.added, first, window.new.lines[found[0]])
    if added is None:
        return None
    old_depths, new_depths = (
        [len(indent_of(line)) - len(indent_of(lines[0])) for line in lines]
        for lines in ([line for line in change.removed if line.strip()], window.new.lines[slice(*found)])
    )
    guess = not any(_neighbours_stay(window, *found)) or (min(old_depths) < 0) != (min(new_depths) < 0)
    detail = "upstream reformatted its lines" + ", and changed what is around them" * guess
    return Fate("merged", detail, Change(window.new, *found, added), guess)


def _within_lines(window: Window) -> Fate | None:
    """Repeat the patch's edits of tokens in upstream's text. A three-way merge of the tokens must agree."""
    change, python = window.change, window.old.python
    if list(map(indent_of, change.removed)) != list(map(indent_of, change.added)):
        return None  # tokens do not show a change of structure
    texts = ["".join(lines) for lines in (window.base, window.patched, window.upstream)]
    base, patched, upstream = (tokenize(text, python) for text in texts)
    base_keys, patched_keys, upstream_keys = ([token.key for token in side] for side in (base, patched, upstream))
    expected = merged_tokens(base_keys, patched_keys, upstream_keys)
    if expected is None or base_keys == patched_keys or len(base) > MOST_TOKENS:
        return None
    blocks = difflib.SequenceMatcher(None, base_keys, upstream_keys, autojunk=False).get_matching_blocks()
    places = {old + step: new + step for old, new, size in blocks for step in range(size)}
    places |= {-1: -1, len(base): len(upstream)}
    text = texts[2]
    steps = difflib.SequenceMatcher(None, base_keys, patched_keys, autojunk=False).get_opcodes()
    for _, start, end, first, last in reversed([step for step in steps if step[0] != "equal"]):
        if not _stays(places, start - 1, end + 1):
            return None
        at, until = places[start - 1] + 1, places[end]
        if start < end and first < last:
            span = upstream[at].start, upstream[until - 1].end
            piece = texts[1][patched[first].start : patched[last - 1].end]
        elif _starts_line(texts[0], base, start) or _starts_line(texts[1], patched, first):
            span = upstream[at].start if at < len(upstream) else len(text), _start(upstream, until, len(text))
            piece = texts[1][_start(patched, first, len(texts[1])) : _start(patched, last, len(texts[1]))]
        else:
            span = upstream[at - 1].end, upstream[until - 1].end
            piece = texts[1][patched[first - 1].end : patched[last - 1].end]
        if "\n" in piece:
            return None
        text = text[: span[0]] + piece + text[span[1] :]
    if keys([text], python) != expected:
        return None
    own = len(keys(window.before, python)), len(base) - len(keys(window.after, python))
    lines = [line + "\n" for line in text.split("\n")]
    lines = [*lines[:-1], lines[-1][:-1]] if lines[-1] != "\n" else lines[:-1]
    result = _trimmed(Change(window.new, window.new_start, window.new_end, lines))
    if result.removed == change.removed:
        return Fate("refreshed", "upstream changed the lines next to it", result, guess=True)
    if _stays(places, own[0] - 1, own[1] + 1):
        return Fate("merged", "upstream reformatted its lines", result)
    if sum(index in places for index in range(*own)) * 2 <= own[1] - own[0]:
        return None
    return Fate("merged", "it is merged with an edit that upstream made on the same lines", result, guess=True)


def _stays(places: dict[int, int], start: int, end: int) -> bool:
    return start in places and all(places.get(index) == places[start] + index - start for index in range(start, end))


def _start(tokens: Sequence[Token], index: int, default: int) -> int:
    return tokens[index].start if index < len(tokens) else default


def _starts_line(text: str, tokens: Sequence[Token], index: int) -> bool:
    return index == 0 or "\n" in text[tokens[index - 1].end : _start(tokens, index, tokens[index - 1].end)]


def _trimmed(change: Change) -> Change:
    """Without the lines at either end that it leaves alone."""
    file, start, end, added = change
    while start < end and added and file.lines[start] == added[0]:
        start, added = start + 1, added[1:]
    while start < end and added and file.lines[end - 1] == added[-1]:
        end, added = end - 1, added[:-1]
    return Change(file, start, end, added)
