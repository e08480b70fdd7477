"""What PyTorch's run_test.py prints around the output of each test file."""

import re
from collections.abc import Callable

from ebmend.triage.grouping import shortened
from ebmend.triage.rerun import suite_command
from ebmend.triage.results import Evidence, suite_key
from ebmend.triage.scan import Scan

MARKERS = ("Running ", "PRINTING ", "FAILED CONSISTENTLY")
_STARTS = re.compile(r"Running ([\w/.-]+)(?: \d+/\d+)? \.\.\. \[\d{4}|PRINTING LOG FILE of (\S+)")
_FAILED = re.compile(r"(?:RuntimeError: )?([\w/.-]+)(?: \d+/\d+)? failed!(?: Received signal: (\w+))?")
_CONSISTENTLY = re.compile(r"FAILED CONSISTENTLY: (?:test/)?(\S+?\.py::)(.+)")


class RunTestOutput:
    """Follows which test file is running, and which ones run_test.py says have failed."""

    def __init__(self, scan: Scan, end_runners: Callable[[], None]) -> None:
        self._scan = scan
        self._end_runners = end_runners
        self.failed_files: dict[str, tuple[str | None, int]] = {}
        """The signal that killed each, and the line that says that it failed."""
        self._failed_tests: dict[tuple[str, str], int] = {}

    def read(self, line: str) -> bool:
        """Whether the line was run_test.py's own, with nothing more to find in it."""
        scan = self._scan
        if started := _STARTS.match(line):
            self._end_runners()
            scan.end_file()
            scan.file = suite_key(started[1] or started[2])
            scan.is_mixed, scan.clues.has_success = bool(started[1]), False
            return True
        if test := _CONSISTENTLY.match(line):
            self._failed_tests[test[1], test[2]] = scan.number
            return True
        if (failed := _FAILED.match(line)) and (scan.file or "test" in failed[1]):
            key = suite_key(failed[1])
            if key not in self.failed_files or failed[2]:
                self.failed_files[key] = failed[2], scan.number
            return not line.startswith("RuntimeError")  # that one ends a traceback
        return False

    def note_cut(self) -> None:
        """The log has ended. The file that was started last needs a result."""
        scan = self._scan
        has_result = scan.clues.has_success or scan.file in scan.explained_files
        if scan.file and not (has_result or scan.is_testing or self.failed_files or scan.has_failed_test):
            scan.is_testing = True

    def finish(self) -> None:
        """Account for each failure that run_test.py reports and no test runner has."""
        scan = self._scan
        scan.maybe_dead -= {*self.failed_files, *scan.explained_files}
        known = {name for suite in scan.results.suites.values() for name in suite.troubled}
        for (prefix, name), line in self._failed_tests.items():
            if name not in known:
                headline = "it failed in every attempt, and this log lacks their output"
                scan.fail((prefix, name), "failed", Evidence("test", headline, scan.path, line), is_attempt=False)
        troubled = {suite_key(prefix) for prefix, suite in scan.results.suites.items() if suite.troubled}
        begun = {*map(suite_key, scan.results.suites), *(file for file, count in scan.collected.items() if count)}
        for name, (signal, line) in self.failed_files.items():
            if name in scan.explained_files or name in troubled:
                if signal and (test := scan.unexplained.get(name)):
                    scan.results.explain(*test, Evidence("crash", f"{name} was killed by {signal}", scan.path, line))
                continue
            scan.results.dead[name] = None
            if clue := scan.file_clues.get(name):
                evidence = clue.evidence
                if evidence.kind in ("unknown", "test", "import") and name not in begun:
                    headline = shortened(f"{name} died at import: {evidence.headline}")
                    evidence = evidence._replace(kind="import", headline=headline, rerun=suite_command(name))
                scan.found.append(evidence._replace(kind="test") if evidence.kind == "unknown" else evidence)
            else:
                how = f"was killed by {signal}" if signal else "failed and reported no failing test"
                headline = f"{name} {how}: crashed, count unknown"
                scan.found.append(Evidence("crash", headline, scan.path, line, rerun=suite_command(name)))
