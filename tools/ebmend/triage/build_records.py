"""Fill in a build record with what triage finds in its saved files."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.masking import Masker
from ebmend.report.files import has_logs
from ebmend.report.model import BuildRecord, Totals
from ebmend.triage.model import Triage
from ebmend.triage.results import TestResults
from ebmend.triage.run import triage_build


class TriagedBuild(NamedTuple):
    """A build record with its causes and totals, and the result of each of its tests."""

    build: BuildRecord
    results: TestResults


def add_triage(folder: Path, build: BuildRecord, masker: Masker) -> TriagedBuild:
    """Triage the build's files in the report folder. What is found replaces what the record had."""
    found = masked_triage(triage_build(folder, build), masker)
    build = replace(
        build,
        causes=found.causes,
        totals=found.totals,
        failed_tests=tuple(found.failed_tests),
        flaky_tests=tuple(found.flaky_tests),
        dead_suites=tuple(found.dead_suites),
        warnings=found.warnings,
    )
    return TriagedBuild(build, found.results)


def triaged_logs_missing(folder: Path, build: BuildRecord) -> bool:
    """Whether the build was triaged from files of which some are gone."""
    return bool(build.causes or build.totals) and not has_logs(folder, build)


def triage_again(folder: Path, build: BuildRecord, masker: Masker) -> TriagedBuild:
    """Triage a saved build again. If its files are gone, its record stays as it is."""
    if triaged_logs_missing(folder, build):
        return TriagedBuild(build, stated_results(build))
    return add_triage(folder, build, masker)


def masked_triage(found: Triage, masker: Masker) -> Triage:
    """Mask it all: even a masked file can hide a secret behind colour codes or XML escapes, which triage takes away."""

    def clean(value: Any) -> Any:
        """A named tuple, with its texts masked."""
        return value and value._make(
            tuple(map(masker.text, item)) if isinstance(item, tuple) else masker.document(item) for item in value
        )

    old, new = found.results, TestResults()
    for prefix, suite in old.suites.items():
        target = new.suite(masker.text(prefix))
        for state in ("passed", "skipped"):
            if names := suite.names(state):
                target.add(state, masker.text("\n".join(names)).split("\n"))
        for name, trouble in suite.troubled.items():
            target.troubled[masker.text(name).replace("\n", " ")] = trouble._replace(evidence=clean(trouble.evidence))
    new.is_partial = old.is_partial
    new.unnamed, new.dead = old.unnamed, dict.fromkeys(map(masker.text, old.dead))
    new.runs, new.files, new.seconds = old.runs, old.files, old.seconds
    causes, warnings = tuple(map(clean, found.causes)), tuple(map(masker.text, found.warnings))
    return found._replace(causes=causes, results=new, warnings=warnings)


def stated_results(build: BuildRecord) -> TestResults:
    """What a record says of its tests, for when its files are gone. Passes and skips have no names."""
    results, totals = TestResults(), build.totals or Totals()
    for state, tests in (("failed", build.failed_tests), ("flaky", build.flaky_tests)):
        for test in tests:
            results.fail(*suite_and_name(test.replace("\n", " ")), state)  # type: ignore[arg-type]
    results.unnamed.update({"passed": totals.passed, "skipped": totals.skipped})
    results.unnamed["failed"] = max(totals.failed + totals.errors - len(build.failed_tests), 0)
    results.dead, results.is_partial = dict.fromkeys(build.dead_suites), build.is_partial
    return results


def suite_and_name(test: str) -> tuple[str, str]:
    """Split a test id as the results and the history do."""
    suite, colons, name = test.partition("::")
    if colons:
        return suite + colons, name
    *module, _, _ = ["", "", *test.rsplit(".", 2)]
    prefix = f"{module[-1]}." if module[-1] else ""
    return prefix, test.removeprefix(prefix)
