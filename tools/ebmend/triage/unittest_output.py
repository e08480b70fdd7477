"""What unittest prints, also with the timings of unittest-xml-reporting."""

import re
from collections import Counter

from ebmend.triage.results import TestState, suite_key
from ebmend.triage.scan import FailureText, Scan, Test

_NAME = r"(\w+) \(([\w.]+)\)"
_STATUS = r"(ok|OK|FAIL|ERROR|skipped|skip|SKIP|expected failure|XFAIL|unexpected success|UNEXPECTED SUCCESS)"
_PROGRESS = re.compile(rf"\s*{_NAME}(?: [(\[].*?[)\]])?( \.\.\. ?|$)")
_RESULT = re.compile(rf"{_STATUS}(?::? ['\"(].*|: .*)? *$")
_DESCRIBED = re.compile(rf" \.\.\. {_STATUS}(?::? ['\"(].*)? *$")
_TITLE = re.compile(rf"(FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: {_NAME}")
_RAN = re.compile(r"Ran (\d+) tests? in (\d++(?:\.\d++)?)s$")
_VERDICT = re.compile(r"(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$")
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")  # not counted in "Ran N tests"
_DOUBLE_RULE, _RULE = "=" * 70, "-" * 70


class UnittestOutput:
    """The `OutputReader` for unittest."""

    STARTS = r"FAIL|ERROR|UNEXPECTED|Ran |[^\S\n]*+\w++ \("

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._section: tuple[FailureText, Test, TestState] | None = None
        self._seen: Counter[TestState] = Counter()
        self._failed: set[Test] = set()
        self._explained: set[Test] = set()
        self._ran: int | None = None

    @property
    def is_idle(self) -> bool:
        return self._section is None and self._ran is None

    @property
    def in_section(self) -> bool:
        return self._section is not None

    def _test(self, method: str, owner: str) -> Test:
        module, _, class_name = owner.removesuffix(f".{method}").rpartition(".")
        if module == "__main__" and self._scan.file:
            module = self._scan.file.replace("/", ".")
        return f"{module or '__main__'}.", f"{class_name}.{method}"

    def read(self, line: str) -> bool:
        scan = self._scan
        if line.startswith(("FAIL", "ERROR", "UNEXPECTED")) and (title := _TITLE.match(line)):
            self._close()
            section = FailureText(title[1], scan.number + 1)
            self._section = section, self._test(title[2], title[3]), "error" if title[1] == "ERROR" else "failed"
            return True
        if line.startswith("Ran ") and (ran := _RAN.match(line)):
            self._close()
            self._ran = int(ran[1])
            scan.results.seconds += float(ran[2])
            scan.is_testing = True  # until its verdict
            return True
        if self._ran is not None and (verdict := _VERDICT.match(line)):
            self._summary(self._ran, verdict[1], verdict[2] or "")
            return True
        if self._section:
            self._section[0].add("" if line in (_RULE, _DOUBLE_RULE) else line)
            return True
        is_waiting = scan.running is not None and scan.running[0].endswith(".")
        if (
            " (" in line
            and (found := _PROGRESS.match(line))
            and (found[3] or (found[1].startswith("test") and "." in found[2]))
        ):
            test = self._test(found[1], found[2])
            if result := _RESULT.match(line, found.end()):
                self._result(test, result[1])
                return True
            scan.start(test)
        elif is_waiting and scan.running and (result := _RESULT.match(line) or _DESCRIBED.search(line)):
            self._result(scan.running, result[1])
            return True
        return False

    def _result(self, test: Test, status: str) -> None:
        status = status.lower()
        if "_FailedTest." in test[1]:
            self._scan.running = None
        elif status == "ok" or status.startswith(("skip", "expected", "xfail")):
            self._seen["passed" if status == "ok" else "skipped"] += 1
            self._scan.quiet(test[0], "passed" if status == "ok" else "skipped", test[1])
        else:
            unexpected = FailureText("", self._scan.number)
            unexpected.add("unexpected success")
            evidence = self._scan.explain(unexpected) if status.startswith("unexpected") else None
            self._scan.fail(test, "error" if status == "error" else "failed", evidence)
            self._failed.add(test)

    def end(self) -> None:
        self._close()
        self._ran = None

    def _close(self) -> None:
        if self._section is None:
            return
        (section, test, state), scan = self._section, self._scan
        self._section = None
        if section.title.startswith("UNEXPECTED"):
            section.add("unexpected success")
        if "_FailedTest." in test[1]:  # a module that could not be imported
            scan.results.dead[suite_key(test[1].partition(".")[2])] = None
            scan.explained_files.add(scan.file)
            scan.found.append(scan.explain(section, "import") or scan.evidence("import", test[1]))
            self._explained.add(test)
        elif test not in self._explained:  # of a test's subtests, the first one speaks
            scan.fail(test, state, scan.explain(section), is_attempt=test not in self._failed)
            self._failed.add(test)
            self._explained.add(test)

    def _summary(self, ran: int, verdict: str, details: str) -> None:
        scan = self._scan
        count = Counter({word: int(number) for word, number in re.findall(r"([a-z][a-z ]*)=(\d+)", details)})
        skipped = count["skipped"] + count["expected failures"]
        broken = self._failed | self._explained
        failed = sum(not name.endswith(_FIXTURES) for _, name in broken)
        scan.results.unnamed["skipped"] += max(skipped - self._seen["skipped"], 0)
        scan.results.unnamed["passed"] += max(ran - skipped - failed - self._seen["passed"], 0)
        if verdict == "FAILED" and not broken:
            scan.found.append(
                scan.evidence("test", f"unittest says FAILED ({details}), and names no test", "Run it with -v.")
            )
            scan.explained_files.add(scan.file)
        if not ran and verdict != "FAILED" and not scan.file:
            scan.ran_no_tests("unknown", "unittest ran no tests")
        scan.summary(passed=verdict == "OK")
        self._seen, self._failed, self._explained, self._ran = Counter(), set(), set(), None
