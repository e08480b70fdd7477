"""What triage concludes."""

from typing import Any, NamedTuple

from ebmend.triage.results import FAILING, Results, Totals

KINDS = (
    *("compile", "link", "configure", "patch", "checksum", "download", "missing-dependency", "test", "import"),
    *("crash", "timeout", "out-of-memory", "disk-full", "sanity-check", "gpu", "unknown"),
)


class Cause(NamedTuple):
    kind: str
    headline: str
    path: str | None
    line: int | None
    tests: tuple[str, ...] = ()
    excerpt: str = ""
    remedy: str | None = None
    rerun: str | None = None
    """The command that runs the first of its tests again."""
    signature: str | None = None
    """The name of the entry in the knowledge that recognised it."""
    occurrences: int = 1

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"tests": list(self.tests)}


class Triage(NamedTuple):
    causes: tuple[Cause, ...]
    """The most telling one first. Empty only if all is well."""
    results: Results
    totals: Totals
    warnings: tuple[str, ...] = ()

    @property
    def failed_tests(self) -> list[str]:
        return self.results.ids(*FAILING)

    @property
    def flaky_tests(self) -> list[str]:
        return self.results.ids("flaky")

    def to_json(self) -> dict[str, Any]:
        return {
            "causes": [cause.to_json() for cause in self.causes],
            "failed_tests": self.failed_tests,
            "flaky_tests": self.flaky_tests,
            "totals": self.totals._asdict(),
            "dead_suites": [suite for suite in self.results.dead if suite],
            "warnings": list(self.warnings),
        }
