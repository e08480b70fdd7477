"""From a report to patches, and on request to a build that shows whether they help."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.masking import Masker
from ebmend.mend.plan import MendPlan, MendPlanner, compare_rebuild
from ebmend.mend.propose import MendOptions
from ebmend.mend.repeat import RepeatedRequest, repeat_request
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import find_recipes
from ebmend.report.files import SavedReport, load_report
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from ebmend.triage.compare import Comparison
from ebmend.workflows import build


@dataclass(frozen=True, kw_only=True)
class MendRequest:
    """The fields mean what the flags of `ebmend mend` do."""

    report_dir: Path
    settings: Settings
    options: MendOptions
    apply: bool = False
    rebuild: bool = False
    recipes: Sequence[str] = ()
    source: Path | None = None
    eb_options: Sequence[str] = ()
    new_report_dir: Path | None = None


@dataclass(frozen=True, kw_only=True)
class MendResult:
    """The patches that were proposed for a report, and what came of them."""

    folder: Path
    plans: list[MendPlan]
    changes: PendingChanges
    applied: bool
    rebuild: SavedReport | None = None
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    """For each recipe that was rebuilt, its tests against those of the build that was mended."""

    @property
    def exit_code(self) -> int:
        if self.rebuild:
            return self.rebuild.report.exit_code or int(any(not plan.wanted for plan in self.plans))
        return int(not all(plan.is_complete for plan in self.plans))


def run(
    request: MendRequest, progress: Progress = SILENT, on_planned: Callable[[MendResult], None] = lambda result: None
) -> MendResult:
    """Propose patches, and apply them and rebuild if asked to. `on_planned` is called before the rebuild starts."""
    masker = Masker(os.environ)
    report, folder = load_report(request.report_dir, masker)
    repeated = repeat_request(report, request.settings, request.eb_options)
    settings = build.settings_of(repeated.request)
    eb_info = load_eb_info(settings)
    session = EditSession(eb_info, settings, PendingChanges())
    recipes = find_recipes(request.recipes, eb_info.site, to_edit=request.apply)
    plans = MendPlanner(session, request.options, recipes, request.source, masker, progress).plans(folder, report)
    if request.apply:
        session.changes.commit()
    result = MendResult(folder=folder, plans=plans, changes=session.changes, applied=request.apply)
    on_planned(result)
    if not (request.rebuild and request.apply and session.changes):
        return result
    rebuilt = _rebuild(plans, repeated, request.new_report_dir, progress)
    return replace(result, rebuild=rebuilt, comparisons=compare_rebuild(plans, rebuilt))


def _rebuild(
    plans: Sequence[MendPlan], repeated: RepeatedRequest, folder: Path | None, progress: Progress
) -> SavedReport:
    request = replace(
        repeated.request, recipes=tuple(str(plan.recipe) for plan in plans if plan.recipe and plan.wanted)
    )
    for words, remedy in (
        (repeated.left_out_flags, "`ebmend build` takes them"),
        (repeated.left_out_options, "repeat them after --"),
    ):
        if words:
            progress.warning(f"not taken over from the report: {shlex.join(words)}; {remedy}")
    progress.notice(f"\n{shlex.join(build.command_line(request))}")
    rebuilt = build.run(request, build.BuildOutput(report_dir=folder), progress)
    assert isinstance(rebuilt, SavedReport)  # it is not detached
    return rebuilt
