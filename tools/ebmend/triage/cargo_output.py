"""What `cargo test` prints."""

import re

from ebmend.triage.scan import FailureText, Scan

_START = re.compile(r"running \d+ tests?$")
_RESULT = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)(?:$|, )")
_TITLE = re.compile(r"---- (.+) stdout ----$")
_TOTALS = re.compile(r"test result: (ok|FAILED)\. \d+ passed")


class CargoOutput:
    """The `OutputReader` for `cargo test`."""

    STARTS = r"running \d|test |---- "

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._is_running = False
        self._has_failure = False
        self._output: FailureText | None = None

    @property
    def is_idle(self) -> bool:
        return self._output is None

    @property
    def in_section(self) -> bool:
        return self._output is not None

    def read(self, line: str) -> bool:
        scan = self._scan
        if _START.match(line) and not self._output:
            self._is_running, self._has_failure = True, False
            return False
        if not self._is_running:
            return False
        if totals := _TOTALS.match(line):
            self.end()
            if totals[1] == "FAILED" and not self._has_failure:
                scan.found.append(scan.evidence("test", line))
            scan.summary(passed=totals[1] == "ok")
        elif title := _TITLE.match(line):
            self._close()
            self._output = FailureText(title[1], scan.number + 1)
        elif self._output:
            self._output.add(line)
        elif not (result := _RESULT.match(line)):
            return False
        elif result[2] == "FAILED":
            self._has_failure = True
            scan.fail(("", result[1]), "failed", scan.evidence("test", f"{result[1]} failed"))
        else:
            scan.once(result[1], "passed" if result[2] == "ok" else "skipped")
        return True

    def _close(self) -> None:
        output, self._output = self._output, None
        if output and (evidence := self._scan.explain(output)):
            self._has_failure = True
            self._scan.fail(("", output.title), "failed", evidence, is_attempt=False)

    def end(self) -> None:
        self._close()
        self._is_running = False
