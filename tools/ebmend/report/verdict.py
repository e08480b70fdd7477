"""What a report proves. Its views, its comments, the bot and `pr status` all take their verdict from here."""

from pathlib import PurePosixPath
from typing import NamedTuple

from ebmend.report.model import BuildRecord, PullRequestRecord, Report, Totals
from ebmend.wording import counted, some_of

WORDS = {
    "success": "SUCCESS",
    "incomplete": "INCOMPLETE",
    "not-tested": "NOT TESTED",
    "tests-ignored": "TEST FAILURES IGNORED",
    "nothing-built": "NOTHING BUILT",
    "failed": "FAILED",
    "interrupted": "INTERRUPTED",
    "skipped": "SKIPPED",
}
"""Each outcome as a comment spells it. `eb --merge-pr` accepts any report that holds the first, so no other does."""

_SKIPS = {
    "test": "the test step was skipped",
    "sanitycheck": "the sanity check was skipped",
    "extensions": "the extensions were skipped",
    "testcases": "the test cases were skipped",
    "build": "the installed software was kept and not built again",
    "checksums": "checksums were ignored",
}
_USABLE = (".eb", ".patch", ".diff", ".py")


class ReportVerdict(NamedTuple):
    """The conclusion about a report, or about one pull request in it."""

    outcome: str
    """A key of `WORDS`: the report's status, unless its success leaves something untested."""
    reservation: str = ""
    """What the outcome alone does not tell. It holds no text from the report."""

    def __str__(self) -> str:
        joint = ", but " if self.outcome == "success" else ": "
        return joint.join(filter(None, (WORDS[self.outcome], self.reservation)))

    @property
    def is_clean(self) -> bool:
        """Whether all was built and tested, and nothing failed."""
        return self.outcome == "success" and not self.reservation


def verdict_of(report: Report, pull: PullRequestRecord | None = None) -> ReportVerdict:
    """Decide from what really ran. With `pull`, the verdict is for that pull request, and else for all of them."""
    if report.status != "success":
        return ReportVerdict(report.status)
    built = [build for build in report.builds if build.status == "success"]
    pulls = [pull] if pull else report.pull_requests
    if untested := [one for one in pulls if one.files and not any(files_used(build, one) for build in built)]:
        whose = "this pull request" if len(pulls) == 1 else f"#{untested[0].number}"
        return ReportVerdict("not-tested", f"the build used no file of {whose}")
    if gaps := dict.fromkeys(gap for build in built for gap in gaps_of(build)):
        return ReportVerdict("incomplete", ", and ".join(gaps))
    if failed := sum(map(failed_count, report.builds)):
        return ReportVerdict("success", f"{counted(failed, 'test')} failed")
    return ReportVerdict("success", "not a clean one" if any(build.causes for build in report.builds) else "")


def gaps_of(build: BuildRecord) -> list[str]:
    """Say what this build left out: steps that a plain `eb` would have run, and tests that never got their turn."""
    gaps = [text for name, text in _SKIPS.items() if name in build.skipped_steps]
    if build.is_partial:
        gaps.append(f"it was resumed and ran {'only some' if build.tests_run == 'some' else 'none'} of its tests")
    if build.status == "success":
        for suites, noun in ((build.dead_files, "test file"), (build.quit_suites, "test command")):
            if suites:
                gaps.append(f"{counted(len(suites), noun)} did not run to the end")
    return gaps


def failed_count(build: BuildRecord) -> int:
    """Count the failed tests. A summary line may count failures that no other line names."""
    totals = build.totals or Totals()
    return max(len(build.failed_tests), totals.failed + totals.errors)


def files_used(build: BuildRecord, pull: PullRequestRecord) -> list[str]:
    """Return those of the pull request's files that are this build's recipe, patches, checksums or easyblocks."""
    path, patches = PurePosixPath(build.path), {PurePosixPath(patch.name).name for patch in build.patches}
    # The site's own copy of a recipe has the same name.
    is_from_tree = not pull.folder or not build.path or path.is_relative_to(pull.folder)

    def is_used(file: PurePosixPath) -> bool:
        if file.suffix == ".py" and file.name not in patches:
            # The first release did not record a build's easyblocks.
            return (
                pull.kind == "easyblocks" if build.easyblocks is None else f"{pull.folder}/{file}" in build.easyblocks
            )
        if file.name == "checksums.json":
            return path.parent == pull.folder / file.parent
        return is_from_tree and (file.name == build.recipe or file.name in patches)

    return [name for name in pull.files if is_used(PurePosixPath(name))]


def unused_files(report: Report, pull: PullRequestRecord) -> str | None:
    """Name the pull request's recipes, patches and easyblocks that no build used. None if there are none."""
    used = {name for build in report.builds if build.was_attempted for name in files_used(build, pull)}
    unused = [name for name in pull.files if name.endswith(_USABLE) and name not in used and name not in pull.deleted]
    return some_of([PurePosixPath(name).name for name in unused]) if unused else None
