"""From a report to patches and edits, and on request to a build that shows whether they help."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.masking import Masker
from ebmend.mend.edits.trial import EditTrial, JudgedEdit
from ebmend.mend.plan import MendPlan, MendPlanner, compare_rebuild
from ebmend.mend.propose import MendOptions
from ebmend.mend.repeat import RepeatedRequest, repeat_request
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import find_recipes
from ebmend.report.files import SavedReport, load_report
from ebmend.report.model import BuildRequest
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from ebmend.triage.compare import Comparison
from ebmend.workflows import build

_NEEDING_ROBOT = ("add-dependency", "add-extension")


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
    resume: bool = False
    rounds: int = 1
    force: bool = False
    keep_build: bool = False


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
    earlier_rounds: tuple["MendResult", ...] = ()
    judged: Sequence[JudgedEdit] = ()
    """The edits of all rounds that a rebuild has tried."""

    @property
    def refusals(self) -> dict[str, str]:
        """For each recipe that was not rebuilt because that must fail, the reason."""
        return {plan.name: plan.outlook.must_fail for plan in self.plans if plan.outlook and plan.outlook.must_fail}

    @property
    def exit_code(self) -> int:
        if self.rebuild:
            return self.rebuild.report.exit_code or int(
                bool(self.refusals) or any(not plan.is_worth_rebuilding for plan in self.plans)
            )
        return int(bool(self.refusals) or bool(self.earlier_rounds) or not all(plan.is_complete for plan in self.plans))


def run(
    request: MendRequest,
    progress: Progress = SILENT,
    on_planned: Callable[[MendResult], None] = lambda result: None,
    on_rebuilt: Callable[[MendResult], None] = lambda result: None,
) -> MendResult:
    """Propose patches, and apply them and rebuild if asked to. A rebuild that fails is mended in the next round.

    In each round, `on_planned` is called before the rebuild starts, and `on_rebuilt` when it has ended.
    """
    masker, rounds = Masker(os.environ), list[MendResult]()
    saved = load_report(request.report_dir, masker)
    repeated = repeat_request(saved.report, request.settings, request.eb_options)
    will_rebuild = request.rebuild and request.apply
    is_tolerant = request.force or "--ignore-test-failure" in repeated.request.eb_options
    options = request.options._replace(will_rebuild=will_rebuild and not is_tolerant)
    trials: dict[str, EditTrial] = {}
    will_resume = request.resume and will_rebuild
    if will_rebuild:  # before anything is changed
        build.require_startable(repeated.request, build.BuildOutput(report_dir=request.new_report_dir), progress)
    while True:
        session = _session(repeated.request)
        recipes = find_recipes(request.recipes, session.eb_info.site, to_edit=request.apply)
        planner = MendPlanner(session, options, recipes, request.source, masker, progress)
        if will_resume and not rounds:  # before the proofs, which can take long
            _require_resumable(_with_failed_tests(planner, saved), saved, repeated.request, progress)
        all_plans = planner.plans(saved.folder, saved.report)
        result = MendResult(folder=saved.folder, plans=all_plans, changes=session.changes, applied=request.apply)
        plans = [plan for plan in all_plans if plan.is_worth_rebuilding and plan.name not in result.refusals]
        resume = str(saved.folder) if will_resume and _can_resume(plans, saved, trials) else None
        if resume:  # of a build that failed before its tests, only now is it known that it is to be resumed
            kept = {record.recipe for record in saved.report.builds if record.kept_build}
            edited = [plan.recipe for plan in plans if plan.recipe and plan.edits and plan.name in kept]
            _require_resumable(edited, saved, repeated.request, progress)
        if request.apply:
            session.changes.commit()
        on_planned(result)
        has_got_on = True
        if will_rebuild and plans and (result.changes or any(plan.since_build.tests for plan in plans)):
            if any(edit.rule in _NEEDING_ROBOT for plan in plans for edit in plan.wanted_edits):
                repeated = repeated._replace(request=_with_robot(repeated.request))
            keep_build = request.keep_build or repeated.request.keep_build
            resumed = repeated._replace(request=replace(repeated.request, resume=resume, keep_build=keep_build))
            saved = _rebuild(plans, resumed, request.new_report_dir, progress)
            result = replace(result, rebuild=saved, comparisons=compare_rebuild(result.plans, saved))
            on_rebuilt(result)
            for plan in plans if saved.report.status != "interrupted" else ():
                trial = trials.setdefault(plan.name, EditTrial(plan.name, session, progress))
                trial.add(plan.wanted_edits, plan.edited, plan.failed_step)
                has_got_on &= trial.judge(next((one for one in saved.report.builds if one.recipe == plan.name), None))
        if not result.rebuild or saved.report.status != "failed" or not has_got_on or len(rounds) + 1 >= request.rounds:
            judged = [edit for trial in trials.values() for edit in trial.judged]
            return replace(result, earlier_rounds=tuple(rounds), judged=judged)
        rounds.append(result)
        # The tests and files that the user named have been dealt with.
        tried = {(plan.name, edit.action) for plan in plans for edit in plan.wanted_edits}
        options = options._replace(skips=(), excludes=(), tried=options.tried | tried)


def _with_failed_tests(planner: MendPlanner, saved: SavedReport) -> list[Path]:
    failed = [record for record in saved.report.builds if record.failed_tests or record.dead_suites]
    is_only = sum(bool(record.causes) for record in saved.report.builds) <= 1
    return [planner.locate(saved.report, record, is_only=is_only) for record in failed]


def _require_resumable(recipes: Sequence[Path], saved: SavedReport, request: BuildRequest, progress: Progress) -> None:
    """Refuse before a recipe is changed. New patches and excluded tests make no difference to the answer."""
    if recipes:
        build.require_resumable(replace(request, recipes=tuple(map(str, recipes)), resume=str(saved.folder)), progress)


def _can_resume(plans: Sequence[MendPlan], saved: SavedReport, trials: Mapping[str, EditTrial]) -> bool:
    """A kept build can go on with other patches, but not with other dependencies or flags."""
    edits = [edit for plan in plans for edit in plan.wanted_edits]
    edits += (one.edit for trial in trials.values() for one in trial.judged if one.outcome == "taken back")
    kept = {record.recipe for record in saved.report.builds if record.kept_build}
    return all(edit.is_patch for edit in edits) and any(plan.name in kept for plan in plans)


def _with_robot(request: BuildRequest) -> BuildRequest:
    has_robot = any(word.partition("=")[0] in ("--robot", "-r") for word in request.eb_options)
    return request if has_robot else replace(request, eb_options=("--robot", *request.eb_options))


def _session(request: BuildRequest) -> EditSession:
    settings = build.settings_of(request)
    return EditSession(load_eb_info(settings), settings, PendingChanges())


def _rebuild(
    plans: Sequence[MendPlan], repeated: RepeatedRequest, folder: Path | None, progress: Progress
) -> SavedReport:
    request = replace(repeated.request, recipes=tuple(str(plan.recipe) for plan in plans))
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
