"""Show a conflict: the old sources, the new ones and the patch, side by side."""

import itertools
import textwrap

from ebmend.port.changes import ChangeOutcome, LineChange

_WIDTH = 38
_CONTEXT = 2
_MOST_LINES = 24


def side_by_side(change: LineChange, fate: ChangeOutcome) -> str:
    lines, place = change.file.lines, fate.change
    start = max(change.start - _CONTEXT, 0)
    before, after = lines[start : change.start], lines[change.end : change.end + _CONTEXT]
    now = place.file.lines[place.start : max(place.end, place.start + _CONTEXT)] if place else []
    columns = [
        _column(f"old, from line {start + 1}", [*before, *change.removed, *after]),
        _column(f"new, from line {place.start + 1}" if place else "new: not found", now),
        _column("old with the patch", [*before, *change.added, *after]),
    ]
    rows = (" | ".join(cell.ljust(_WIDTH) for cell in row) for row in itertools.zip_longest(*columns, fillvalue=""))
    return "\n".join([f"{change.file.path}:{change.start + 1}: {fate.detail}", *map(str.rstrip, rows)])


def _column(title: str, lines: list[str]) -> list[str]:
    shown = [line.encode("latin-1").decode(errors="replace").rstrip().expandtabs(4) for line in lines[:_MOST_LINES]]
    cells = [title, "-" * _WIDTH]
    for line in textwrap.dedent("\n".join(shown)).split("\n"):
        cells += textwrap.wrap(line[: 10 * _WIDTH], _WIDTH, subsequent_indent="  > ") or [""]
    return cells + [f"... {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
