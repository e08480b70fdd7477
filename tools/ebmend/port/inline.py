"""Merge a patch's edits with upstream's on the same lines."""

import re
from collections.abc import Sequence

from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.tokens import Token, indent_of, keys, matcher, tokenize
from ebmend.port.upstream import MOST_TOKENS, merged_tokens
from ebmend.port.window import Window


def within_lines(window: Window) -> ChangeOutcome | None:
    """Repeat the patch's edits of tokens in upstream's text. A three-way merge of the tokens must agree."""
    change, python = window.change, window.old.python
    if list(map(indent_of, change.removed)) != list(map(indent_of, change.added)):
        return None  # tokens do not show a change of structure
    if any(len(keys(lines, python)) > MOST_TOKENS for lines in (window.base, window.upstream)):
        return None
    texts = ["".join(lines) for lines in (window.base, window.patched, window.upstream)]
    if python and "'" in texts[0] and "'" not in texts[2] and '"' in texts[2]:
        texts[1] = _double_quoted(texts[1])  # as upstream's formatter would have it
    base, patched, upstream = (tokenize(text, python) for text in texts)
    base_keys, patched_keys, upstream_keys = ([token.key for token in side] for side in (base, patched, upstream))
    expected = merged_tokens(base_keys, patched_keys, upstream_keys)
    if expected is None or base_keys == patched_keys:
        return None
    blocks = matcher(None, base_keys, upstream_keys).get_matching_blocks()
    places = {old + step: new + step for old, new, size in blocks for step in range(size)}
    places |= {-1: -1, len(base): len(upstream)}
    text = texts[2]
    steps = matcher(None, base_keys, patched_keys).get_opcodes()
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
            if last < len(patched) and until < len(upstream) and patched[last - 1].end == patched[last].start:
                span = span[0], span[1] if _starts_line(text, upstream, until) else upstream[until].start  # as in `?=`
        if "\n" in piece:
            return None
        text = text[: span[0]] + piece + text[span[1] :]
    if keys([text], python) != expected:
        return None
    own = len(keys(window.before, python)), len(base) - len(keys(window.after, python))
    lines = [line + "\n" for line in text.split("\n")]
    lines = [*lines[:-1], lines[-1][:-1]] if lines[-1] != "\n" else lines[:-1]
    result = _trimmed(LineChange(window.new, window.new_start, window.new_end, lines))
    if result.removed == change.removed:
        return ChangeOutcome("refreshed", "upstream changed the lines next to it", result, guess=True)
    if _stays(places, own[0] - 1, own[1] + 1):
        return ChangeOutcome("merged", "upstream reformatted its lines", result)
    if sum(index in places for index in range(*own)) * 2 <= own[1] - own[0]:
        return None
    return ChangeOutcome("merged", "it is merged with an edit that upstream made on the same lines", result, guess=True)


def _double_quoted(text: str) -> str:
    if '"""' in text or "'''" in text:
        return text
    chars = list(text)
    for _, start, end in tokenize(text, True):
        if re.fullmatch(r"""'[^'"\\]*'""", text[start:end]):
            chars[start] = chars[end - 1] = '"'
    return "".join(chars)


def _stays(places: dict[int, int], start: int, end: int) -> bool:
    return start in places and all(places.get(index) == places[start] + index - start for index in range(start, end))


def _start(tokens: Sequence[Token], index: int, default: int) -> int:
    return tokens[index].start if index < len(tokens) else default


def _starts_line(text: str, tokens: Sequence[Token], index: int) -> bool:
    return index == 0 or "\n" in text[tokens[index - 1].end : _start(tokens, index, tokens[index - 1].end)]


def _trimmed(change: LineChange) -> LineChange:
    """Without the lines at either end that it leaves alone."""
    file, start, end, added = change
    while start < end and added and file.lines[start] == added[0]:
        start, added = start + 1, added[1:]
    while start < end and added and file.lines[end - 1] == added[-1]:
        end, added = end - 1, added[:-1]
    return LineChange(file, start, end, added)
