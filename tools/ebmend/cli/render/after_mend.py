"""What to do after `ebmend mend`: apply its proposals, build again, or go on from the rebuild's report."""

import contextlib
import sys

from ebmend.cli.next_command import MOST_NAMED, suggest_again, suggest_exactly
from ebmend.cli.render.after_report import build_command, has_test_patches, kept_build_of, suggest_after
from ebmend.cli.terminal import say
from ebmend.errors import EbmendError
from ebmend.mend.plan import MendPlan
from ebmend.report.files import SavedReport, load_report
from ebmend.wording import counted
from ebmend.workflows.mend import MendRequest, MendResult


def suggest_after_mend(result: MendResult, request: MendRequest) -> None:
    """Name the next command, if there is one."""
    with contextlib.suppress(EbmendError):  # the report was deleted meanwhile
        if result.rebuild:
            suggest_after(result.rebuild)
        elif not result.earlier_rounds:  # else the last round found nothing to do, and no command will
            _suggest_rebuild(result, request, load_report(result.folder))


def _suggest_rebuild(result: MendResult, request: MendRequest, saved: SavedReport) -> None:
    skips = [test for plan in result.plans for test in _needed_skips(plan)]
    plans = [plan for plan in result.plans if plan.is_worth_rebuilding or _needed_skips(plan)]
    if not plans or len(skips) > MOST_NAMED or (result.refusals and not skips):
        return
    builds = [build for build in saved.report.builds if any(build.recipe == plan.name for plan in plans)]
    are_patches = all(edit.is_patch for plan in plans for edit in plan.wanted_edits)
    can_resume = are_patches and bool(builds) and all(map(kept_build_of, builds))
    if result.applied and not skips:
        if not request.rebuild:
            suggest_exactly(build_command(saved, [plan.recipe for plan in plans if plan.recipe], resume=can_resume))
        return
    flags = ["--apply", "--rebuild"]
    if can_resume and not request.rebuild:
        flags += ["--resume", "--keep-build"] if any(map(has_test_patches, builds)) else ["--resume"]
    if skips:
        say(
            (f"the build can pass only if you skip {counted(len(skips), 'failing test')}, as this command does", "warn")
        )
    suggest_again(*(flag for flag in flags if flag not in sys.argv), *(w for test in skips for w in ("--skip", test)))


def _needed_skips(plan: MendPlan) -> list[str]:
    """The tests whose skips were not asked for, if the recipe tolerates too few failures without them."""
    if not (outlook := plan.outlook) or not plan.since_build.is_known:
        return []
    tests = [test for proposal in plan.proposals if not proposal.is_wanted for test in proposal.tests]
    tolerated = outlook.max_failed_tests or 0
    return tests if outlook.left > tolerated >= outlook.left - len(tests) else []
