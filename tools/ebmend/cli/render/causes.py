"""Causes, totals and comparisons as text."""

import os
from collections.abc import Sequence
from pathlib import Path

from ebmend.cli.terminal import indented, say
from ebmend.report.model import Cause, Totals
from ebmend.triage.compare import Comparison
from ebmend.triage.results import suite_key
from ebmend.wording import counted, duration

_MOST_CAUSES = 10
_MOST_TESTS = 5
_MOST_LISTED = 20
_EXCERPT_LINES = 10
_LISTS = {
    "new_failures": ("new failures", "bad"),
    "still_failing": ("still failing", "warn"),
    "fixed": ("fixed", "good"),
    "now_skipped": ("failed before, now skipped", "warn"),
    "not_run": ("not run, as their suite died or was left out", "warn"),
    "removed": ("removed", "dim"),
    "added": ("added", "dim"),
}


def _around_headline(cause: Cause) -> list[str]:
    lines = cause.excerpt.splitlines()
    words = cause.headline[:30]
    at = next((n for n, line in reversed(list(enumerate(lines))) if words in " ".join(line.split())), len(lines))
    end = min(at + 4, len(lines))
    return [line for line in lines[max(end - _EXCERPT_LINES, 0) : end] if line.strip()]


def print_causes(causes: Sequence[Cause], *, indent: int = 0, folder: Path | None = None) -> None:
    """Print the most important causes. `folder` is that of the report whose logs they name."""

    def line(label: str, text: str, style: str = "") -> None:
        say(
            " " * (indent + 2),
            (label, "dim"),
            (indented(text, indent + 2 + len(label)).lstrip(" ") if label else text, style),
        )

    for number, cause in enumerate(causes[:_MOST_CAUSES]):
        if number:
            say()
        say(" " * indent, (f"{cause.kind}: ", "bad"), (cause.headline, "bold"))
        if cause.path:
            times = cause.occurrences
            more = f", and {counted(times - 1, 'more time')}" if times > max(len(cause.tests), 1) else ""
            line(
                "at     ",
                os.path.join(folder or "", cause.path) + (f":{cause.line}" if cause.line else "") + more,
            )
        for text in _around_headline(cause) if number < 3 else ():
            line("", f"| {text}", "dim")
        if tests := cause.tests:
            rest = [f"and {len(tests) - _MOST_TESTS:,} more"] * (len(tests) > _MOST_TESTS)
            line("test   " if len(tests) == 1 else "tests  ", "\n".join([*tests[:_MOST_TESTS], *rest]))
        for label, text in (("rerun  ", cause.rerun or ""), ("remedy ", cause.remedy or "")):
            if text:
                line(label, text)
    if len(causes) > _MOST_CAUSES:
        say()
        say(
            (
                f"{' ' * indent}and {counted(len(causes) - _MOST_CAUSES, 'more cause')}; --format json has them all",
                "dim",
            )
        )


def totals_text(totals: Totals, deltas: Totals | None = None) -> str:
    """The counts of tests as one line, with their changes against a baseline."""

    def part(key: str, text: str) -> str:
        delta = getattr(deltas, key, 0)
        size = duration(abs(delta)) if key == "seconds" else f"{abs(delta):,.0f}"
        return f"{text} ({'+' if delta > 0 else '-'}{size})" if delta else text

    counts = totals._asdict()
    states = {key: f"{counts[key]:,} {key}" for key in ("passed", "failed", "errors", "skipped", "flaky")}
    states["errors"] = counted(totals.errors, "error")
    shown = [part(key, text) for key, text in states.items() if counts[key] or getattr(deltas, key, 0)]
    sizes = [part(key, counted(counts[key], key[:-1])) for key in ("runs", "suites", "files")]
    sizes.append(part("seconds", duration(totals.seconds)))
    return f"{part('tests', counted(totals.tests, 'test'))}: {', '.join(shown) or 'none'}; {', '.join(sizes)}"


def print_tests(title: str, tests: Sequence[str], style: str = "", most: int = _MOST_LISTED) -> None:
    """Print a titled list of tests, unless it is empty."""
    if tests:
        say((f"{title} ({len(tests):,})", style))
        for test in tests[:most]:
            say(f"  {test}")
        if len(tests) > most:
            say((f"  and {len(tests) - most:,} more", "dim"))


def print_comparison(comparison: Comparison, left_out: Sequence[str] = ()) -> None:
    """Print the tests whose results differ from the baseline. `left_out` are the suites that a resume did not run."""
    passed_suites = set(map(suite_key, left_out))
    passed = dict.fromkeys(test for test in comparison.not_run if suite_key(test.partition("::")[0]) in passed_suites)
    for key, (title, style) in _LISTS.items():
        tests = [test for test in getattr(comparison, key) if test not in passed]
        print_tests(title, tests, style, _MOST_TESTS if style == "dim" else _MOST_LISTED)
    print_tests("not run again, as they had passed", [*passed], "dim", _MOST_TESTS)
    if not any(getattr(comparison, key) for key in _LISTS):
        say("no test has another result than in the base")
