"""Remember the lines that doubtful patches wrote, since a patch that edits them is as doubtful."""

import itertools
import posixpath
from dataclasses import replace

from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.model import PortResult
from ebmend.port.plan import ChangeOutcomes


class DoubtedLines:
    """The lines of the old sources that are from a patch in conflict, or from one carried with a review note."""

    def __init__(self) -> None:
        self._writers: dict[str, list[PortResult | None]] = {}
        """For each file as the patches so far leave it, the doubtful patch that wrote each line."""

    def reviewed(self, result: PortResult, outcomes: ChangeOutcomes, folder: str) -> PortResult:
        """Return the next patch's result with the notes that it inherits, and remember its own lines."""
        notes: dict[str, str] = {}
        for change, _ in outcomes:
            for base in self._edited_by(change, folder):
                state = "is in conflict" if base.verdict == "conflict" else "has a review note"
                place = f"{change.file.path}:{change.start + 1}"
                notes.setdefault(
                    base.name, f"{place}: it edits lines from {base.name}, which {state}; settle that first"
                )
        result = replace(result, review=(*result.review, *notes.values()))
        is_doubted = result.verdict == "conflict" or (result.carried and bool(result.review))
        for path, group in itertools.groupby(sorted(outcomes, key=_place), lambda pair: pair[0].file.path):
            self._record(_path(folder, path), list(group), result if is_doubted else None)
        return result

    def _edited_by(self, change: LineChange, folder: str) -> list[PortResult]:
        """An insertion edits lines only if it goes between them."""
        writers = self._writers.get(_path(folder, change.file.path), [])
        if change.start < change.end:
            return list(filter(None, writers[change.start : change.end]))
        above, below = writers[change.start - 1 : change.start], writers[change.start : change.start + 1]
        return [base for base, other in zip(above, below, strict=False) if base and base is other]

    def _record(self, path: str, outcomes: ChangeOutcomes, writer: PortResult | None) -> None:
        if writer or path in self._writers:
            writers = self._writers.setdefault(path, [None] * len(outcomes[0][0].file.lines))
            for change, outcome in reversed(outcomes):
                own = None if outcome.verdict == "upstream" else writer
                writers[change.start : change.end] = [own] * len(change.added)


def _place(pair: tuple[LineChange, ChangeOutcome]) -> tuple[str, int, int]:
    return pair[0].file.path, pair[0].start, pair[0].end


def _path(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
