"""What checking one recipe gives, and whether that passes."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ebmend.errors import EbmendError
from ebmend.lint.finding import Finding

if TYPE_CHECKING:
    from ebmend.series.check import SeriesResult

CheckVerdict = Literal["passed", "failed", "incomplete"]
EXIT_CODES: dict[CheckVerdict, int] = {"passed": 0, "failed": 1, "incomplete": EbmendError.exit_code}


class CheckResult(NamedTuple):
    """What checking one recipe gave."""

    path: Path
    series: "SeriesResult"
    findings: tuple[Finding, ...]
    readable: bool = True
    lacks_sources: bool = False
    """Whether all sources were to be verified, and one could not be had."""
    has_fix: bool = False
    """Whether `check --fix` may mend one of the findings."""

    def verdict(self, *, strict: bool = False) -> CheckVerdict:
        """Whether the check passes. With `strict`, fuzz and warnings fail it."""
        patches = self.series.patches
        if (
            not self.readable
            or any(finding.fails(strict=strict) for finding in self.findings)
            or any(not patch.applied and patch.verdict != "unchecked" for patch in patches)
            or (strict and any(patch.verdict == "fuzz" or patch.warnings for patch in patches))
        ):
            return "failed"
        return "incomplete" if self.lacks_sources or any(p.verdict == "unchecked" for p in patches) else "passed"

    @property
    def findings_beyond_verdicts(self) -> list[Finding]:
        """Leaves out the faults in a patch's text that the verdict on that patch shows."""
        shown = {
            (str(patch.path), notice.line or 1)
            for patch in self.series.patches
            for notice in (*patch.problems, *patch.warnings)
        }
        repeating = ("malformed-patch", "dead-patch-section", "unreadable")
        return [f for f in self.findings if f.rule not in repeating or (f.path, f.line) not in shown]
