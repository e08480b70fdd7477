"""What pytest prints: verbose or not, with xdist, and with reruns."""

import itertools
import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from ebmend.triage.results import Evidence, TestState, suite_key
from ebmend.triage.scan import FailureText, Scan, Test

# Whole lines of tests that passed or were skipped. Nearly all of a large log is these, and they are read in bulk.
# `(?:x|)` takes much less time than `(?:x)?`.
_QUIET = r"\n([^ \n:]++::%s) (?:(P)ASSED|SKIPPED)(?: [^\n]*\]|) *+(?![^\n])"
_QUIET_LINE = re.compile(_QUIET % r"[^ \n]++")
# Excluding one character is several times as quick as excluding two, but lets a name run on into the next line.
_QUIET_LINES = re.compile(_QUIET % r"(?:[^ ]{1,300}+(?= )|[^ \n]++)")

_STATUS = r"PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN|\('RERUN'"
_ID = r"[^\s:]+\.\w+::[^\s\[]+(?:\[.*?\](?= |$))?"
_VERBOSE = re.compile(rf"({_ID})(?: <- \S+)?(?: +({_STATUS})(?!\w)| |$)")
_WORKER = re.compile(rf"\[gw\d+\](?: \[ *\d+%\])? ({_STATUS})(?:,.*?\))? ({_ID})")
_LATE_STATUS = re.compile(rf"({_STATUS})(?: \(.*\)|,.{{0,200}}\))?(?: \[[\d.]+s\])?(?: ++\[ *\d+%\])?$")
_LISTED = re.compile(
    rf"({_STATUS}|SUBFAIL\w*(?:[(\[].*?[)\]](?= \S+::))?)(?: \[[\d.]+s\])? ({_ID}|\S+\.py|\S+(?= - ))(?: - (.*))?"
)
_BANNER = re.compile(r"=+ (.+?) =+$")
_TITLE = re.compile(r"_+ (?!_ )(.+?) _+$")
_TOTALS = re.compile(
    r"((?:\d+ [a-z ]+?(?:, )?)+|no tests ran|\d+/\d+ tests collected \(\d+ deselected\))"
    r" in (\d++(?:\.\d++)?)(?:s| seconds)(?: \(.*\))?$"
)
_COLLECTED = re.compile(
    r"(?:collecting \.\.\. )?collected (\d+) items?(?:.* (\d+) selected)?"
    r"|Running (\d+) items in this shard|\d+ workers \[(\d+) items?\]"
)
_FIRST_ITEM = re.compile(r": (?:test/)?([^\s:]+\.py)::")
_STOPPED = re.compile(r"!{3,} (.+?) !{3,}$")
_PLACE = re.compile(r'([^\s:]+\.py):\d+: |\s*File "(?:[^"]*/)?([^"/]+\.py)", line \d+, in test')
_PARTS = ("FAILURES", "ERRORS", "RERUNS", "PASSES", "XFAILURES", "XPASSES", "warnings summary", "slowest ")
_BATCH = 5000
_STATES: dict[str, TestState] = {
    "PASSED": "passed",
    "XPASS": "passed",
    "SKIPPED": "skipped",
    "XFAIL": "skipped",
    "ERROR": "error",
}


def split_at_quiet_lines(block: str) -> tuple[list[str], list[str], list[str]]:
    """The texts around these lines, their ids, and for each whether it passed."""
    parts = _QUIET_LINES.split(block) if ":" in block else [block]
    if "\n" in "".join(parts[1::3]):
        parts = _QUIET_LINE.split(block)
    return parts[::3], parts[1::3], parts[2::3]


def _split(node_id: str) -> Test:
    file, separator, name = node_id.partition("::")
    return file + separator, name


class PytestOutput:
    """The `OutputReader` for pytest."""

    STARTS = r"[=!]|FAIL Required |\d+ [a-z]|no tests ran|collect(?:ed|ing) |Running |\[gw|[^\s:]++::"

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._quiet_ids: list[str] = []
        self._quiet_passes: list[str | None] = []
        self._begin()

    def _begin(self) -> None:
        self._seen: Counter[TestState] = Counter()
        self._failures: dict[Test, str] = {}  # with the last status of each
        self._is_nested = False  # in the output of a pytest that a failed test ran
        self._part = ""  # the last banner
        self._section: FailureText | None = None
        self._explained: list[tuple[str, Evidence]] = []
        self._files: dict[str, str] = {}  # by title, for failures that have nothing but a section
        self._messages: dict[Test, Evidence] = {}
        self._has_broken_file = False
        self._collected = 0
        self._stopped = ""

    @property
    def is_idle(self) -> bool:
        return not self._part

    @property
    def in_section(self) -> bool:
        return self._section is not None

    def read_quiet(self, ids: Sequence[str], passes: Sequence[str | None]) -> None:
        """Many lines at once, as `split_at_quiet_lines` gives them. They are recorded in larger batches still."""
        self._quiet_ids += ids
        self._quiet_passes += passes
        self._scan.went_on()
        if len(self._quiet_ids) > _BATCH:
            self._record_quiet()

    def _record_quiet(self) -> None:
        ids, passes = self._quiet_ids, self._quiet_passes
        if not ids:
            return
        self._quiet_ids, self._quiet_passes = [], []
        self._many("passed", itertools.compress(ids, passes))
        self._many("skipped", itertools.compress(ids, map(operator.not_, passes)))

    def _many(self, state: Literal["passed", "skipped"], ids: Iterable[str]) -> None:
        if not (chosen := list(ids)):
            return
        results = self._scan.results
        results.runs += len(chosen)
        self._seen[state] += len(chosen)
        prefix, text = _split(chosen[0])[0], "\n".join(chosen)
        names = text.replace("\n" + prefix, "\n")[len(prefix) :]
        if len(text) - len(names) == len(chosen) * len(prefix):
            results.suite(prefix).add_lines(state, names)
            return
        for prefix, tests in itertools.groupby(map(_split, chosen), operator.itemgetter(0)):
            results.suite(prefix).add(state, [name for _, name in tests])

    def read(self, line: str) -> bool:
        first = line[:1]
        if self._section and (self._is_nested or (first == "=" and " test session starts " in line)):
            self._is_nested = not _TOTALS.match(line.strip("= "))
            self._section.add(line)
            return True
        if first == "=" and (banner := _BANNER.match(line)):
            return self._banner(banner[1])
        if first == "!" and (stopped := _STOPPED.match(line)):
            self._close_section()
            self._stopped, self._part = stopped[1], ""
            return True
        if first == "F" and line.startswith("FAIL Required test coverage"):  # pytest's totals do not count it
            self._scan.found.append(self._scan.evidence("test", line))
            return True
        if first.isalnum() and line.endswith(("s", ")")) and _TOTALS.match(line):
            return self._banner(line)
        if self._part in ("FAILURES", "ERRORS"):
            if first == "_" and (title := _TITLE.match(line)):
                self._close_section()
                self._section = FailureText(title[1], self._scan.number + 1)
            elif self._section:
                self._section.add(line)
            return self._section is not None
        if self._part.endswith("summary info"):
            if listed := _LISTED.match(line):
                self._listed(*listed.groups())
            return bool(listed)
        if self._part:
            return "slurmstepd" not in line
        return self._progress(line)

    def _progress(self, line: str) -> bool:
        scan = self._scan
        if "::" in line:
            if found := _WORKER.match(line):
                self._result(_split(found[2]), found[1])
                return not line[found.end() :].strip()
            if found := _VERBOSE.match(line):
                status = found[2] or ((late := _LATE_STATUS.search(line[-300:])) and late[1])
                if status:
                    self._result(_split(found[1]), status)
                else:
                    scan.start(_split(found[1]))
                return bool(status) and "atal" not in line[found.end() :]  # a crash can start in mid-line
        if scan.running and scan.running[0].endswith("::") and (late := _LATE_STATUS.match(line)):
            self._result(scan.running, late[1])
            return True
        if " item" in line and (found := _COLLECTED.match(line)):
            self._collected = int(found[2] or found[1] or found[3] or found[4])
            # run_test.py prints this line of a file that has passed when others have been started since.
            listed = _FIRST_ITEM.match(line, found.end()) if scan.file else None
            file = suite_key(listed[1]) if listed else scan.file
            if listed:
                scan.listed_items[file] += self._collected
            if scan.is_testing:
                scan.awaits_totals = self._collected > 0
            elif listed:
                scan.passed_items[file] = max(scan.passed_items[file], self._collected)
            scan.collected[file] = (
                max(scan.collected[file], self._collected) if file else scan.collected[""] + self._collected
            )
            return True
        return False

    def _result(self, test: Test, status: str) -> None:
        self._record_quiet()
        state = _STATES.get(status, "failed")
        if state == "passed" or state == "skipped":
            self._scan.quiet(test[0], state, test[1])
            self._seen[state] += 1
        else:
            self._scan.fail(test, state)
            self._failures[test] = status

    def _listed(self, status: str, name: str, message: str | None) -> None:
        """A line of the short summary, which names tests that may have had no line of their own."""
        scan, test = self._scan, _split(name)
        if not test[1]:  # a file that could not be collected
            scan.results.dead[suite_key(name)] = None
            if not self._has_broken_file and message:
                scan.found.append(scan.evidence("import", message))
            self._has_broken_file = True
            return
        is_failure = status.startswith(("FAILED", "ERROR", "SUBFAIL"))
        if (test not in self._failures or status.startswith("SUBFAIL")) and (is_failure or "RERUN" in status):
            self._result(test, status)
        elif is_failure:
            self._failures[test] = status
        if message and is_failure:
            section = FailureText("", scan.number)
            section.add(message)
            self._messages.setdefault(test, scan.explain(section) or scan.evidence("test", message))

    def _banner(self, title: str) -> bool:
        self._record_quiet()
        if title == "test session starts":
            self.end()
            self._scan.awaits_totals = False  # a test may have started this one
            self._scan.runner_died()
            self._scan.is_testing = True
        elif totals := _TOTALS.match(title):
            self._close_section()
            self._totals(totals[1], float(totals[2]))
        elif title.startswith(_PARTS) or title.endswith("summary info"):
            self._close_section()
            self._part = title
        elif self._section:
            self._section.add(title)
        else:
            return False
        return True

    def _close_section(self) -> None:
        section, self._section, scan = self._section, None, self._scan
        if section is None:
            return
        crashed = next(
            (m for line in section.lines if (m := re.match(r"worker '\w+' crashed while running '(.*)'", line))), None
        )
        if crashed:
            self._explained.append((crashed[1], scan.crash_evidence() or scan.evidence("crash", crashed[0])))
        elif section.title.startswith("ERROR collecting"):
            self._has_broken_file = True
            scan.results.dead[suite_key(section.title.rpartition(" ")[2])] = None
            scan.explained_files.add(scan.file)
            scan.found.append(scan.explain(section, "import") or scan.evidence("import", section.title))
        elif evidence := scan.explain(section):
            title = re.sub(r"^ERROR at \w+ of ", "", section.title)
            self._explained.append((title, evidence))
            self._files[title] = next((m[1] or m[2] for m in map(_PLACE.match, section.lines) if m), "")

    def end(self) -> None:
        """Give each failed test its section. The titles lack the file, so tests of one name go by their order."""
        self._record_quiet()
        self._close_section()
        scan = self._scan
        by_title: dict[str, list[Test]] = {}
        for test in reversed(self._failures):
            name, bracket, parameters = test[1].partition("[")
            for title in {name.replace("::", ".") + bracket + parameters, "".join(test)}:
                by_title.setdefault(title, []).append(test)
        evidence: dict[Test, Evidence] = {}
        for title, found in self._explained:
            plain = title if title in by_title else re.sub(r" [(\[].*", "", title.removeprefix("[doctest] "))
            tests = by_title.get(plain, [])
            while tests and tests[-1] in evidence:
                tests.pop()
            if tests:
                evidence[tests.pop()] = found
            elif not self._failures:  # neither -v nor -r has named it
                name, bracket, parameters = title.partition("[")
                file = self._files.get(title, "")
                scan.fail((f"{file}::", name.replace(".", "::") + bracket + parameters), "failed", found)
        for test, found in (self._messages | evidence).items():
            troubled = scan.results.suite(test[0]).troubled
            if test[1] in troubled:
                scan.results.explain(*test, found)
        self._begin()

    def _recover_reruns(self, failures: int) -> None:
        """Without -v no line says that a rerun passed. It did, if other tests account for all the failures."""
        retried = [test for test, status in self._failures.items() if "RERUN" in status]
        if len(self._failures) - len(retried) >= failures and not self._stopped:
            for prefix, name in retried:
                suite = self._scan.results.suite(prefix)
                self._seen["passed"] += suite.troubled[name].state != "flaky"
                suite.recover([name])

    def _totals(self, text: str, seconds: float) -> None:
        scan = self._scan
        count = Counter({word.rstrip("s"): int(number) for number, word in re.findall(r"(\d+) ([a-z ]+)", text)})
        failures = count["failed"] + count["error"]
        self._recover_reruns(failures)
        seen, stopped, collected = self._seen, self._stopped, self._collected
        is_named = bool(self._failures or self._explained or self._has_broken_file)
        failing = sum("RERUN" not in status for status in self._failures.values())
        self.end()
        scan.results.seconds += seconds
        stated: dict[TestState, int] = {
            "passed": count["passed"] + count["xpassed"],
            "skipped": count["skipped"] + count["xfailed"],
        }
        if collected and failing:  # pytest counts a pass as well for a test whose teardown or subtest fails
            stated["passed"] -= max(min(failing, sum(stated.values()) + failing - collected), 0)
        for state, number in stated.items():
            scan.results.unnamed[state] += max(number - seen[state], 0)
        if failures and not is_named:
            scan.results.unnamed.update({"failed": count["failed"], "error": count["error"]})
            scan.found.append(scan.evidence("test", f"pytest counts {text}, and names none", "Run it with -rfE or -v."))
        left = collected - sum(stated.values()) - failures
        if stopped and left > 0 and not scan.file:
            scan.warnings.append(f"{left:,} of the {collected:,} tests that were collected did not run: {stopped}")
        if "KeyboardInterrupt" in stopped:
            scan.is_testing = True  # what interrupted it is told later, if at all
            return
        if stopped and not failures:  # pytest.exit(), which leaves the totals clean
            scan.explained_files.add(scan.file)
            scan.found.append(scan.evidence("test", f"pytest stopped early: {stopped}"))
        elif not count.total() - count["warning"] - count["deselected"] and not scan.file:
            scan.ran_no_tests("unknown", "pytest ran no tests")
        scan.summary(passed=not failures and not stopped, complete=not stopped)
