"""Find the few lines of a log that hold any of many texts, without a look at each line.

`re` finds a pattern's first character quickly only if that is one literal. So each text is entered at a character that
most of them have, a newline, a space or a colon, and one pattern for each of these finds all of its texts in one pass.
"""

import re
from collections.abc import Iterable

_ENTRIES = (re.compile(r"^\n"), re.compile(r" (?=[^\s/-])"), re.compile(r":(?!.*:)"), re.compile(r" (?=\S)"))
_HEADS = re.compile(r"[ \n]([^ ][^ ])")
_BRANCHING = 2  # characters after the entry


class WordIndex:
    """Which of many texts are in one line. Most are looked up by how their words begin, and not searched for."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._by_head: dict[str, list[str]] = {}
        self._headless: list[str] = []
        for text in texts:
            heads = _HEADS.findall(text)
            (self._by_head.setdefault(heads[-1], []) if heads else self._headless).append(text)

    def texts_in(self, line: str) -> list[str]:
        """Return those of the texts that the line contains."""
        line = f"\n{line}"
        likely = [text for head in self._by_head.keys() & _HEADS.findall(line) for text in self._by_head[head]]
        return [text for text in likely + self._headless if text in line]


class LineSieve:
    """Finds the lines that hold any of many texts."""

    def __init__(self, texts: Iterable[str], starts: Iterable[str] = ()) -> None:
        """A text that begins with a newline stands at the start of a line, as do the patterns in `starts`."""
        entered: dict[str, list[tuple[str, str]]] = {}
        self._bare: list[str] = []
        distinct = set(texts)
        for text in sorted(distinct):
            if len([*filter(text.__contains__, distinct)]) > 1:  # a part of it is looked for already
                continue
            if entry := next(filter(None, (pattern.search(text) for pattern in _ENTRIES)), None):
                entered.setdefault(entry[0], []).append((text[entry.end() :], text))
            else:
                self._bare.append(text)
        branches = {entry: [_tree(rests, _BRANCHING)] for entry, rests in entered.items()}
        for start in starts:
            branches.setdefault("\n", []).append(f"(?:{start})")
        self._patterns = [re.compile(f"{entry}(?:{'|'.join(rests)})[^\n]*") for entry, rests in branches.items()]

    def lines(self, block: str) -> list[int]:
        """Where these lines start, in order. Each line of the block starts with its newline."""
        starts = {
            block.rfind("\n", 0, found.start() + 1) for pattern in self._patterns for found in pattern.finditer(block)
        }
        for text in self._bare:
            at = block.find(text)
            while at >= 0:
                starts.add(block.rfind("\n", 0, at))
                end = block.find("\n", at)
                at = block.find(text, end) if end >= 0 else -1
        return sorted(starts)


def _tree(rests: list[tuple[str, str]], depth: int) -> str:
    """A pattern for what is left of each text, which then looks back for the whole of it."""
    groups: dict[str, list[tuple[str, str]]] = {}
    leaves = []
    for rest, text in rests:
        if rest and depth:
            groups.setdefault(rest[0], []).append((rest[1:], text))
        else:
            leaves.append(f"{re.escape(rest)}(?<={re.escape(text)})")
    return "|".join([*(f"{re.escape(first)}(?:{_tree(group, depth - 1)})" for first, group in groups.items()), *leaves])
