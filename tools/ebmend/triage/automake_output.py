"""What Automake's `make check` prints, and the `test-suite.log` that `VERBOSE=1` adds to it."""

import re

from ebmend.triage.scan import FailureText, Scan

_RESULT = re.compile(r"(X?PASS|X?FAIL|SKIP|ERROR): (.+)")
_COUNT = re.compile(r"# (TOTAL|X?PASS|X?FAIL|SKIP|ERROR): +(\d+)$")
_SERIAL_TOTAL = re.compile(r"(\d+) of \d+ tests? (?:failed|did not)|(?:All )?\d+ tests? (?:passed$|behaved as)")
_BAD = ("FAIL", "XPASS", "ERROR")
_RULE = "=" * 76


class AutomakeOutput:
    """The `OutputReader` for `make check`."""

    STARTS = r"(?:X?PASS|X?FAIL|SKIP|ERROR): |# [A-Z]|=|All \d|\d++ (?:of|test)"

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        # Any program may print such lines, so they are results only once the summary follows.
        self._results: list[tuple[str, str, int]] = []
        self._counts: dict[str, int] = {}
        self._log: tuple[str, FailureText] | None = None

    @property
    def is_idle(self) -> bool:
        return self._log is None

    @property
    def in_section(self) -> bool:
        return self._log is not None

    def read(self, line: str) -> bool:
        scan = self._scan
        if result := _RESULT.match(line):
            self._results.append((result[1], result[2], scan.number))
        elif self._counts and self._underlines_a_result(line):
            self._close_log()
            status, name, _ = self._results[-1]
            self._results.clear()
            self._log = status, FailureText(name, scan.number + 1)
            return True
        elif line == _RULE:
            self._close_log()
        elif not self._log and (count := _COUNT.match(line)):
            self._counts[count[1]] = int(count[2])
            if count[1] == "ERROR" and self._counts.get("TOTAL"):
                self._summary(sum(self._counts.get(status, 0) for status in _BAD), self._counts["ERROR"])
            return True
        elif not self._log and self._results and (total := _SERIAL_TOTAL.match(line)):
            self._summary(int(total[1] or 0), 0)
            return True
        if self._log:
            self._log[1].add(line)
        return self._log is not None

    def _underlines_a_result(self, line: str) -> bool:
        if not self._results:
            return False
        status, name, number = self._results[-1]
        return number == self._scan.number - 1 and line == "=" * len(f"{status}: {name}")

    def _summary(self, failures: int, errors: int) -> None:
        scan, results, self._results = self._scan, self._results, []
        others = sum(status == "ERROR" for status, _, _ in results) - errors  # the build's, before the tests
        for status, name, number in results:
            if status not in _BAD:
                scan.once(name, "passed" if status == "PASS" else "skipped")
            elif status == "ERROR" and others > 0:
                others -= 1
            elif failures:
                self._fail(status, FailureText(name, number))
        scan.summary(passed=not failures)

    def _fail(self, status: str, log: FailureText) -> None:
        scan, test = self._scan, ("", log.title)
        remedy = None if log.lines else "Its output is in test-suite.log, which `make check VERBOSE=1` prints."
        plain = scan.evidence("test", f"{status}: {log.title}", remedy)._replace(line=log.first_line, group=status)
        is_new = log.title not in scan.results.suite("").troubled
        scan.fail(test, "error" if status == "ERROR" else "failed", scan.explain(log) or plain, is_attempt=is_new)
        scan.is_testing = False

    def _close_log(self) -> None:
        if self._log:
            (status, log), self._log = self._log, None
            last = f"{status} {log.title} (exit status: "
            del log.lines[next((n for n, line in enumerate(log.lines) if line.startswith(last)), len(log.lines)) :]
            if status in _BAD:
                self._fail(status, log)

    def end(self) -> None:
        self._close_log()
        self._results, self._counts = [], {}
