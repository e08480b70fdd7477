"""What a GoogleTest program prints, also with `--gtest_brief`."""

import re

from ebmend.triage.scan import FailureText, Scan

_TEST = re.compile(r"\[ +(RUN|OK|SKIPPED|FAILED) +\] ([\w/]++\.[\w/]++)")
_RULE = re.compile(r"\[={10}\] (?:(Running)|(\d+) tests? from .* ran)")
_FAILURE = re.compile(r"(?:unknown file|[^\s:]++:\d++): Failure")
_COUNT = re.compile(r"\[  (PASSED|SKIPPED) +\] (\d+) tests?\b")


class GtestOutput:
    """The `OutputReader` for GoogleTest."""

    STARTS = r"\[(?:={10}| ++[A-Z]++ ++)\]|" + _FAILURE.pattern
    in_section = False  # a test's output may end in a crash, so it is searched for clues too

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._output: FailureText | None = None  # since the last result
        self._named = {"PASSED": 0, "SKIPPED": 0}
        self._failed: set[str] = set()

    @property
    def is_idle(self) -> bool:
        return self._output is None

    def read(self, line: str) -> bool:
        scan = self._scan
        # A test's last words may lack their newline.
        if (test := _TEST.search(line)) and (self._output or not test.start()):
            self._result(test[1], test[2])
        elif rule := _RULE.match(line):
            self._output = None
            if rule[1]:
                scan.runner_died()
                self._output, scan.is_testing = FailureText("", scan.number + 1), True
                self._named, self._failed = dict.fromkeys(self._named, 0), set()
            else:
                scan.summary(passed=not self._failed and bool(int(rule[2])))
        elif count := _COUNT.match(line):
            unnamed = max(int(count[2]) - self._named[count[1]], 0)
            scan.results.unnamed["passed" if count[1] == "PASSED" else "skipped"] += unnamed
        elif line.startswith("[  FAILED  ] ") and ("SetUpTestSuite" in line or not self._failed):
            scan.found.append(scan.evidence("test", line))
        else:
            if self._output is None and _FAILURE.match(line):  # a brief run announces nothing
                self._output = FailureText("", scan.number)
                self._named, self._failed = dict.fromkeys(self._named, 0), set()
            if self._output:
                self._output.add(line)
            return False
        return True

    def _result(self, status: str, name: str) -> None:
        scan, output = self._scan, self._output
        self._output = output and FailureText(name, scan.number + 1)
        if status == "RUN":
            self._output = FailureText(name, scan.number + 1)
            scan.start(("", name))
        elif status != "FAILED":
            if output:  # else it is the list at the end
                self._named["PASSED" if status == "OK" else "SKIPPED"] += 1
                scan.once(name, "passed" if status == "OK" else "skipped")
        elif name not in self._failed:
            self._failed.add(name)
            evidence = (output and scan.explain(output)) or scan.evidence("test", f"{name} failed")
            scan.fail(("", name), "failed", evidence)
            scan.is_testing = bool(output)

    def end(self) -> None:
        self._output = None
