"""The result of `ebmend retest` as text."""

import shlex
from collections import Counter

from ebmend.cli.terminal import say
from ebmend.wording import counted
from ebmend.workflows.retest import RetestedTest, RetestRequest, RetestResult

_STYLES = {"passes": "good", "fails": "bad", "flaky": "warn", "not-run": "warn"}
_MOST_OUTPUTS = 10
_OUTPUT_LINES = 15
_OUTPUT_LINES_OF_ONE = 100


def print_result(result: RetestResult, request: RetestRequest) -> None:
    """Print each test's verdict, the output of the first failures, and what to do next."""
    if not result.tests:
        say("the report has no failed test; name the tests to run")
        return
    with_output = [test for test in result.tests if test.output][:_MOST_OUTPUTS]
    for test in result.tests:
        say((f"{test.verdict:<9}", _STYLES[test.verdict]), test.id, (_count(test), "dim"))
        if test in with_output:
            _print_output(test.output, _OUTPUT_LINES_OF_ONE if len(result.tests) == 1 else _OUTPUT_LINES)
    count = Counter(test.verdict for test in result.tests)
    words = {"passes": "passing", "fails": "failing", "flaky": "flaky", "not-run": "not run"}
    parts = (f"{count[verdict]:,} {word}" for verdict, word in words.items() if count[verdict])  # type: ignore[index]
    say((f"{counted(len(result.tests), 'test')}: {', '.join(parts)}", "bold"))
    if command := _next_command(result, request):
        say(("next: ", "dim"), command)


def _count(test: RetestedTest) -> str:
    parts = [f"passed {test.passed} of {test.runs} runs"] if test.runs > 1 else []
    parts += [f"skipped {counted(test.skipped, 'time')}" if test.runs else "skipped"] if test.skipped else []
    return f" ({', '.join(parts)})" if parts else ""


def _print_output(output: str, most: int) -> None:
    lines = [line for line in output.splitlines() if line.strip()]
    if len(lines) > most:  # a crash is told at the start, and an exception at the end
        lines = [*lines[:3], "...", *lines[4 - most :]]
    for line in lines:
        say((f"    | {line[:300]}", "dim"))


def _next_command(result: RetestResult, request: RetestRequest) -> str | None:
    report, recipe = str(request.report_dir), result.tests[0].recipe
    verdicts = {test.verdict for test in result.tests}
    if request.patches and not verdicts & {"fails", "flaky"}:
        commands = [["ebmend", "patch", "add", str(patch), recipe] for patch in request.patches]
        return " && ".join(map(shlex.join, [*commands, ["ebmend", "build", recipe, "--resume", report]]))
    if "fails" in verdicts and not request.patches:
        return shlex.join(["ebmend", "mend", report])
    return "ebmend history flaky" if "flaky" in verdicts else None
