"""Read one log: EasyBuild's records, around whatever tools and test runners print."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ebmend.triage.clues import CAUSE, FATAL, FINAL, WEAK, WRAPPER
from ebmend.triage.ctest_output import CtestOutput
from ebmend.triage.explain import WIDEST_LINE
from ebmend.triage.grouping import shortened
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.pytest_output import QUIET_LINE, PytestOutput
from ebmend.triage.results import FAILING
from ebmend.triage.run_test_output import MARKERS, RunTestOutput
from ebmend.triage.scan import Scan
from ebmend.triage.unittest_output import UnittestOutput

STEP_KINDS = {"fetch": "download", "patch": "patch", "configure": "configure", "build": "compile", "test": "test"}
STEP_KINDS["sanitycheck"] = "sanity-check"
UNFINISHED = "unfinished"
"""Starts the group of a log that ends in the middle of a build."""

_RECORD = re.compile(r"== \d{4}-\d\d-\d\d [\d:,]+ \S+ (DEBUG|INFO|WARNING|ERROR|CRITICAL|DEVEL) (.*)")
_STEP = re.compile(r"Starting (\w+) step")
_COMMAND = re.compile(r"[Rr]unning (interactive )?(shell )?(command|cmd)")
_OUTPUT = re.compile(
    r'([Ii]nteractive )?([Ss]hell )?[Cc]ommand (FAILED|completed)|cmd ".*|Output of |\'.*\' shell command'
)
_ERROR = re.compile(
    r"EasyBuild (?:encountered an error|crashed with an error)(?: \(at [^)]*\))?: (.*?)(?: \(at \S+ in \w+\))?$"
)
_CALLSTACK = re.compile(r"Callstack:$|\t.+:\d+ in \S+$")
_CUT = r"(?:build failed \(first 300 chars\): )?"  # EasyBuild 4
_CONSOLE_ERROR = re.compile(
    rf"== FAILED: Installation ended unsuccessfully(?: \(.*?\))?: {_CUT}(.*?)(?: \(took .*\))?$"
    rf"|ERROR: (?:Installation|Build) of \S+ failed(?:: | \(err: )['\"]?{_CUT}(.*?)['\")]*$"
    r"|ERROR: (?:Failed to process easyconfig \S+: )(.*)"
)
_CONSOLE_STEPS = {"fetching": "fetch", "patching": "patch", "configuring": "configure", "building...": "build"}
_CONSOLE_STEPS |= {"testing": "test", "installing": "install", "sanity": "sanitycheck", "taking": "extensions"}
_LOG_PATH = re.compile(
    r"(?:log file in case of crash|found in the log file\(s\)|output \(stdout \+ stderr\) +->) +(/.+?) *$"
)


class LogReading(NamedTuple):
    scan: Scan
    is_pass: bool
    """Whether it shows that all went well, leaving its tests' results aside."""
    named_logs: list[str]
    """Where console output says that the real logs are."""


class LogReader:
    def __init__(self, knowledge: Knowledge, path: str) -> None:
        self._scan = scan = Scan(knowledge, path)
        self._clues = scan.clues
        self._pytest = PytestOutput(scan)
        self._runners = (self._pytest, UnittestOutput(scan), CtestOutput(scan))
        self._is_muted = False  # in a record of eb's that is not a command's output
        self._is_building = False
        self._has_eb_error = False
        self._has_ended_well = False
        self._step = ""
        self._files = RunTestOutput(scan, self._end_runners)
        self._named_logs: list[str] = []

    def read(self, blocks: Iterator[str]) -> None:
        for block in blocks:
            parts = QUIET_LINE.split(block) if "::" in block else [block]
            others, ids, statuses = parts[::3], parts[1::3], parts[2::3]
            done = 0
            for at in itertools.compress(itertools.count(), others):
                self._read_quiet(ids[done:at], statuses[done:at])
                done = at
                for line in others[at].split("\n")[1:]:
                    self._scan.number += 1
                    self._read_line(line[:WIDEST_LINE])
            self._read_quiet(ids[done:], statuses[done:])

    def _read_quiet(self, ids: list[str], statuses: list[str]) -> None:
        self._scan.number += len(ids)
        if ids and not self._is_muted and not self._in_section():
            self._pytest.read_quiet(ids, statuses)

    def _read_line(self, line: str) -> None:
        if "\r" in line:  # a progress bar
            line = line.rpartition("\r")[2]
        if line.startswith(("== ", "ERROR: ", "    output")) and self._read_eb(line):
            return
        if self._has_eb_error and _CALLSTACK.match(line):
            return
        if self._is_muted:
            self._clues.read(line, self._scan.number, only_final=True)
            return
        if (" failed!" in line or line.startswith(MARKERS)) and self._files.read(line):
            return
        if line.startswith(("slurmstepd", "srun: ", "##[error]")):
            self._end_runners()
        if owner := self._in_section():
            owner.read(line)
            return
        for runner in self._runners:
            if runner.read(line):
                return
        self._clues.read(line, self._scan.number)

    def _in_section(self) -> PytestOutput | UnittestOutput | CtestOutput | None:
        """The runner that is in the middle of a failure's text."""
        for runner in self._runners:
            if runner.in_section:
                return runner
        return None

    def _end_runners(self) -> None:
        for runner in self._runners:
            runner.end()

    def _read_eb(self, line: str) -> bool:
        if record := _RECORD.match(line):
            self._end_output()
            self._read_record(record[1], record[2])
        elif named := _LOG_PATH.search(line):
            self._named_logs += named[1].split(", ")
        elif error := _CONSOLE_ERROR.match(line):
            self._is_building = self._is_muted = False
            self._eb_error(next(text for text in error.groups() if text is not None), line)
        elif line.startswith("== processing EasyBuild easyconfig"):
            self._settle()
            self._is_building = True
        elif line.startswith("== COMPLETED: Installation"):
            self._end_output()
            self._clues.clear()
            self._is_building, self._has_ended_well = False, True
        elif line.startswith("== "):
            self._step = next((step for word, step in _CONSOLE_STEPS.items() if line.startswith(word, 3)), self._step)
            self._has_ended_well |= line.startswith("== No easyconfigs left")
        else:
            return False
        return True

    def _end_output(self) -> None:
        """A command's output has ended."""
        if not self._is_muted:
            self._end_runners()
            self._scan.end_file()

    def _read_record(self, level: str, message: str) -> None:
        self._is_muted = not (level == "ERROR" or (level != "DEBUG" and _OUTPUT.match(message)))
        if level == "ERROR":
            error = _ERROR.match(message)
            self._eb_error(error[1] if error else message, message)
        elif step := _STEP.match(message):  # eb has gone on, so it has got over any error before
            self._step, self._is_building, self._has_eb_error = step[1], True, False
            self._clues.clear()
        elif _COMMAND.match(message) and not self._has_eb_error:
            self._clues.clear()
        elif message.startswith("Closing log for application") and self._is_building:
            self._is_building = False
            if not self._has_eb_error:
                self._clues.clear()
                self._has_ended_well = True
            self._settle()

    def _eb_error(self, message: str, line: str) -> None:
        clues, known = self._clues, self._scan.knowledge.match(message)
        if not (known and known[0].role == "wrapper") and not self._has_eb_error:
            clues.clear()  # eb says itself what is wrong, so the last command's output is beside the point
        self._has_eb_error = True
        if known and known[0].is_error:
            clues.note(known[0], known[0].headline_of(known[1]), line, self._scan.number)
        else:
            clues.add(WEAK, self._scan.evidence("unknown", shortened(message)), line)

    def _settle(self) -> None:
        """A build has ended, or the log has. Turn its clues into causes."""
        scan = self._scan
        if self._clues.shows_failure or self._has_eb_error:
            has_test_causes = bool(scan.found or self._files.failed_files or scan.results.ids(*FAILING))
            is_from_tests = has_test_causes and self._step in ("", "test")
            for clue in self._clues.best(most=5):
                evidence = clue.evidence
                if self._step == "sanitycheck" and clue.rank > FATAL and evidence.kind != "import":
                    evidence = evidence._replace(kind="sanity-check")
                elif evidence.kind == "unknown" and clue.rank != FINAL:
                    evidence = evidence._replace(kind=STEP_KINDS.get(self._step, "unknown"))
                if clue.rank == FINAL or not is_from_tests:
                    (scan.doubts if clue.rank == WRAPPER and not has_test_causes else scan.leading).append(evidence)
                elif clue.rank <= CAUSE:
                    scan.found.append(evidence)
        self._has_ended_well |= self._clues.has_success
        self._clues.found.clear()
        self._clues.clear()
        self._has_eb_error, self._step = False, ""

    def finish(self) -> LogReading:
        scan = self._scan
        self._end_runners()
        scan.end_file()
        self._files.finish()
        step, was_building = self._step, self._is_building and not self._has_eb_error
        if was_building:  # an error in the output of a command that eb got over is no cause
            self._clues.reset()
        self._settle()
        if was_building:
            scan.results.dead[""] = None
            where = f" in the {step} step" if step else ""
            remedy = "eb was killed or is still running, or this is not the whole log."
            doubt = scan.evidence("unknown", f"the log ends{where}, with no result", remedy)
            scan.doubts.append(doubt._replace(group=UNFINISHED + where))
        elif scan.leading and not scan.results.suites:
            scan.results.dead[""] = None
        return LogReading(scan, self._has_ended_well, self._named_logs)
