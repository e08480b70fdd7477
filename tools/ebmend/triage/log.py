"""Read one log: EasyBuild's records, around whatever tools and test runners print."""

import bisect
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ebmend.triage.automake_output import AutomakeOutput
from ebmend.triage.cargo_output import CargoOutput
from ebmend.triage.clues import RECENT
from ebmend.triage.ctest_output import CtestOutput
from ebmend.triage.explain import TRACEBACK, WIDEST_LINE
from ebmend.triage.grouping import shortened
from ebmend.triage.gtest_output import GtestOutput
from ebmend.triage.knowledge import CAUSE, FATAL, FINAL, WEAK, WRAPPER, Knowledge
from ebmend.triage.meson_output import MesonOutput
from ebmend.triage.pytest_output import QUIET_LINE, PytestOutput
from ebmend.triage.run_test_output import MARKERS, RunTestOutput
from ebmend.triage.scan import Runner, Scan
from ebmend.triage.sieve import Sieve
from ebmend.triage.streams import CleanText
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
_FRAME = r"\t[^\s:]++:\d+ in "
_CALLSTACK = re.compile(rf"Callstack:$|{_FRAME}\S+$")
_CUT = r"(?:build failed \(first 300 chars\): )?"  # EasyBuild 4
_CONSOLE_ERROR = re.compile(
    rf"== FAILED: Installation ended unsuccessfully(?: \(.*?\))?: {_CUT}(.*?)(?: \(took .*\))?$"
    rf"|ERROR: (?:Installation|Build) of \S+ failed(?:: | \(err: )['\"]?{_CUT}(.*?)['\")]{{0,3}}$"
    r"|ERROR: (?:Failed to process easyconfig \S+: )(.*)"
)
_CONSOLE_STEPS = {"fetching": "fetch", "patching": "patch", "configuring": "configure", "building...": "build"}
_CONSOLE_STEPS |= {"testing": "test", "installing": "install", "sanity": "sanitycheck", "taking": "extensions"}
_CONSOLE_STEPS |= {"unpacking": "extract", "preparing": "prepare", "postprocessing": "postproc", "creating": "module"}
_LOG_PATH = re.compile(
    r"(?:log file in case of crash|found in the log file\(s\)|output \(stdout \+ stderr\) +->) +(/.+)"
)
_EB_STARTS = ("== ", "ERROR: ", "    output")
_OUTSIDE_STARTS = ("slurmstepd", "srun: ", "##[error]")  # these break into a test runner's output
_SIEVED_FROM = 20  # lines; so few are read sooner than they are sieved


def _as_shown(line: str) -> str:
    """Of a progress bar, only the last state."""
    return line[line.rfind("\r") + 1 :][:WIDEST_LINE].rstrip(" ")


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
        others = (UnittestOutput, CtestOutput, MesonOutput, AutomakeOutput, CargoOutput, GtestOutput)
        self._runners: tuple[Runner, ...] = (self._pytest, *(runner(scan) for runner in others))
        self._runner_start = re.compile("|".join(runner.STARTS for runner in self._runners))
        self._busy: list[Runner] = []
        self._owner: Runner | None = None  # the runner that is in the middle of a failure's text
        self._text = CleanText(iter(()))
        self._is_muted = False  # in a record of eb's that is not a command's output
        self._is_building = False
        self._has_eb_error = False
        self._has_ended_well = False
        self._step = ""
        self._files = RunTestOutput(scan, self._end_runners)
        self._named_logs: list[str] = []

    def read(self, texts: Iterator[str]) -> None:
        self._text = CleanText(texts)
        for block in self._text:
            self._read_block(block)

    def _read_block(self, block: str, *, has_prefixes: bool = True) -> None:
        parts = QUIET_LINE.split(block) if ":" in block else [block]
        others, ids, statuses = parts[::3], parts[1::3], parts[2::3]
        done = 0
        for at in itertools.compress(itertools.count(), others):
            self._read_quiet(ids[done:at], statuses[done:at])
            done = at
            text, prefixes = self._scan.knowledge.prefix.subn("\n", others[at]) if has_prefixes else (others[at], 0)
            if prefixes:
                self._read_block(text, has_prefixes=False)
            else:
                self._read_lines(text)
        self._read_quiet(ids[done:], statuses[done:])

    def _read_lines(self, text: str) -> None:
        """Nearly all of a build's output tells nothing. It is passed over while no reader is waiting for a line."""
        scan, at, size = self._scan, 0, len(text)
        sieved_from = scan.number + _SIEVED_FROM
        telling: list[int] | None = None
        while at < size:
            end = text.find("\n", at + 1)
            if end < 0:
                end = size
            if telling is None and scan.number >= sieved_from and self._is_idle():
                telling = [*self._sieve().lines(text), size] if text.count("\n", at) > _SIEVED_FROM else []
            if telling and (following := telling[bisect.bisect_left(telling, at)]) > at and self._is_idle():
                self._pass_over(text[at:following])
                at = following
            else:
                scan.number += 1
                self._read_line(_as_shown(text[at + 1 : end]))
                at = end

    def _sieve(self) -> Sieve:
        starts = (f"\n{start}" for start in (*_EB_STARTS, *_OUTSIDE_STARTS, *MARKERS, "Callstack:"))
        texts = (*starts, "\r", " failed!", TRACEBACK)
        return self._scan.knowledge.sieve(texts, (_FRAME, self._runner_start.pattern))

    def _is_idle(self) -> bool:
        if not self._clues.is_idle:
            return False
        return self._is_muted or not (self._scan.running or self._busy)

    def _pass_over(self, text: str) -> None:
        self._scan.number += text.count("\n")
        self._clues.pass_over(map(_as_shown, text.rsplit("\n", RECENT)[1:]))

    def _read_quiet(self, ids: list[str], statuses: list[str]) -> None:
        self._scan.number += len(ids)
        if ids and not self._is_muted and not self._owner:
            self._pytest.read_quiet(ids, statuses)

    def _read_line(self, line: str) -> None:
        if line.startswith(_EB_STARTS) and self._read_eb(line):
            return
        if self._has_eb_error and _CALLSTACK.match(line):
            return
        if self._is_muted:
            self._clues.read(line, self._scan.number, only_final=True)
            return
        if (" failed!" in line or line.startswith(MARKERS)) and self._files.read(line):
            return
        if line.startswith(_OUTSIDE_STARTS):
            self._end_runners()
        is_theirs = False
        if self._busy or self._scan.running or self._runner_start.match(line):
            is_theirs = any(runner.read(line) for runner in ([self._owner] if self._owner else self._runners))
            if not (self._owner and self._owner.in_section):
                self._note_busy()
        if not is_theirs:
            self._clues.read(line, self._scan.number)

    def _note_busy(self) -> None:
        self._busy = [runner for runner in self._runners if not runner.is_idle]
        self._owner = next((runner for runner in self._busy if runner.in_section), None)

    def _end_runners(self) -> None:
        for runner in self._runners:
            runner.end()
        self._busy, self._owner = [], None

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
            has_test_causes = bool(scan.found or self._files.failed_files or scan.has_failed_test)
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

    def _judge_ending(self) -> None:
        """A success holds only if no more work began after it."""
        scan = self._scan
        has_ended = self._clues.ending()
        if has_ended is None or scan.doubts or self._clues.has_grave_clue or scan.has_failed_test:
            return
        if has_ended and not self._text.ends_in_mid_line:
            if not (self._has_ended_well or self._clues.has_success or scan.results.suites):
                scan.warnings.append(f"{scan.path} has no verdict; it ends as a finished build does, with no error")
            self._clues.reset(succeeded=True)
        elif not has_ended and not self._clues.shows_failure:
            remedy = "The build was killed or is still running, or this is not the whole log."
            doubt = scan.evidence("unknown", "the log ends in the middle of a build, with no error", remedy)
            scan.doubts.append(doubt._replace(group=UNFINISHED))

    def finish(self) -> LogReading:
        scan = self._scan
        self._end_runners()
        self._files.note_cut()
        scan.end_file()
        self._files.finish()
        step, was_building = self._step, self._is_building and not self._has_eb_error
        if was_building:  # an error in the output of a command that eb got over is no cause
            self._clues.reset()
        elif not self._is_muted:
            self._judge_ending()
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
