"""Make patches apply with no offset and no fuzz, without a checkout."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.progress import Progress
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.search import FileFinder
from ebmend.series.editing.export import PatchOutcome, patch_outcomes
from ebmend.series.editing.listed import (
    choose_part,
    earlier_parts,
    file_names,
    lay_out,
    load_series,
    series_of,
)
from ebmend.series.editing.rewrite import RewriteGoal, rewrite
from ebmend.series.editing.store import PlannedPatch, SeriesWriter, StorePolicy
from ebmend.series.membership import EditSession
from ebmend.series.result import PatchResult
from ebmend.series.unpacked import UnpackedSources
from ebmend.sources.obtain import Fetcher
from ebmend.wording import did_you_mean


class RefreshRequest(NamedTuple):
    """Which patches to refresh, and against which sources."""

    names: Sequence[str] = ()
    """The patches to refresh. None stands for all."""
    part: str | None = None
    source: Path | None = None
    """Stands in for the first source of the part, or of the recipe."""
    fuzz_only: bool = False
    policy: StorePolicy = StorePolicy()


class RefreshResult(NamedTuple):
    """What became of each patch, and those that did not apply."""

    outcomes: list[tuple[str | None, PatchOutcome]]
    """With the name of their part."""
    failures: list[PatchResult]
    """If there are any, the changes must not be written."""
    notes: list[str]


def refresh(session: EditSession, path: Path, request: RefreshRequest, progress: Progress) -> RefreshResult:
    """Refresh the recipe's patches. The changes are collected in the session."""
    recipe = session.read(path)
    parts = [choose_part(recipe, request.part)] if request.part else list(recipe.parts)
    known = [entry.filename for part in parts for entry in series_of(part)]
    names = {name.rpartition("/")[2] for name in request.names}
    for name in sorted(names - {*known}):
        raise EbmendError(
            f"{path} does not list {name}", did_you_mean(name, known) or "`ebmend show` lists its patches"
        )
    first = next((part for part in parts if part.sources), parts[0])
    fetcher = Fetcher(FileFinder(recipe, session.eb_info.site, session.settings), session.settings, progress)
    result = RefreshResult([], [], [])
    for part in parts:
        if any(entry.copy is None and (not names or entry.filename in names) for entry in series_of(part)):
            stands_in = part is first or (not part.sources and first.kind == "main")
            one = request._replace(names=sorted(names), source=request.source if stands_in else None)
            _refresh_part(session, fetcher, recipe, choose_part(recipe, part.name), one, result)
    return result


def _refresh_part(
    session: EditSession,
    fetcher: Fetcher,
    recipe: Recipe,
    part: Part,
    request: RefreshRequest,
    result: RefreshResult,
) -> None:
    series = load_series(fetcher, part)
    wanted = [item for item in series if not request.names or item.entry.filename in request.names]
    plan = [PlannedPatch(item, level=item.entry.level) for item in series]
    earlier = [item for other in earlier_parts(recipe, part) for item in load_series(fetcher, other)]
    with contextlib.ExitStack() as stack:
        unpacked = UnpackedSources(file_names([*earlier, *series]), fetcher.settings, fetcher.progress, stack)
        lay_out(unpacked, fetcher, part, request.source)
        for item, planned in zip(series[: series.index(wanted[-1]) + 1], plan, strict=False):
            place = unpacked.place_of(part, recipe.main, item.entry)
            outcome = item.apply(unpacked.tree, place)
            if not outcome.applied:  # the line numbers of those after it would be wrong
                result.failures.append(PatchResult.of(item.entry.name, part.name, item.path, item.sha256, outcome))
                return
            if item.patch and item in wanted and outcome.verdict in ("fuzz", "offset")[: 2 - request.fuzz_only]:
                goal = RewriteGoal(unpacked.tree, outcome.tree, place or "", item.entry.name)
                planned.data, planned.level = rewrite(goal, item, outcome, item.patch.header)
                planned.action = "refreshed"
                if outcome.verdict == "fuzz":
                    result.notes.append(
                        f"{item.entry.name} needed fuzz, so see that its changes are in the right place"
                    )
            unpacked.tree = outcome.tree
    result.notes.extend(SeriesWriter(session, fetcher.finder, part, request.policy).run(series, plan))
    result.outcomes.extend((part.name, outcome) for outcome in patch_outcomes(series, plan))
