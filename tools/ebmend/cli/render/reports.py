"""A report as text."""

from collections.abc import Sequence
from pathlib import Path

from ebmend.cli.render.causes import print_causes
from ebmend.cli.terminal import TerminalProgress, indented, say
from ebmend.progress import optional
from ebmend.report.model import BuildRecord, Report, RetestRecord
from ebmend.views import words
from ebmend.wording import duration

_EXCERPT_LINES = 12
_MOST_TESTS = 10


def print_report(report: Report, folder: Path) -> None:
    """Print the verdict, each build with its causes, and where the files are. A fault in this stops no upload."""
    with optional(f"the report in {folder} could not be shown", TerminalProgress()):
        _print_report(report, folder)


def _print_report(report: Report, folder: Path) -> None:
    lead = words.lead(report)
    rest = " ".join(lead.split()) if lead else words.tally(report)
    say((words.verdict(report), words.tone(report)), words.after_verdict(report), rest)
    if lead:
        say((words.tally(report), "dim"))
    for pull in report.pull_requests:
        say((f"from {words.pull_request(pull)}", "dim"))
    for build in report.builds:
        _print_build(build, folder)
    say(f"report: {folder / 'report.md'}")
    if (folder / "report.html").exists():
        say(f"page:   {folder / 'report.html'}")


def _print_build(build: BuildRecord, folder: Path) -> None:
    time = f" ({duration(build.seconds)})" if build.steps else ""
    say(f"  {build.recipe}: ", (words.outcome(build), words.build_tone(build)), (time, "dim"))
    for note in (*build.notes, *build.warnings):
        say(indented(note, 4))
    if resumed := words.resumption(build):
        say(f"    resumed from {build.resumed_from}. {resumed}")
    for number, job, files, time, end in words.shard_rows(build):
        say(f"    shard {number}: job {job}, {files} of the test files in {time}, {end}")
    if build.causes:
        print_causes(build.causes, indent=4, folder=folder)
    if not words.is_explained(build):
        _print_output(build)
    if totals := words.totals(build):
        say(f"    {totals}")
    explained = {test for cause in build.causes for test in cause.tests}
    _print_tests("failed", [test for test in build.failed_tests if test not in explained])
    _print_tests("failed, and then passed", build.flaky_tests)
    _print_tests("known to be flaky", build.known_flaky)
    _print_tests("retested since", [*map(_retest_line, build.retests or ())])
    if comparison := build.comparison:
        say("    against the last build: ", (words.news(build, comparison), "bold"))
        say((f"      the {words.base_name(comparison)}, on {words.base(comparison)}", "dim"))
        _print_tests(words.NEWLY_FAILING, comparison.new_failures if comparison.base.tests else ())
    # What eb prints is the whole point of options such as -x.
    shown = "console.log" if build.status == "nothing-built" else "easybuild.log"
    if words.build_tone(build) != "good" and (log := build.logs.get(shown) or build.logs.get("console.log")):
        say((f"    log: {folder / log}", "dim"))


def _retest_line(record: RetestRecord) -> str:
    patches = f", with {words.retest_patches(record)}" if record.patches else ""
    return f"{record.test}: {words.retest_runs(record)}{patches}"


def _print_output(build: BuildRecord) -> None:
    if build.error and build.error.strip() not in (cause.headline for cause in build.causes):
        say(indented(build.error[:1000].strip(), 4))
    if "command.log" in build.logs and build.excerpt:
        for line in build.excerpt.split("\n")[-_EXCERPT_LINES:]:
            say((f"    | {line}", "dim"))


def _print_tests(title: str, tests: Sequence[str]) -> None:
    if tests:
        say(f"    {title}:")
        for test in tests[:_MOST_TESTS]:
            say(indented(test, 6))
        if len(tests) > _MOST_TESTS:
            say((f"      and {len(tests) - _MOST_TESTS:,} more", "dim"))
