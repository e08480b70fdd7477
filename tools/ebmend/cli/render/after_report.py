"""What to do next with a report: retest, mend, resume, audit, build in full, upload, or open a pull request."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ebmend.builds.kept.model import KeptBuild
from ebmend.builds.kept.store import KeptStore
from ebmend.builds.seal import is_own
from ebmend.cli.next_command import MOST_NAMED, following, suggest_exactly
from ebmend.collection.users import as_typed
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.mend.repeat import repeat_request, without_skips, without_stop
from ebmend.report.files import SavedReport, is_being_written, load_report
from ebmend.report.model import BuildRecord, BuildRequest, Report
from ebmend.report.verdict import gaps_of, verdict_of


def suggest_after(saved: SavedReport, *, may_audit: bool = True) -> None:
    """Name the next command, if there is one. No fault in finding it may change the exit code of a build."""
    with contextlib.suppress(EbmendError, OSError):
        if not is_being_written(saved.folder) and (command := _next_command(saved, may_audit)):
            suggest_exactly(command)


def _next_command(saved: SavedReport, may_audit: bool) -> list[str] | None:
    report, folder = saved.report, as_typed(saved.folder)
    unsure = [build for build in report.builds if build.failed_tests and not build.retests]
    if report.status != "interrupted" and unsure and (kept := kept_build_of(unsure[0])):
        return retest_command(saved, kept)
    if report.pull_requests:
        return command_for_pull_request(saved)
    if report.status == "interrupted":
        return resume_command(saved, [build for build in report.builds if build.status == "interrupted"])
    if any(map(_has_failure, report.builds)):
        return following("mend", folder)
    built = [build for build in report.builds if build.requested and _is_users_recipe(build, report)]
    if report.status not in ("success", "nothing-built") or not 0 < len(built) <= MOST_NAMED:
        return None
    if may_audit and len(built) == 1 and _is_worth_auditing(built[0]):
        return following("patch", "audit", as_typed(Path(built[0].path)), "--report", folder, *_places(report))
    if unfinished := [build for build in built if gaps_of(build) or _was_stopped(build, report)]:
        return _whole_build_command(saved, unfinished)
    if not verdict_of(report).is_clean:
        return None
    return following("pr", "new", *(as_typed(Path(build.path)) for build in built), *_places(report))


def _has_failure(build: BuildRecord) -> bool:
    has_failed_step = build.status == "tests-ignored" or (build.status == "failed" and build.steps)
    return bool(build.failed_tests or build.dead_suites or has_failed_step)


def _was_stopped(build: BuildRecord, report: Report) -> bool:
    """Whether eb was told to end this build after some step."""
    options = report.request.eb_options if report.request else ()
    return build.status == "nothing-built" and bool(build.steps) and without_stop(options) != options


def _is_worth_auditing(build: BuildRecord) -> bool:
    """Not if it went on from a build that passed with all of these patches, as the audit followed that one."""
    if build.status != "success" or build.skipped_steps or not has_test_patches(build) or not kept_build_of(build):
        return False
    with contextlib.suppress(EbmendError):  # the earlier report is gone
        for earlier in load_report(Path(build.resumed_from)).report.builds if build.resumed_from else ():
            if earlier.recipe == build.recipe and earlier.status == "success" and not earlier.skipped_steps:
                return not {patch.sha256 for patch in build.patches} <= {patch.sha256 for patch in earlier.patches}
    return True


def _whole_build_command(saved: SavedReport, builds: Sequence[BuildRecord]) -> list[str]:
    """The command that builds the recipes with no step and no test left out, in their kept builds if they have any."""
    is_kept = any(map(kept_build_of, builds))
    request = _request(saved, [Path(build.path) for build in builds], resume=is_kept)
    options = without_skips(without_stop(request.eb_options), [step for one in builds for step in one.skipped_steps])
    return _command_line(replace(request, eb_options=options, tests="all" if is_kept else request.tests))


def retest_command(saved: SavedReport, kept: KeptBuild, *words: str) -> list[str]:
    """The command that runs tests of a kept build again, on the host that has it."""
    runner = [] if kept.host == os.uname().nodename else ["--runner", "slurm"]
    return following("retest", as_typed(saved.folder), *words, *runner)


def _places(report: Report) -> list[str]:
    """The flags that told the build where its sources and recipes are."""
    request = repeat_request(report, Settings.load(), ()).request
    values = {"--prefix": request.prefix, "--sourcepath": request.sourcepath, "--robot-paths": request.robot_paths}
    return [word for flag, value in values.items() if value for word in (flag, value)]


def command_for_pull_request(saved: SavedReport) -> list[str] | None:
    """Upload the report of a pull request's build, and after that look at the reports of all hosts."""
    pull = saved.report.pull_requests[0]
    if saved.report.status in ("nothing-built", "interrupted") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", pull.repo):
        return None
    if (saved.folder / "upload.json").exists():
        return following("pr", "status", f"{pull.repo}#{pull.number}")
    return following("report", "upload", as_typed(saved.folder))


def resume_command(saved: SavedReport, builds: Sequence[BuildRecord]) -> list[str] | None:
    """The command that goes on in these builds with the report's options. None unless one of them is kept."""
    if saved.report.pull_requests or not any(map(kept_build_of, builds)):
        return None
    return build_command(saved, [Path(build.path) for build in builds], resume=True)


def resume_with_new_patches(recipe: Path, digests: Sequence[str | None], settings: Settings) -> list[str] | None:
    """The command that resumes the recipe's kept build, if that had other patches than those with these SHA-256s."""
    if not (kept := KeptStore(settings.data_dir).latest_of(recipe.name)):
        return None
    saved = load_report(Path(kept.report_dir))
    # A recipe of the same name in another repository may be built with other options, or into another place.
    own = (build for build in saved.report.builds if os.path.realpath(build.path) == os.path.realpath(recipe))
    built = [[patch.sha256 for patch in build.patches] for build in own if build.kept_build == kept.id]
    if saved.report.pull_requests or not built or list(digests) in built:
        return None
    return build_command(saved, [recipe], resume=True, settings=settings)


def build_command(
    saved: SavedReport, recipes: Sequence[Path], *, resume: bool, settings: Settings | None = None
) -> list[str]:
    """The command that builds the recipes with those of the report's options that are safe to repeat."""
    return _command_line(_request(saved, recipes, resume=resume, settings=settings))


def _request(
    saved: SavedReport, recipes: Sequence[Path], *, resume: bool, settings: Settings | None = None
) -> BuildRequest:
    request = repeat_request(saved.report, settings or Settings.load(), ()).request
    names = tuple(str(as_typed(path.absolute())) for path in recipes)
    return replace(request, recipes=names, resume=str(as_typed(saved.folder)) if resume else None)


def _command_line(request: BuildRequest) -> list[str]:
    from ebmend.workflows.build import command_line

    return command_line(request)


def kept_build_of(build: BuildRecord) -> KeptBuild | None:
    """The user's kept build of this record, on whichever host. None if there is none any more."""
    with contextlib.suppress(EbmendError, OSError):
        return KeptStore(Settings.load().data_dir).of_build(build, on_any_host=True)
    return None


def has_test_patches(build: BuildRecord) -> bool:
    """Whether a patch skips or loosens tests, so that an audit in the kept build has something to try."""
    return any(patch.weakened_tests for patch in build.patches)


def _is_users_recipe(build: BuildRecord, report: Report) -> bool:
    """One that the user named by its path or has in their folder, and not one that was found on the robot path."""
    request, directory = report.request, report.directory
    if not request or not directory or not is_own(request, directory, Settings.load().data_dir):
        return False
    path, places = Path(build.path), (os.path.abspath(Path(directory, name)) for name in (".", *request.recipes))
    return any(map(path.is_relative_to, places)) and path.is_file()
