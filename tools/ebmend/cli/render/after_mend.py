"""What to do after `ebmend mend`: apply its proposals, build again, or go on from the rebuild's report."""

import contextlib
import sys
from collections.abc import Sequence

from ebmend.cli.next_command import MOST_NAMED, suggest_again, suggest_exactly
from ebmend.cli.render.after_report import build_command, has_test_patches, kept_build_of, retest_command, suggest_after
from ebmend.cli.terminal import say
from ebmend.errors import EbmendError
from ebmend.mend.plan import MendPlan
from ebmend.report.files import SavedReport, load_report
from ebmend.report.model import BuildRecord
from ebmend.views import words
from ebmend.wording import counted, some_of
from ebmend.workflows.mend import MendRequest, MendResult

_REPEATS = 5


def suggest_after_mend(result: MendResult, request: MendRequest) -> None:
    """Name the next command, if there is one."""
    with contextlib.suppress(EbmendError):  # the report was deleted meanwhile
        if result.rebuild:
            suggest_after(result.rebuild)
        elif not result.earlier_rounds:  # else the last round found nothing to do, and no command will
            _suggest_rebuild(result, request, load_report(result.folder))


def _suggest_rebuild(result: MendResult, request: MendRequest, saved: SavedReport) -> None:
    skips = [test for plan in result.plans for test in _needed_skips(plan)]
    # The suite that an interruption cut short has no fault.
    with_dead = [plan for plan in result.plans if _fatal_suites(plan) and saved.report.status != "interrupted"]
    dead = [suite for plan in with_dead for suite in _fatal_suites(plan)]
    if not all(plan.outlook and plan.outlook.can_exclude for plan in with_dead):
        _suggest_mending_by_hand(dead, result, saved)
        return
    plans = [plan for plan in result.plans if plan.is_worth_rebuilding or _needed_skips(plan) or plan in with_dead]
    if not plans:
        if saved.report.status != "interrupted" and (dead := [s for plan in result.plans for s in _open_suites(plan)]):
            _suggest_mending_by_hand(dead, result, saved)
            return
        _suggest_second_look([plan for plan in result.plans if _may_pass_as_it_is(plan)], saved)
        return
    added = [word for flag, names in (("--skip", skips), ("--exclude", dead)) for n in names for word in (flag, n)]
    if len(skips) + len(dead) > MOST_NAMED or (result.refusals and not added):
        return
    builds = _builds_of(plans, saved)
    are_patches = all(edit.is_patch for plan in plans for edit in plan.wanted_edits)
    can_resume = are_patches and bool(builds) and all(map(kept_build_of, builds))
    if unpatched := sum(_too_many(plan) for plan in plans if not _needed_skips(plan)):
        say((f"the build can pass only if you mend or skip {counted(unpatched, 'more test')}", "warn"))
    if result.applied and not added:
        if not request.rebuild:
            suggest_exactly(build_command(saved, [plan.recipe for plan in plans if plan.recipe], resume=can_resume))
        return
    flags = ["--apply", "--rebuild"]
    if can_resume and not request.rebuild:
        flags += ["--resume", "--keep-build"] if any(map(has_test_patches, builds)) else ["--resume"]
    if dead:
        remedy = "mend that by hand, or exclude it as this command does"
        say((f"{some_of(dead)} died without a failed test, so no skip can help: {remedy}", "warn"))
    if skips:
        say(
            (f"the build can pass only if you skip {counted(len(skips), 'failing test')}, as this command does", "warn")
        )
    suggest_again(*(flag for flag in flags if flag not in sys.argv), *added)


def _suggest_mending_by_hand(dead: Sequence[str], result: MendResult, saved: SavedReport) -> None:
    """Name the build that is to follow. Before it, the patches for the other causes are to be applied."""
    say((f"{some_of(dead)} died without a failed test, which you must mend by hand first", "warn"))
    plans = [plan for plan in result.plans if plan.recipe]
    if not result.applied and any(plan.has_changes for plan in plans):
        suggest_again(*({"--apply"} - {*sys.argv}))
    elif plans:
        is_kept = all(map(kept_build_of, _builds_of(plans, saved)))
        suggest_exactly(build_command(saved, [plan.recipe for plan in plans if plan.recipe], resume=is_kept))


def _open_suites(plan: MendPlan) -> list[str]:
    """The dead suites that no failed test explains, and that the recipe has not excluded since."""
    if plan.outlook and plan.outlook.max_failed_tests is not None:
        return plan.outlook.dead_suites
    return [] if plan.found.failed_tests else plan.found.dead_suites


def _suggest_second_look(plans: Sequence[MendPlan], saved: SavedReport) -> None:
    """Of tests that have passed since, learn first whether they fail now and then. After that, build again."""
    builds = [build for build in _builds_of(plans, saved) if build.status != "success"]
    if not builds or saved.report.pull_requests:
        return
    kept = kept_build_of(builds[0])
    retests = [record for build in builds for record in words.plain_retests(build).values()]
    if kept and any(record.verdict == "passes" and record.runs < _REPEATS for record in retests):
        suggest_exactly(retest_command(saved, kept, "--repeat", str(_REPEATS)))
    else:
        recipes = [plan.recipe for plan in plans if plan.recipe]
        suggest_exactly(build_command(saved, recipes, resume=all(map(kept_build_of, builds))))


def _builds_of(plans: Sequence[MendPlan], saved: SavedReport) -> list[BuildRecord]:
    return [build for build in saved.report.builds if any(build.recipe == plan.name for plan in plans)]


def _may_pass_as_it_is(plan: MendPlan) -> bool:
    return bool(plan.outlook and plan.outlook.flaky and plan.since_build.is_known and not _too_many(plan))


def _too_many(plan: MendPlan) -> int:
    """How many more tests will fail than the recipe tolerates. One that may be flaky does not count."""
    if not (outlook := plan.outlook) or not plan.since_build.is_known:
        return 0
    return max(outlook.left - len(outlook.flaky) - (outlook.max_failed_tests or 0), 0)


def _needed_skips(plan: MendPlan) -> list[str]:
    """The tests whose skips were not asked for, if the recipe tolerates too few failures without them."""
    flaky = plan.outlook.flaky if plan.outlook else ()
    tests = [test for one in plan.proposals if not one.is_wanted for test in one.tests if test not in flaky]
    return tests if 0 < _too_many(plan) <= len(tests) else []


def _fatal_suites(plan: MendPlan) -> list[str]:
    """The dead suites that fail the build whatever is skipped, unless a patch may have mended them since."""
    if not (outlook := plan.outlook) or outlook.tolerates_dead_suites:
        return []
    return outlook.dead_suites if plan.since_build.is_known or outlook.must_fail else []
