"""For a hunk that fits nowhere: the most similar place, and how it differs."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ebmend.patch.model import Hunk
from ebmend.patch.result import NearestMatch

_LEAST_SIMILARITY = 45
_MOST_LINES = 300  # of a hunk; its start is enough to find the place
_MOST_SHOWN = 30
_WIDEST = 400
_MOST_COMPARED = 10_000  # bytes; comparing takes time by their square
_TOO_COMMON = 200


def nearest(hunk: Hunk, lines: list[bytes]) -> NearestMatch | None:
    """Find the place in a file that is most like what the hunk expects, if any is like it."""
    from rapidfuzz import fuzz

    wanted = hunk.old[:_MOST_LINES]
    if not wanted or not lines:
        return None
    keys, file_keys = [_key(line) for line in wanted], [_key(line) for line in lines]
    text = b"\n".join(keys)[:_MOST_COMPARED]
    scores = {
        start: fuzz.ratio(text, b"\n".join(file_keys[start : start + len(keys)])[:_MOST_COMPARED])
        for start in _candidates(keys, file_keys, hunk.old_start - 1)
    }
    start = max(scores, key=lambda index: (scores[index], -abs(index - hunk.old_start)))
    similarity = int(scores[start])
    if similarity < _LEAST_SIMILARITY:
        return None
    start, end = _widened(keys, file_keys, start)
    found = lines[start:end]
    return NearestMatch(start + 1, similarity, _shortened(list(_differences(wanted, found))), _remark(wanted, found))


def _key(line: bytes) -> bytes:
    return line[:_WIDEST].strip()


def _candidates(keys: list[bytes], file_keys: list[bytes], stated: int) -> set[int]:
    """Starts worth scoring: each line that the file has votes for one, and rare lines count for more."""
    from rapidfuzz import fuzz, process

    places, sought = defaultdict(list), set(keys)
    for index, key in enumerate(file_keys):
        if key in sought:
            places[key].append(index)
    votes: Counter[int] = Counter()
    for position, key in enumerate(keys):
        if len(places[key]) <= _TOO_COMMON:
            votes.update({index - position: 1000 * len(key) // len(places[key]) for index in places[key]})
    starts = [stated, *(start for start, _ in votes.most_common(8))]
    unmatched = sorted((key for key in sought if not places[key]), key=lambda key: (-len(key), key))
    for key in unmatched[:2]:
        starts += [hit[2] - keys.index(key) for hit in process.extract(key, file_keys, scorer=fuzz.ratio, limit=2)]
    return {min(max(start, 0), len(file_keys) - 1) for start in starts}


def _widened(keys: list[bytes], file_keys: list[bytes], start: int) -> tuple[int, int]:
    """Move the window's ends to the hunk's first and last lines, where lines have come or gone between them."""
    end = min(start + len(keys), len(file_keys))

    def moved(key: bytes, index: int) -> int:
        around = sorted(range(max(index - 8, 0), min(index + 9, len(file_keys))), key=lambda other: abs(other - index))
        return next((other for other in around if key and file_keys[other] == key), index)

    first, last = moved(keys[0], start), moved(keys[-1], end - 1)
    return (first, last + 1) if first <= last else (start, end)


def _differences(wanted: list[bytes], found: list[bytes]) -> Iterator[str]:
    from rapidfuzz.distance import Levenshtein

    def shown(tag: str, lines: list[bytes]) -> list[str]:
        return [tag + line[:_WIDEST].decode("utf-8", "replace").rstrip("\r\n") for line in lines]

    removed: list[str] = []
    added: list[str] = []
    # Line endings are left to the remark: otherwise every line would differ, with nothing to see.
    for step in Levenshtein.opcodes(*([line.rstrip(b"\r\n") for line in lines] for lines in (wanted, found))):
        if step.tag == "equal":
            yield from (*removed, *added, *shown(" ", wanted[step.src_start : step.src_end]))
            removed, added = [], []
        else:
            removed += shown("-", wanted[step.src_start : step.src_end])
            added += shown("+", found[step.dest_start : step.dest_end])
    yield from (*removed, *added)


def _shortened(lines: list[str]) -> tuple[str, ...]:
    """Only the lines that differ, with one of context."""
    near = {index + step for index, line in enumerate(lines) if line[0] != " " for step in (-1, 0, 1)}
    kept: list[str] = []
    for index, line in enumerate(lines):
        if index in near:
            kept += [" ...", line] if kept and index - 1 not in near else [line]
    return (*kept[:_MOST_SHOWN], " ...") if len(kept) > _MOST_SHOWN else tuple(kept)


def _remark(wanted: list[bytes], found: list[bytes]) -> str | None:
    if wanted == found:
        return "the lines are there, but the hunk is out of order, or its uneven context ties it to the file's edge"
    if wanted[0].endswith(b"\r\n") != found[0].endswith(b"\r\n"):
        if found[0].endswith(b"\r\n"):
            return "the file has CRLF line endings; the hunk's lines need them too, and the header lines must not"
        return "the hunk has CRLF line endings and the file has not"
    if b"".join(wanted).rstrip(b"\r\n") == b"".join(found).rstrip(b"\r\n"):
        return "only the newline at the end of the file differs"
    if b"".join(wanted).split() == b"".join(found).split():
        return "only whitespace differs"
    return None
