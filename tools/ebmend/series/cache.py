"""The verdicts on a series, kept while the recipe, its patches and the archives that they need are unchanged."""

import contextlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import cache, fs
from ebmend.errors import EbmendError
from ebmend.patch.result import HunkResult, NearestMatch
from ebmend.patch.warning import PatchWarning
from ebmend.recipe.model import Recipe
from ebmend.series.result import PatchResult
from ebmend.sources import digests

_CODE = ("", "patch", "recipe", "series", "sources")


class TriedSeries(NamedTuple):
    """What trying the patches gave."""

    patches: Sequence[PatchResult]
    notes: Sequence[str]
    archive_faults: Sequence[tuple[str, str]]


def settled_stamp(path: Path | None) -> list[object] | None:
    """None for what could change unnoticed: a folder, or a file that is absent or has just been written."""
    with contextlib.suppress(EbmendError):
        stamp, is_settled = digests.stamp_of(path) if path else ([], False)
        return [str(path), *stamp] if is_settled else None
    return None


class SeriesCache:
    """One entry for each recipe and way of checking it."""

    def __init__(self, cache_dir: Path, recipe: Recipe, patches: Sequence[Path | None], *context: object) -> None:
        """`patches` are the files of the series, and `context` is all else that the verdicts depend on."""
        stamps = [settled_stamp(path) for path in patches]
        self._is_usable = bool(stamps) and all(stamps)
        self._entry = cache.SERIES.entry(cache_dir, f"{fs.key_of(os.path.abspath(recipe.path), context)}.json")
        code = cache.code_version(*_CODE), sys.getfilesystemencoding()
        self._key = fs.key_of(code, recipe.parts, stamps) if self._is_usable else ""

    def get(self, find_source: Callable[[int], Path | None]) -> TriedSeries | None:
        """`find_source` gives the file that one of the recipe's sources is now, by its number."""
        if not self._is_usable or not (stored := cache.load(self._entry)):
            return None
        key, sources, patches, notes, faults = stored
        if key != self._key or any(settled_stamp(find_source(number)) != stamp for number, stamp in sources):
            return None
        return TriedSeries([_patch_from(*row) for row in patches], notes, [(name, why) for name, why in faults])

    def put(self, tried: TriedSeries, sources: Mapping[int, list[object] | None]) -> None:
        """`sources` has the stamps of those that were read, from before they were read."""
        # What kept a patch from being tried, such as a full disk, may be over next time.
        if self._is_usable and all(sources.values()) and all(patch.verdict != "unchecked" for patch in tried.patches):
            rows = [_row_of(patch) for patch in tried.patches]
            cache.SERIES.save(self._entry, (self._key, list(sources.items()), rows, tried.notes, tried.archive_faults))


def _row_of(patch: PatchResult) -> tuple[object, ...]:
    notices = ([(n.message, n.hint, n.line, n.kind) for n in found] for found in (patch.problems, patch.warnings))
    return patch.path and str(patch.path), patch.hunks, *notices, patch[:3], patch.sha256, patch.level


def _patch_from(
    path: str | None, hunks: Any, problems: Any, warnings: Any, start: Any, sha256: str | None, level: int | None
) -> PatchResult:
    return PatchResult(*start)._replace(
        path=Path(path) if path else None,
        sha256=sha256,
        level=level,
        hunks=tuple(_hunk_from(HunkResult(*row)) for row in hunks),
        problems=tuple(PatchWarning(*row) for row in problems),
        warnings=tuple(PatchWarning(*row) for row in warnings),
    )


def _hunk_from(stored: HunkResult) -> HunkResult:
    """JSON has turned its tuples into lists."""
    if stored.nearest is None:
        return stored
    line, similarity, differences, remark = stored.nearest
    return stored._replace(nearest=NearestMatch(line, similarity, tuple(differences), remark))
