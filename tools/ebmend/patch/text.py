"""A file's bytes, addressed by line without being split: a patch looks at a few lines of a file that has thousands."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from itertools import accumulate

from ebmend.patch.effort import WorkBudget
from ebmend.patch.hunks import split_lines

MOST_SPLIT = 1_000_000
"""A file with more lines is never split into them, as that takes many times its size in memory."""
_BLOCK = 4096
_SEARCHES_BEFORE_INDEX = 20  # of the whole file, which take about as long as making the index
_RARE = 8


class FileLines:
    """Finds runs of lines in a file."""

    def __init__(self, data: bytes, effort: WorkBudget) -> None:
        self.data = data
        self._effort = effort
        self._searched = 0
        self._starts: dict[int, int] = {}
        counts = (data.count(b"\n", at, at + _BLOCK) for at in range(0, len(data), _BLOCK))
        self._newlines_before = list(accumulate(counts, initial=0))  # by block
        self.length = self._newlines_before[-1] + (data[-1:] not in (b"", b"\n"))

    @cached_property
    def lines(self) -> list[bytes]:
        return split_lines(self.data)

    @cached_property
    def _places(self) -> dict[bytes, list[int]]:
        places = defaultdict(list)
        for index, line in enumerate(self.lines):
            places[line].append(index)
        return places

    def start(self, index: int) -> int:
        """The offset at which a line starts. Lines count from 0."""
        if not 0 < index < self.length:
            return len(self.data) if index > 0 else 0
        if index not in self._starts:
            block = bisect_left(self._newlines_before, index) - 1
            chunk = self.data[block * _BLOCK : (block + 1) * _BLOCK]
            rest = chunk.split(b"\n", index - self._newlines_before[block])[-1]
            self._starts[index] = block * _BLOCK + len(chunk) - len(rest)
        return self._starts[index]

    def between(self, first: int, end: int) -> bytes:
        """The bytes of the lines from `first` up to, but not including, `end`."""
        return self.data[self.start(first) : self.start(end)] if first < end else b""

    def has(self, wanted: list[bytes], index: int) -> bool:
        """Whether these lines stand at this index."""
        end = index + len(wanted)
        if not 0 <= index <= end <= self.length:
            return False
        # Only the file's last line can lack a newline, and the sizes tell without a look at lines that may be long.
        start, word = self.start(index), b"".join(wanted)
        return (
            self.start(end) - start == len(word)
            and self.data.startswith(word, start)
            and all(line.endswith(b"\n") for line in wanted[:-1])
            and all(wanted[-1:])
        )

    def closest(self, wanted: list[bytes], guess: int, lowest: int) -> int | None:
        """The index nearest to `guess`, and from `lowest` on, at which these lines stand. The later one wins a tie."""
        highest = self.length - len(wanted)
        if highest < lowest:
            return None
        guess = min(max(guess, lowest), highest)
        if self.has(wanted, guess):
            return guess
        if not all(line.endswith(b"\n") for line in wanted):  # only the file's last line can lack one
            return highest if self.has(wanted, highest) else None
        if self._searched > _SEARCHES_BEFORE_INDEX * len(self.data) and self.length <= MOST_SPLIT:
            at, places = min(enumerate(self._places.get(line, ()) for line in wanted), key=lambda pair: len(pair[1]))
            if len(places) <= _RARE:
                starts = [place - at for place in places if place - at >= lowest and self.has(wanted, place - at)]
                return min(starts, key=lambda index: (abs(index - guess), -index), default=None)
        return self._scan(wanted, guess, lowest, highest)

    def _scan(self, wanted: list[bytes], guess: int, lowest: int, highest: int) -> int | None:
        # Widening step by step keeps a near match cheap in a large file. Searching upwards is done by `find` on the
        # reversed bytes, which unlike `rfind` takes linear time however much the lines repeat.
        word, reach = b"".join([b"\n", *wanted]), 256
        while True:
            low, high = max(lowest, guess - reach), min(highest, guess + reach)
            below = b"\n" + self.between(guess, high + len(wanted))
            above = b"\n" + self.between(low, guess + len(wanted))
            self._searched += len(below) + len(above)
            self._effort.search(len(below) + len(above))
            found = []
            if (at := below.find(word)) >= 0:
                found.append(guess + below.count(b"\n", 0, at))
            if word in above:
                at = len(above) - above[::-1].find(word[::-1]) - len(word)
                found.append(low + above.count(b"\n", 0, at))
            if found or (low, high) == (lowest, highest):
                return min(found, key=lambda index: abs(index - guess), default=None)
            reach *= 16
