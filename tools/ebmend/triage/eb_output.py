"""What EasyBuild writes around its commands' output, in its log and on the console, and how each build ended."""

import itertools
import re
from collections.abc import Callable

from ebmend.triage.grouping import shortened
from ebmend.triage.knowledge import CAUSE, FATAL, FINAL, WEAK, WRAPPER
from ebmend.triage.results import Evidence
from ebmend.triage.run_test_output import RunTestOutput
from ebmend.triage.scan import Scan

STEP_KINDS = {"fetch": "download", "patch": "patch", "configure": "configure", "build": "compile", "test": "test"}
STEP_KINDS["sanitycheck"] = "sanity-check"
UNFINISHED = "unfinished"
"""Starts the group of a log that ends in the middle of a build."""
CRASHED = f"{UNFINISHED} by a crash"
"""The group of one that ends so because eb has crashed, which eb explains only on the console."""

_RECORD = re.compile(r"== \d{4}-\d\d-\d\d [\d:,]+ \S+ (DEBUG|INFO|WARNING|ERROR|CRITICAL|DEVEL) (.*)")
_STEP = re.compile(r"Starting (\w+) step")
_PART = re.compile(r"(?:== )?(?:installing extension|Installing component) (\S{1,200}) ")
_COMMAND = re.compile(r"[Rr]unning (interactive )?(shell )?(command|cmd)")
_OUTPUT = re.compile(
    r'([Ii]nteractive )?([Ss]hell )?[Cc]ommand (FAILED|completed)|cmd ".*|Output of |\'.*\' shell command'
)
_ERROR = re.compile(
    r"EasyBuild (?:encountered an error|crashed with an error)(?: \(at [^)]*\))?: ?(.*?)(?: \(at \S+ in \w+\))?$"
)
_FRAME = r"\t[^\s:]++:\d+ in "
_CALLSTACK = re.compile(rf"Callstack:$|{_FRAME}\S+$")
_CUT = r"(?:build failed \(first 300 chars\): )?"  # EasyBuild 4
_CONSOLE_ERROR = re.compile(
    rf"== FAILED: Installation ended unsuccessfully(?: \(.*?\))?: ?{_CUT}(.*?)(?: \(took .*\))?$"
    rf"|ERROR: (?:Installation|Build) of \S+ failed(?:: ?| \(err: )['\"]?{_CUT}(.*?)['\")]{{0,3}}$"
    r"|ERROR: (?:Failed to process easyconfig \S+: )(.*)"
)
_CONSOLE_STEPS = {"fetching": "fetch", "patching": "patch", "configuring": "configure", "building...": "build"}
_CONSOLE_STEPS |= {"testing": "test", "installing": "install", "sanity": "sanitycheck", "taking": "extensions"}
_CONSOLE_STEPS |= {"unpacking": "extract", "preparing": "prepare", "postprocessing": "postproc", "creating": "module"}
_LOG_PATH = re.compile(
    r"(?:log file in case of crash|found in the log file\(s\)|output \(stdout \+ stderr\) +->) +(/.+)"
)
_IGNORED = "Test failure ignored: "
_CRASHED = "EasyBuild crashed!"
_TAIL = re.compile(r",? *\((at \S+:\d+ in \w+|took [^()]*)\)$")
_MOST_CONTINUED = 5
_STARTS = ("== ", "ERROR: ", "    output", f"WARNING: {_IGNORED}", "   * [FAILED]", _CRASHED)
# eb's test report, as a file or as a comment.
_REPORT_STARTS = ("#### ", " * **", "Build succeeded ", "**FAILED**")
_REPORTED = re.compile(r" \* \*\*(SUCCESS|FAIL)\b.*?\*\* _(.+)_(?: \*\*(.*)\*\*)?")
_COUNTS = re.compile(r"(?:== )?Build succeeded (\(with --ignore-test-failure\) )?for (\d+) out of (\d+)")
_RUN_ENDED = re.compile(r"== (No easyconfigs left|(Keeping t|T)emporary log file\(s\)|Build succeeded)")
# Where rich is installed, eb wraps what it prints, at this width if there is no terminal.
_WIDTH = 80
_DETAIL = r"    [a-z ()+]{20,30}->"
_TRACE = "  >> running "
_MAY_WRAP = re.compile(rf"== (FAILED: |Results of the build|Temporary log file in)|WARNING: {_IGNORED}|{_DETAIL}")
_NEXT_MESSAGE = re.compile(r"== |ERROR: |Callstack:|Traceback ")
_NO_CONTINUATION = re.compile(r"$|== |ERROR: |WARNING: |  ")


def _is_wrapped(before: str, line: str) -> bool:
    return len(before) + 1 + len(line.partition(" ")[0]) > _WIDTH >= len(line)


def _unwrapped(lines: list[str]) -> str:
    """A word that is longer than a line is broken, and all others are moved to the next line whole."""
    text = lines[0]
    for before, line in itertools.pairwise(lines):
        text += line if len(before) == _WIDTH and " " not in before else f" {line}"
    return text


class EbOutput:
    """A log that is not eb's is taken as one build, which ends with the log."""

    STARTS = "|".join([*map(re.escape, (*_STARTS, *_REPORT_STARTS, _TRACE)), "Callstack:", _FRAME, _DETAIL])

    def __init__(self, scan: Scan, files: RunTestOutput, end_runners: Callable[[], None]) -> None:
        self._scan = scan
        self._clues = scan.clues
        self._files = files
        self._end_runners = end_runners
        self.is_muted = False  # in a record of eb's that is not a command's output
        self._is_building = False
        self._has_eb_error = False
        self._has_given_up = False  # eb has called the build failed. If it logged no error, it has crashed.
        self.has_ended_well = False
        self._step = ""
        self._part: str | None = None
        self.named_logs: list[str] = []
        self._has_started = False  # eb has announced itself, and has not yet said how it ended
        self._held: list[str] = []  # a message of which more lines may follow
        self._held_from = 0
        self._unfinished: list[str] = []  # an error whose message goes on in the next line
        self._unfinished_from = 0
        self._in_trace = False  # in the lines that show a command before it runs
        self._in_parse_error = False
        self._counted_failure: Evidence | None = None

    @property
    def is_idle(self) -> bool:
        """Whether a line that does not fit `STARTS` would change nothing."""
        return not (self._held or self._unfinished or self._in_trace or self._in_parse_error)

    def read(self, line: str) -> bool:
        """Say whether the line was eb's own, with nothing more to find in it."""
        if self._held:
            if _is_wrapped(self._held[-1], line) and len(self._held) < 100 and not _NO_CONTINUATION.match(line):
                self._held.append(line)
                return True
            self._release_held()
        if self._unfinished:
            last = self._unfinished[-1]
            goes_on = not last or last.endswith(":") or (len(last) <= _WIDTH and _is_wrapped(last, line))
            if goes_on and len(self._unfinished) < _MOST_CONTINUED and not _NEXT_MESSAGE.match(line):
                self._unfinished.append(_TAIL.sub("", line).strip())
                return True
            self._release_unfinished()
        is_traced = self._in_trace and line.startswith(" " * 8)
        self._in_trace = is_traced or line.startswith(_TRACE)
        if len(line) <= _WIDTH and (is_traced or _MAY_WRAP.match(line)):
            self._held, self._held_from = [line], self._scan.number
            return True
        if line.startswith(_STARTS) and self._read_own(line):
            return True
        if (self._in_parse_error or line.startswith(_REPORT_STARTS)) and self._read_report(line):
            return True
        return self._has_eb_error and bool(_CALLSTACK.match(line))

    def release(self) -> None:
        """Read the message that was held, now that no more of it can follow."""
        self._release_held()
        self._release_unfinished()

    def _release_unfinished(self) -> None:
        if self._unfinished:
            scan, text, self._unfinished = self._scan, " ".join(filter(None, self._unfinished)), []
            now, scan.number = scan.number, self._unfinished_from
            self._eb_error(text or "eb failed and did not say why", text)
            scan.number = now

    def _begin_error(self, message: str, line: str) -> None:
        """A message that is empty or ends in a colon has its substance below. A command's output is read as such."""
        message = message.strip()
        known = message and self._scan.knowledge.match(message)
        leads_to_output = message.endswith("output:") or (known and known[0].role == "wrapper")
        if not message or (message.endswith(":") and not leads_to_output):
            self._unfinished, self._unfinished_from = [message], self._scan.number
        else:
            self._eb_error(message, line)

    def _release_held(self) -> None:
        if not self._held:
            return
        scan, text, self._held = self._scan, _unwrapped(self._held), []
        now, scan.number = scan.number, self._held_from
        if not (text.startswith(_STARTS) and self._read_own(text)):
            self._clues.pass_over([text.replace(" " * 8, "\t", 1) if text.startswith(" " * 8) else text])
        scan.number = now

    def _read_report(self, line: str) -> bool:
        """eb's test report says which builds failed, but not why."""
        scan = self._scan
        if self._in_parse_error:
            if line.strip("`"):
                self._in_parse_error = False
                self._eb_error(line.strip("'\""), line)
        elif build := _REPORTED.match(line):
            self.has_ended_well |= build[1] == "SUCCESS"
            if build[1] == "FAIL":
                remedy = "eb's test report does not say why. Give triage the build's log."
                doubt = scan.evidence("unknown", shortened(f"{build[2]} failed {build[3] or ''}"), remedy)
                scan.doubts.append(doubt._replace(group=build[2]))
        elif line == "**FAILED**":
            self._counted_failure = scan.evidence("unknown", "the test report says that the build failed")
        elif line == "#### Error":
            self._in_parse_error = True
        elif line == "#### Time info":
            self.is_muted = True  # the rest lists settings and variables
        else:
            return self._read_counts(line)
        return True

    def _read_counts(self, line: str) -> bool:
        if not (counts := _COUNTS.match(line)):
            return False
        if int(counts[2][:9]) < int(counts[3][:9]):
            self._counted_failure = self._scan.evidence("unknown", f"only {counts[2]} of {counts[3]} builds succeeded")
        elif counts[1]:
            self._scan.warnings.append("eb ran with --ignore-test-failure, so its success says nothing of the tests")
        return True

    def _read_own(self, line: str) -> bool:
        if record := _RECORD.match(line):
            self._end_output()
            self._read_record(record[1], record[2])
        elif named := _LOG_PATH.search(line):
            self.named_logs += named[1].split(", ")
            self._has_started |= "in case of crash" in line
        elif line.startswith("WARNING: "):
            self._ignored_failure(line.removeprefix("WARNING: "))
        elif line.startswith("   * "):
            self._has_given_up = True
            self._counted_failure = self._scan.evidence("unknown", f"the build of {line.split()[-1]} failed")
        elif error := _CONSOLE_ERROR.match(line):
            self._is_building = self._has_started = self.is_muted = False
            self._begin_error(next(text for text in error.groups() if text is not None), line)
        elif line.startswith(_CRASHED):
            self._is_building = self._has_started = self.is_muted = False
            self._clues.clear()
            self._eb_error(line, line)
        elif line.startswith("== processing EasyBuild easyconfig"):
            self._settle()
            self._is_building, self._has_given_up = True, False
        elif line.startswith("== COMPLETED: Installation"):
            self._end_output()
            self._clues.clear()
            self._is_building, self._has_started, self.has_ended_well = False, False, True
        elif line.startswith("== "):
            if part := _PART.match(line):
                self._part = part[1]
            elif step := next((step for word, step in _CONSOLE_STEPS.items() if line.startswith(word, 3)), None):
                self._step, self._part = step, None
            self.has_ended_well |= line.startswith("== No easyconfigs left")
            self._has_started &= not _RUN_ENDED.match(line)
            self._read_counts(line)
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
            self._begin_error(error[1] if error else message, message)
        elif level == "WARNING" and message.startswith(_IGNORED):
            self._ignored_failure(message)
        elif step := _STEP.match(message):  # eb has gone on, so it has got over any error before
            self._step, self._part, self._is_building, self._has_eb_error = step[1], None, True, False
            self._has_given_up = False
            self._clues.clear()
        elif message == "Found crash_hook hook":
            self._has_given_up = True
        elif part := _PART.match(message):
            self._part = part[1]
        elif _COMMAND.match(message) and not self._has_eb_error:
            self._clues.clear()
        elif message.startswith("Closing log for application") and self._is_building:
            self._is_building = False
            if not self._has_eb_error:
                self._clues.clear()
                self.has_ended_well = True
            self._settle()
        if self.has_ended_well and not self._is_building and level != "DEBUG":
            self.is_muted = False  # what follows a finished build may be another program's output

    def _ignored_failure(self, message: str) -> None:
        """With --ignore-test-failure eb goes on, but the tests have failed all the same."""
        self._end_output()
        self._step = "test"
        self._eb_error(message.removeprefix(_IGNORED), message)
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
                headline = _TAIL.sub("", evidence.headline)
                evidence = evidence._replace(headline=headline, step=self._step or None, part=self._part)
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
        self._has_eb_error, self._step, self._part = False, "", None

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
        is_cut = self._has_started and not self._clues.shows_failure
        self._settle()
        if was_building or is_cut:
            scan.results.dead[""] = None
            where = f" in the {step} step" if step else ""
            if was_building and self._has_given_up:
                scan.doubts.append(scan.evidence("unknown", f"EasyBuild crashed{where}")._replace(group=CRASHED))
            else:
                remedy = "eb was killed or is still running, or this is not the whole log."
                doubt = scan.evidence("unknown", f"the log ends{where}, with no result", remedy)
                scan.doubts.append(doubt._replace(group=UNFINISHED + where))
        elif scan.leading and not scan.results.suites:
            scan.results.dead[""] = None
        if self._counted_failure and not (scan.leading or scan.found or scan.doubts or scan.has_failed_test):
            scan.doubts.append(self._counted_failure)
