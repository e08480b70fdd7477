"""The result of `ebmend retest` as text."""

import contextlib
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ebmend.builds.kept.store import BuildGoneError
from ebmend.cli.next_command import following, suggest_exactly
from ebmend.cli.render.after_report import build_command, command_for_pull_request, resume_command
from ebmend.cli.terminal import say
from ebmend.collection.users import as_typed
from ebmend.errors import EbmendError
from ebmend.report.files import SavedReport, load_report
from ebmend.wording import counted
from ebmend.workflows.retest import RetestedTest, RetestRequest, RetestResult

_STYLES = {"passes": "good", "fails": "bad", "flaky": "warn", "not-run": "warn"}
_REASONS = {"no-such-test": "no such test", "expected-failure": "expected failure"}
_MOST_OUTPUTS = 10
_OUTPUT_LINES = 15
_OUTPUT_LINES_OF_ONE = 100


def print_result(result: RetestResult, request: RetestRequest) -> None:
    """Print each test's verdict, the output of the first failures, and what to do next."""
    if not result.tests:
        say("the report has no failed test; name the tests to run")
        return
    with_output = [test for test in result.tests if test.output and not test.reason][:_MOST_OUTPUTS]
    for test in result.tests:
        say((f"{test.verdict:<9}", _STYLES[test.verdict]), test.id, (_count(test), "dim"))
        if test in with_output:
            _print_output(test.output, _OUTPUT_LINES_OF_ONE if len(result.tests) == 1 else _OUTPUT_LINES)
    count = Counter(test.verdict for test in result.tests)
    words = {"passes": "passing", "fails": "failing", "flaky": "flaky", "not-run": "not run"}
    parts = (f"{count[verdict]:,} {word}" for verdict, word in words.items() if count[verdict])  # type: ignore[index]
    say((f"{counted(len(result.tests), 'test')}: {', '.join(parts)}", "bold"))
    with contextlib.suppress(EbmendError):  # the report was deleted meanwhile
        saved = load_report(request.report_dir)
        recipes = {test.recipe for test in result.tests}
        for build in saved.report.builds:
            if build.recipe in recipes and build.status == "interrupted":
                say((f"the build of {build.recipe} was interrupted, so some of its tests may never have run", "warn"))
        if commands := _next_commands(result, request, saved):
            suggest_exactly(*commands)


@contextlib.contextmanager
def naming_the_build_command(report_dir: Path) -> Iterator[None]:
    """If a kept build turns out to be gone, make the hint the command that builds it again as the report's did."""
    try:
        yield
    except BuildGoneError as error:
        saved = load_report(report_dir)
        recipes = [Path(build.path) for build in saved.report.builds if build.recipe == error.recipe]
        if saved.report.pull_requests:  # its recipes are copies in the cache
            error.hint = "build the pull request again, with --keep-build"
        elif recipes:
            program, verb, *rest = build_command(saved, recipes[:1], resume=False)
            keep = [] if "--keep-build" in rest else ["--keep-build"]
            error.hint = f"build it again: {shlex.join([program, verb, *keep, *rest])}"
        raise


def _count(test: RetestedTest) -> str:
    parts = [f"passed {test.passed} of {test.runs} runs"] if test.runs > 1 else []
    if test.reason:
        parts.append(_REASONS[test.reason])
    elif test.skipped:
        parts.append(f"skipped {counted(test.skipped, 'time')}" if test.runs else "skipped")
    return f" ({', '.join(parts)})" if parts else ""


def _print_output(output: str, most: int) -> None:
    lines = [line for line in output.splitlines() if line.strip()]
    if len(lines) > most:  # a crash is told at the start, and an exception at the end
        lines = [*lines[:3], "...", *lines[4 - most :]]
    for line in lines:
        say((f"    | {line[:300]}", "dim"))


def _next_commands(result: RetestResult, request: RetestRequest, saved: SavedReport) -> list[list[str]]:
    verdicts, recipes = {test.verdict for test in result.tests}, {test.recipe for test in result.tests}
    builds = [build for build in saved.report.builds if build.recipe in recipes]
    if saved.report.pull_requests:  # its recipes are copies in the cache, which are not for editing
        return [*filter(None, [command_for_pull_request(saved)])]
    if request.patches:
        has_helped = not verdicts & {"fails", "flaky"} and any(test.runs or test.skipped for test in result.tests)
        if not has_helped or not (resume := resume_command(saved, builds)):
            return []
        recipe = as_typed(Path(builds[0].path))
        return [*(following("patch", "add", patch, recipe) for patch in request.patches), resume]
    if "fails" in verdicts:
        return [following("mend", request.report_dir)]
    if "flaky" in verdicts:
        return [following("history", "flaky")]
    passing = {test.id for test in result.tests if test.verdict == "passes"}
    if all(
        build.status == "interrupted" or (build.status == "failed" and passing and passing >= set(build.failed_tests))
        for build in builds
    ):
        return [*filter(None, [resume_command(saved, builds)])]
    return []
