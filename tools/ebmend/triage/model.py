"""What triage concludes."""

from typing import Any, NamedTuple

from ebmend.report.model import Cause, Totals
from ebmend.triage.compare import Comparison, compare
from ebmend.triage.results import FAILING, TestResults

KINDS = (
    *("compile", "link", "configure", "patch", "checksum", "download", "missing-dependency", "test", "import"),
    *("crash", "timeout", "out-of-memory", "disk-full", "sanity-check", "gpu", "unknown"),
)


class Triage(NamedTuple):
    """Why a run failed, and its tests. Read its fields by name: more may be added."""

    causes: tuple[Cause, ...]
    """The most telling one first. Empty only if all is well."""
    results: TestResults
    """ebmend's own record of each test, which may change between versions."""
    totals: Totals
    warnings: tuple[str, ...] = ()
    """What may be missing from the result."""

    @property
    def failed_tests(self) -> list[str]:
        """The ids of the tests that failed, with errors, crashes and hangs."""
        return self.results.ids(*FAILING)

    @property
    def flaky_tests(self) -> list[str]:
        """The ids of the tests that failed and then passed."""
        return self.results.ids("flaky")

    @property
    def dead_suites(self) -> list[str]:
        """The test files that did not run to their end."""
        return [suite for suite in self.results.dead if suite]

    def against(self, base: "Triage") -> Comparison:
        """What is new in this run against an earlier one."""
        return compare(self.results, base.results, (self.totals, base.totals))

    def to_json(self) -> dict[str, Any]:
        """What `ebmend triage --format json` prints, but for `comparison`."""
        return {
            "causes": [cause.to_json() for cause in self.causes],
            "failed_tests": self.failed_tests,
            "flaky_tests": self.flaky_tests,
            "totals": self.totals._asdict(),
            "dead_suites": self.dead_suites,
            "warnings": list(self.warnings),
        }
