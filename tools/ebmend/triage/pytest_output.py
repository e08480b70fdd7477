"""What pytest prints: verbose or not, with xdist, and with reruns."""

import re
from collections import Counter
from collections.abc import Sequence

from ebmend.triage.results import Evidence, State, suite_key
from ebmend.triage.scan import Scan, Section, Test

# Whole lines of tests that passed or were skipped. Nearly all of a large log is these, and they are read in bulk.
QUIET_LINE = re.compile(r"\n([^\s:]++::[^ \n]++) (PASSED|SKIPPED)(?: [^\n]*\])? *+(?![^\n])")

_STATUS = r"PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN|\('RERUN'"
_ID = r"[^\s:]+\.\w+::[^\s\[]+(?:\[.*?\](?= |$))?"
_VERBOSE = re.compile(rf"({_ID})(?: <- \S+)?(?: +({_STATUS})(?!\w)| |$)")
_WORKER = re.compile(rf"\[gw\d+\](?: \[ *\d+%\])? ({_STATUS})(?:,.*?\))? ({_ID})")
_LATE_STATUS = re.compile(rf"({_STATUS})(?: \(.*\)|,.*\))?(?: \[[\d.]+s\])?(?: +\[ *\d+%\])? *$")
_LISTED = re.compile(rf"({_STATUS}|SUBFAIL\w*(?:\(.*?\))?)(?: \[[\d.]+s\])? ({_ID}|\S+\.py|\S+(?= - ))(?: - (.*))?")
_BANNER = re.compile(r"=+ (.+?) =+$")
_TITLE = re.compile(r"_+ (?!_ )(.+?) _+$")
_TOTALS = re.compile(r"((?:\d+ [a-z ]+?(?:, )?)+|no tests ran) in ([\d.]+)(?:s| seconds)(?: \(.*\))?$")
_COLLECTED = re.compile(
    r"(?:collecting \.\.\. )?collected (\d+) items?(?:.* (\d+) selected)?"
    r"|Running (\d+) items in this shard|\d+ workers \[(\d+) items?\]"
)
_STOPPED = re.compile(r"!{3,} (.+?) !{3,}$")
_STATES: dict[str, State] = {
    "PASSED": "passed",
    "XPASS": "passed",
    "SKIPPED": "skipped",
    "XFAIL": "skipped",
    "ERROR": "error",
}


def _split(node_id: str) -> Test:
    file, separator, name = node_id.partition("::")
    return file + separator, name


class PytestOutput:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._begin()

    def _begin(self) -> None:
        self._seen: Counter[State] = Counter()
        self._failures: dict[Test, None] = {}
        self._part = ""  # the last banner
        self._section: Section | None = None
        self._explained: list[tuple[str, Evidence]] = []
        self._messages: dict[Test, Evidence] = {}
        self._has_broken_file = False
        self._collected = 0
        self._stopped = ""

    @property
    def in_section(self) -> bool:
        return self._section is not None

    def read_quiet(self, ids: Sequence[str], statuses: Sequence[str]) -> None:
        """Many lines at once that match `QUIET_LINE`."""
        prefix = _split(ids[0])[0]
        for status, state in (("PASSED", "passed"), ("SKIPPED", "skipped")):
            chosen = [test for test, found in zip(ids, statuses, strict=True) if found == status]
            names = ("\n" + "\n".join(chosen)).split("\n" + prefix)[1:]
            if len(names) == len(chosen):
                self._scan.quiet(prefix, state, names)  # type: ignore[arg-type]
                self._seen[state] += len(names)  # type: ignore[index]
            else:  # they are from several files
                for test in chosen:
                    self._result(_split(test), status)

    def read(self, line: str) -> bool:
        """Whether the line was pytest's own, with nothing more to find in it."""
        first = line[:1]
        if first == "=" and (banner := _BANNER.match(line)):
            return self._banner(banner[1])
        if first == "!" and (stopped := _STOPPED.match(line)):
            self._close_section()
            self._stopped = stopped[1]
            return True
        if first.isalnum() and line.endswith(("s", ")")) and _TOTALS.match(line):
            return self._banner(line)
        if self._part in ("FAILURES", "ERRORS"):
            if first == "_" and (title := _TITLE.match(line)):
                self._close_section()
                self._section = Section(title[1], self._scan.number + 1)
            elif self._section:
                self._section.add(line)
            return self._section is not None
        if self._part.endswith("summary info"):
            if listed := _LISTED.match(line):
                self._listed(*listed.groups())
            return "slurmstepd" not in line
        if self._part in ("RERUNS", "PASSES", "XFAILURES", "XPASSES") or self._part.startswith(
            ("warnings summ", "slowest")
        ):
            return "slurmstepd" not in line
        return self._progress(line)

    def _progress(self, line: str) -> bool:
        scan = self._scan
        if "::" in line:
            if found := _WORKER.match(line):
                self._result(_split(found[2]), found[1])
                return not line[found.end() :].strip()
            if found := _VERBOSE.match(line):
                status = found[2] or ((late := _LATE_STATUS.search(line)) and late[1])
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
            scan.collected[scan.file] = (
                max(scan.collected[scan.file], self._collected) if scan.file else scan.collected[""] + self._collected
            )
            return True
        return False

    def _result(self, test: Test, status: str) -> None:
        state = _STATES.get(status, "failed")
        if state == "passed" or state == "skipped":
            self._scan.quiet(test[0], state, [test[1]])
        else:
            self._scan.fail(test, state)
            self._failures[test] = None
        if "RERUN" not in status:
            self._seen[state] += 1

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
        if message and is_failure:
            section = Section("", scan.number)
            section.add(message)
            self._messages.setdefault(test, scan.explain(section) or scan.evidence("test", message))

    def _banner(self, title: str) -> bool:
        self._close_section()
        if title == "test session starts":
            self.end()
            self._scan.runner_died()
            self._scan.is_testing = True
        elif totals := _TOTALS.match(title):
            self._totals(totals[1], float(totals[2]))
        elif (
            title in ("FAILURES", "ERRORS", "RERUNS", "PASSES", "XFAILURES", "XPASSES")
            or title.endswith("summary info")
            or title.startswith(("warnings summ", "slowest"))
        ):
            self._part = title
        else:
            return self._section is not None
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
            self._explained.append((re.sub(r"^ERROR at \w+ of ", "", section.title), evidence))

    def end(self) -> None:
        """Give each failed test its section. The titles lack the file, so tests of one name go by their order."""
        self._close_section()
        scan = self._scan
        by_title: dict[str, list[Test]] = {}
        for test in self._failures:
            name, bracket, parameters = test[1].partition("[")
            for title in {name.replace("::", ".") + bracket + parameters, "".join(test)}:
                by_title.setdefault(title, []).append(test)
        evidence: dict[Test, Evidence] = {}
        for title, found in self._explained:
            tests = by_title.get(title) or by_title.get(re.sub(r" [(\[].*", "", title.removeprefix("[doctest] ")), [])
            if test_ := next((test for test in tests if test not in evidence), None):
                evidence[test_] = found
            elif not tests and not self._failures:  # neither -v nor -r has named it
                scan.fail(("", title), "failed", found)
                self._seen["failed"] += 1
        for test, found in (self._messages | evidence).items():
            troubled = scan.results.suite(test[0]).troubled
            if test[1] in troubled:
                scan.results.explain(*test, found)
        self._begin()

    def _totals(self, text: str, seconds: float) -> None:
        scan = self._scan
        count = Counter({word.rstrip("s"): int(number) for number, word in re.findall(r"(\d+) ([a-z ]+)", text)})
        seen, stopped, collected, has_broken_file = self._seen, self._stopped, self._collected, self._has_broken_file
        had_lines = bool(seen["passed"] or seen["skipped"])
        rerun = [test for test in self._failures if count["rerun"] and not had_lines and test not in self._messages]
        self.end()
        scan.results.seconds += seconds
        if not count["failed"] and not count["error"]:  # without -v, no line says that a rerun passed
            for test in rerun:
                scan.results.suite(test[0]).recover([test[1]])
                seen["passed"] += 1
        stated: dict[State, int] = {
            "passed": count["passed"] + count["xpassed"],
            "skipped": count["skipped"] + count["xfailed"],
        }
        for state, number in stated.items():
            scan.results.unnamed[state] += max(number - seen[state], 0)
        failures = count["failed"] + count["error"]
        if failures and not (seen["failed"] or seen["error"] or has_broken_file):
            scan.results.unnamed.update({"failed": count["failed"], "error": count["error"]})
            scan.found.append(scan.evidence("test", f"pytest counts {text}, and names none", "Run it with -rfE or -v."))
        left = collected - sum(stated.values()) - failures
        if stopped and left > 0 and not scan.file:
            scan.warnings.append(f"{left:,} of the {collected:,} tests that were collected did not run: {stopped}")
        if "KeyboardInterrupt" in stopped:
            scan.is_testing = True  # what interrupted it is told later, if at all
            return
        if not count.total() - count["warning"] - count["deselected"] and not scan.file:
            scan.doubts.append(scan.evidence("unknown", "pytest ran no tests"))
        scan.summary(passed=not failures and not stopped, complete=not stopped)
