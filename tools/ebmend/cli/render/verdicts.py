"""Verdicts and findings as text."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ebmend.cli.terminal import StyledText, indented, say
from ebmend.lint.finding import Finding
from ebmend.patch.result import HunkResult, distinct_labels
from ebmend.patch.warning import PatchWarning
from ebmend.series.result import PatchResult
from ebmend.wording import counted

_STYLE = {"clean": "good", "offset": "good", "copied": "good", "fuzz": "warn", "unchecked": "warn"}
_MOST_SHOWN = 3
_MOST_WARNINGS = 20
_INDENT = 8


def summary(results: Sequence[PatchResult]) -> str:
    """How many of the patches apply, in one line."""
    if not results:
        return "no patches"
    count = Counter[str](result.verdict for result in results)
    applied = sum(result.applied for result in results)
    remarks = [
        f"{count[verdict]} {label}"
        for verdict, label in (("fuzz", "with fuzz"), ("unchecked", "unchecked"))
        if count[verdict]
    ]
    text = f"{applied} of {counted(len(results), 'patch', 'patches')} {'applies' if len(results) == 1 else 'apply'}"
    return f"{text} ({', '.join(remarks)})" if remarks else text


def print_results(results: Sequence[PatchResult], *, everything: bool, error: bool = False) -> None:
    """The patches that need attention, or all of them."""
    printer = _Printer(error)
    said: set[tuple[PatchWarning, ...]] = set()
    for result in results:
        if everything or result.needs_attention:
            part = f" ({result.part})" if result.part else ""
            printer.say((f"{result.verdict:<7}", _STYLE.get(result.verdict, "bad")), " ", result.name, (part, "dim"))
            # A source that is absent is the reason for all of its patches.
            if result.verdict != "unchecked" or result.problems not in said:
                said.add(result.problems)
                printer.details(result, every_hunk=everything and len(results) == 1)


class _Printer:
    def __init__(self, error: bool) -> None:
        self.error = error

    def say(self, *pieces: StyledText) -> None:
        say(*pieces, error=self.error)

    def line(self, text: str, style: str = "", depth: int = 0) -> None:
        self.say((indented(text, _INDENT + depth), style))

    def notice(self, notice: PatchWarning, label: str = "") -> None:
        where = (
            f"line {notice.line}: " if notice.line and notice.kind in ("malformed", "dropped", "dead-section") else ""
        )
        self.line(label + where + notice.message, "warn" if label else "")
        if notice.hint:
            self.line(f"hint: {notice.hint}", "dim")

    def details(self, result: PatchResult, *, every_hunk: bool) -> None:
        for problem in result.problems[:_MOST_SHOWN]:
            self.notice(problem)
        hunks = [] if result.verdict == "already-applied" else result.telling_hunks
        shown = hunks if every_hunk else hunks[:_MOST_SHOWN]
        labels = distinct_labels(result.hunks)
        for hunk in shown:
            self.hunk(hunk, labels[hunk])
        if rest := len(hunks) - len(shown) + len(result.problems[_MOST_SHOWN:]):
            self.line(f"and {rest} more; --format json has them all", "dim")
        for warning in result.warnings[:_MOST_WARNINGS]:
            self.notice(warning, "warning: ")
        if rest := len(result.warnings[_MOST_WARNINGS:]):
            self.line(f"and {counted(rest, 'more warning')}; --format json has them all", "dim")

    def hunk(self, hunk: HunkResult, label: str) -> None:
        remark = hunk.remark_as(label)
        if hunk.status == "applied":
            self.line(f"{label} goes in at line {hunk.line} with fuzz {hunk.fuzz}", "dim")
        elif hunk.status == "already-applied":
            self.line(f"{remark}, at line {hunk.line}")
        elif not hunk.nearest:
            self.line(f"{remark} at line {hunk.line}")
        else:
            near = hunk.nearest
            self.line(f"{remark}; the nearest place is line {near.line}" + " (-patch, +file)" * bool(near.differences))
            for line in near.differences:
                self.line(line, {"-": "red", "+": "good"}.get(line[0], "dim"), 2)
            if near.remark:
                self.line(f"hint: {near.remark}", "dim")


def print_findings(findings: Iterable[Finding], *, error: bool = False) -> None:
    """Print each finding as `file:line: severity: message`, with its hint."""
    for finding in findings:
        severity = (f"{finding.severity}: ", "bad" if finding.severity == "error" else "warn")
        say(f"{finding.path}:{finding.line}: ", severity, finding.message, (f" [{finding.rule}]", "dim"), error=error)
        if finding.hint:
            say((indented(f"hint: {finding.hint}", 4), "dim"), error=error)
