"""What EasyBuild writes around its commands' output, in its log and on the console, and how each build ended."""

import re
from collections.abc import Callable

from ebmend.triage.grouping import shortened
from ebmend.triage.knowledge import CAUSE, FATAL, FINAL, WEAK, WRAPPER
from ebmend.triage.run_test_output import RunTestOutput
from ebmend.triage.scan import Scan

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
_STARTS = ("== ", "ERROR: ", "    output")


class EbOutput:
    """A log that is not eb's is taken as one build, which ends with the log."""

    STARTS = "|".join([*_STARTS, "Callstack:", _FRAME])

    def __init__(self, scan: Scan, files: RunTestOutput, end_runners: Callable[[], None]) -> None:
        self._scan = scan
        self._clues = scan.clues
        self._files = files
        self._end_runners = end_runners
        self.is_muted = False  # in a record of eb's that is not a command's output
        self._is_building = False
        self._has_eb_error = False
        self.has_ended_well = False
        self._step = ""
        self.named_logs: list[str] = []

    def read(self, line: str) -> bool:
        """Whether the line was eb's own, with nothing more to find in it."""
        if line.startswith(_STARTS) and self._read_own(line):
            return True
        return self._has_eb_error and bool(_CALLSTACK.match(line))

    def _read_own(self, line: str) -> bool:
        if record := _RECORD.match(line):
            self._end_output()
            self._read_record(record[1], record[2])
        elif named := _LOG_PATH.search(line):
            self.named_logs += named[1].split(", ")
        elif error := _CONSOLE_ERROR.match(line):
            self._is_building = self.is_muted = False
            self._eb_error(next(text for text in error.groups() if text is not None), line)
        elif line.startswith("== processing EasyBuild easyconfig"):
            self._settle()
            self._is_building = True
        elif line.startswith("== COMPLETED: Installation"):
            self._end_output()
            self._clues.clear()
            self._is_building, self.has_ended_well = False, True
        elif line.startswith("== "):
            self._step = next((step for word, step in _CONSOLE_STEPS.items() if line.startswith(word, 3)), self._step)
            self.has_ended_well |= line.startswith("== No easyconfigs left")
        else:
            return False
        return True

    def _end_output(self) -> None:
        """A command's output has ended."""
        if not self.is_muted:
            self._end_runners()
            self._scan.end_file()

    def _read_record(self, level: str, message: str) -> None:
        self.is_muted = not (level == "ERROR" or (level != "DEBUG" and _OUTPUT.match(message)))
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
                self.has_ended_well = True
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
        self.has_ended_well |= self._clues.has_success
        self._clues.found.clear()
        self._clues.clear()
        self._has_eb_error, self._step = False, ""

    def _judge_ending(self, ends_in_mid_line: bool) -> None:
        """A success holds only if no more work began after it."""
        scan = self._scan
        has_ended = self._clues.ending()
        if has_ended is None or scan.doubts or self._clues.has_grave_clue or scan.has_failed_test:
            return
        if has_ended and not ends_in_mid_line:
            if not (self.has_ended_well or self._clues.has_success or scan.results.suites):
                scan.warnings.append(f"{scan.path} has no verdict; it ends as a finished build does, with no error")
            self._clues.reset(succeeded=True)
        elif not has_ended and not self._clues.shows_failure:
            remedy = "The build was killed or is still running, or this is not the whole log."
            doubt = scan.evidence("unknown", "the log ends in the middle of a build, with no error", remedy)
            scan.doubts.append(doubt._replace(group=UNFINISHED))

    def finish(self, *, ends_in_mid_line: bool) -> None:
        """Settle the last build, and raise a doubt if the log ends in the middle of one."""
        scan = self._scan
        step, was_building = self._step, self._is_building and not self._has_eb_error
        if was_building:  # an error in the output of a command that eb got over is no cause
            self._clues.reset()
        elif not self.is_muted:
            self._judge_ending(ends_in_mid_line)
        self._settle()
        if was_building:
            scan.results.dead[""] = None
            where = f" in the {step} step" if step else ""
            remedy = "eb was killed or is still running, or this is not the whole log."
            doubt = scan.evidence("unknown", f"the log ends{where}, with no result", remedy)
            scan.doubts.append(doubt._replace(group=UNFINISHED + where))
        elif scan.leading and not scan.results.suites:
            scan.results.dead[""] = None
