"""Read one log, and hand each line that can matter to the reader that it belongs to."""

import bisect
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ebmend.triage.clues import RECENT
from ebmend.triage.eb_output import EbOutput
from ebmend.triage.explain import TRACEBACK, WIDEST_LINE
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.pytest_output import split_at_quiet_lines
from ebmend.triage.readers import RUNNER_START, TASK_LABEL, LabelledTasks, OutputReaders
from ebmend.triage.run_test_output import MARKERS, RunTestOutput
from ebmend.triage.scan import Scan
from ebmend.triage.sieve import LineSieve
from ebmend.triage.streams import CleanText

_OUTSIDE_STARTS = ("slurmstepd", "srun: ", "##[error]")  # these break into a test runner's output
_SIEVED_FROM = 20  # lines; so few are read sooner than they are sieved


def _as_shown(line: str) -> str:
    """Of a progress bar, only the last state."""
    return line[line.rfind("\r") + 1 :][:WIDEST_LINE].rstrip(" ")


class LogReading(NamedTuple):
    """What one log has shown."""

    scan: Scan
    is_pass: bool
    """Whether it shows that all went well, leaving its tests' results aside."""
    named_logs: list[str]
    """Where console output says that the real logs are."""


class LogReader:
    """Hands the lines of one log to the readers of eb, of the test runners and of clues."""

    def __init__(self, knowledge: Knowledge, path: str) -> None:
        self._scan = scan = Scan(knowledge, path)
        self._clues = scan.clues
        self._runners, self._tasks = OutputReaders(scan), LabelledTasks(scan)
        self._text = CleanText(iter(()))
        self._files = RunTestOutput(scan, self._end_runners)
        self._eb = EbOutput(scan, self._files, self._end_runners)

    def read(self, texts: Iterator[str]) -> None:
        """Read the log, which comes in pieces of any size."""
        self._text = CleanText(texts)
        for block in self._text:
            self._read_block(block)

    def _read_block(self, block: str, *, has_prefixes: bool = True) -> None:
        others, ids, statuses = split_at_quiet_lines(block)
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

    def _sieve(self) -> LineSieve:
        starts = (f"\n{start}" for start in (*_OUTSIDE_STARTS, *MARKERS))
        texts = (*starts, "\r", " failed!", TRACEBACK)
        return self._scan.knowledge.sieve(texts, (EbOutput.STARTS, RUNNER_START.pattern, TASK_LABEL.pattern))

    def _is_idle(self) -> bool:
        if not (self._clues.is_idle and self._eb.is_idle):
            return False
        return self._eb.is_muted or not (self._scan.running or self._runners.busy)

    def _pass_over(self, text: str) -> None:
        self._scan.number += text.count("\n")
        self._clues.pass_over(map(_as_shown, text.rsplit("\n", RECENT)[1:]))

    def _read_quiet(self, ids: list[str], statuses: list[str]) -> None:
        if ids:
            self._eb.release()
        self._scan.number += len(ids)
        if ids and not self._eb.is_muted and not self._runners.owner:
            self._runners.pytest.read_quiet(ids, statuses)

    def _read_line(self, line: str) -> None:
        task = None
        if label := TASK_LABEL.match(line):
            if not self._eb.is_muted and self._runners.busy and self._runners.read(line):  # CTest numbers lines too
                return
            task, line = int(label[label.lastindex or 0]), line[label.end() :]
        if self._eb.read(line):
            return
        if self._eb.is_muted:
            self._clues.read(line, self._scan.number, only_final=True)
            return
        if (" failed!" in line or line.startswith(MARKERS)) and self._files.read(line):
            return
        if line.startswith(_OUTSIDE_STARTS):
            self._runners.end()
        if not (self._runners.read(line) if task is None else self._tasks.read(task, line)):
            self._clues.read(line, self._scan.number)

    def _end_runners(self) -> None:
        self._runners.end()
        self._tasks.end()

    def finish(self) -> LogReading:
        """Tell every reader that the log has ended, and return what they found."""
        self._eb.release()
        self._end_runners()
        self._files.note_cut()
        self._scan.end_file()
        self._files.finish()
        self._eb.finish(ends_in_mid_line=self._text.ends_in_mid_line)
        return LogReading(self._scan, self._eb.has_ended_well, self._eb.named_logs)
