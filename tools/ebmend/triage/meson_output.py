"""What `meson test` prints, with `--print-errorlogs` or without."""

import re

from ebmend.triage.results import Evidence
from ebmend.triage.scan import FailureText, Scan

_STATUS = "OK|SKIP|IGNORED|EXPECTEDFAIL|FAIL|UNEXPECTEDPASS|ERROR|TIMEOUT|INTERRUPT"
_RESULT = re.compile(rf" *\d++/\d++ (\S.*?)(?<! ) ++({_STATUS}) ++(\d++\.\d++) ?s\b *+(.*)")
_COUNT = re.compile(r"(Ok|Fail): +(\d+)$")
_RULE = ("\u2015" * 8, "-" * 30)


class MesonOutput:
    """The `OutputReader` for `meson test`."""

    STARTS = r" *+\d++/\d|Ok: |Fail: |Summary of Failures"

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._failure: tuple[str, Evidence] | None = None  # the last result, whose output may follow
        self._output: FailureText | None = None
        self._is_repeating = False
        self._has_results = False

    @property
    def is_idle(self) -> bool:
        return self._failure is None

    @property
    def in_section(self) -> bool:
        return self._output is not None

    def read(self, line: str) -> bool:
        if result := _RESULT.match(line):
            self._close()
            self._result(*result.groups())
        elif self._failure and line.startswith(_RULE) and (self._output or "\u2700" in line or "8<" in line):
            if self._output:
                self._close()
            else:
                self._output = FailureText("", self._scan.number + 1)
        elif self._output:
            self._output.add("" if line in ("stdout:", "stderr:") else line)
        elif line == "Summary of Failures:":
            self._is_repeating = True
        elif self._has_results and (count := _COUNT.match(line)):
            if count[1] == "Fail":
                self.end()
                self._scan.summary(passed=not int(count[2]))
        else:
            return False
        return True

    def _result(self, name: str, status: str, seconds: str, detail: str) -> None:
        scan, self._has_results = self._scan, True
        if self._is_repeating and name in scan.results.suite("").troubled:
            return
        scan.results.seconds += float(seconds)
        if status in ("OK", "SKIP", "IGNORED", "EXPECTEDFAIL"):
            scan.once(name, "passed" if status == "OK" else "skipped")
            return
        kind = "timeout" if status in ("TIMEOUT", "INTERRUPT") else "crash" if "signal" in detail else "test"
        self._failure = name, scan.evidence(kind, f"{name}: {status} {detail}".rstrip())
        scan.fail(("", name), "failed" if kind == "test" else "error", self._failure[1])

    def _close(self) -> None:
        failure, output = self._failure, self._output
        self._failure = self._output = None
        if failure and output and (evidence := self._scan.explain(output, failure[1].kind)):
            if failure[1].kind != "test" and not evidence.signature:  # its last words are not why
                evidence = failure[1]._replace(excerpt=evidence.excerpt)
            self._scan.results.explain("", failure[0], evidence)

    def end(self) -> None:
        self._close()
        self._is_repeating = self._has_results = False
