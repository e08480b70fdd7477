"""Which lines two versions of a file share, in time that grows with their length and not with its square.

`difflib` alone takes seconds on a test file with many changes, and finds nothing in a file whose lines repeat.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_SMALL = 100
_WINDOW = 2000
_DEEPEST = 4

Lines = Sequence[bytes]


class Alignment(SequenceMatcher[bytes]):
    """A `SequenceMatcher` that finds its blocks in another way."""

    def __init__(self, old: Lines, new: Lines) -> None:
        super().__init__(a=(), b=())
        self._blocks: list[Match] = []
        for block in _shared(old, new, 0, 0, 0):
            last = self._blocks[-1] if self._blocks else None
            if last and (last.a + last.size, last.b + last.size) == block[:2]:
                self._blocks[-1] = Match(last.a, last.b, last.size + block.size)
            elif block.size:
                self._blocks.append(block)
        self._blocks.append(Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks


def _shared(old: Lines, new: Lines, a: int, b: int, depth: int) -> Iterator[Match]:
    """`a` and `b` are where `old` and `new` start in their files."""
    if not old or not new:
        return
    if max(len(old), len(new)) <= _SMALL:
        blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        yield from (Match(a + block.a, b + block.b, block.size) for block in blocks)
        return
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    yield Match(a, b, head)
    old, new, a, b = old[head : len(old) - tail], new[head : len(new) - tail], a + head, b + head
    if anchors := _anchors(old, new) if depth < _DEEPEST else []:
        i = j = 0
        for next_i, next_j in [*anchors, (len(old), len(new))]:
            if (gap := old[i:next_i]) == new[j:next_j]:
                yield Match(a + i, b + j, len(gap))
            else:
                yield from _shared(gap, new[j:next_j], a + i, b + j, depth + 1)
            yield Match(a + next_i, b + next_j, int(next_i < len(old)))
            i, j = next_i + 1, next_j + 1
    elif max(len(old), len(new)) <= _SMALL:
        yield from _shared(old, new, a, b, depth)
    else:
        yield from _by_windows(old, new, a, b)
    yield Match(a + len(old), b + len(new), tail)


def _common_start(old: Lines, new: Lines) -> int:
    differing = (at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _anchors(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """The longest run, in the order of both, of the lines that each has just once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        lengths.append(length := bisect_left(ends, j))
        ends[length : length + 1] = [j]
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _by_windows(old: Lines, new: Lines, a: int, b: int) -> Iterator[Match]:
    """Align a window of each, trust its first half, and go on from there."""
    from rapidfuzz.distance import Levenshtein

    numbers: dict[bytes, int] = {}  # rapidfuzz would compare the lines by their hashes
    left, right = ([numbers.setdefault(line, len(numbers)) for line in lines] for lines in (old, new))
    i = j = 0
    while i < len(old) and j < len(new):
        for step in Levenshtein.opcodes(left[i : i + _WINDOW], right[j : j + _WINDOW]):
            if step.tag == "equal":
                yield Match(a + i + step.src_start, b + j + step.dest_start, step.src_end - step.src_start)
            if max(step.src_end, step.dest_end) > _WINDOW // 2:
                break
        i, j = i + step.src_end, j + step.dest_end
