"""Hand lines to the readers of the test runners, and keep apart the tasks of a parallel job."""

import re

from ebmend.triage.automake_output import AutomakeOutput
from ebmend.triage.cargo_output import CargoOutput
from ebmend.triage.ctest_output import CtestOutput
from ebmend.triage.gtest_output import GtestOutput
from ebmend.triage.meson_output import MesonOutput
from ebmend.triage.pytest_output import PytestOutput
from ebmend.triage.scan import OutputReader, Scan
from ebmend.triage.unittest_output import UnittestOutput

_OTHERS = (UnittestOutput, CtestOutput, MesonOutput, AutomakeOutput, CargoOutput, GtestOutput)
RUNNER_START = re.compile("|".join(reader.STARTS for reader in (PytestOutput, *_OTHERS)))
TASK_LABEL = re.compile(r" *+(\d{1,5}): |\[\d+,(\d{1,5})\]<std(?:out|err)>: ?| *+(\d{1,5}):$")
"""What `srun --label` and `mpirun --tag-output` put before each line."""
_MOST_TASKS = 256


class OutputReaders:
    """The readers of one process's output."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.pytest = PytestOutput(scan)
        self._readers: tuple[OutputReader, ...] = (self.pytest, *(reader(scan) for reader in _OTHERS))
        self.busy: list[OutputReader] = []
        self.owner: OutputReader | None = None
        """The reader that is in the middle of a failure's text."""

    def read(self, line: str) -> bool:
        """Say whether the line was a test runner's own, with nothing more to find in it."""
        if not (self.busy or self.scan.running or RUNNER_START.match(line)):
            return False
        is_theirs = any(reader.read(line) for reader in ([self.owner] if self.owner else self._readers))
        if not (self.owner and self.owner.in_section):
            self.busy = [reader for reader in self._readers if not reader.is_idle]
            self.owner = next((reader for reader in self.busy if reader.in_section), None)
        return is_theirs

    def end(self) -> None:
        """Tell each reader that the output has ended."""
        for reader in self._readers:
            reader.end()
        self.busy, self.owner = [], None


class LabelledTasks:
    """The tasks of a parallel job print into one log. A pass in one of them makes no failure in another flaky."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._tasks: dict[int, OutputReaders] = {}

    def read(self, task: int, line: str) -> bool:
        """Say whether the line, without its label, was a test runner's own."""
        whole, key = self._scan, task % _MOST_TASKS
        if key not in self._tasks:
            if not RUNNER_START.match(line):
                return False
            self._tasks[key] = OutputReaders(Scan(whole.knowledge, whole.path))
        readers = self._tasks[key]
        readers.scan.number, had_success = whole.number, readers.scan.clues.has_success
        if not readers.read(line):
            readers.scan.clues.read(line, whole.number)
            return False
        if readers.scan.clues.has_success and not had_success:
            whole.clues.reset(succeeded=True)
        return True

    def end(self) -> None:
        """Add what the tasks have shown to the whole log's results."""
        for readers in self._tasks.values():
            readers.end()
            readers.scan.runner_died()
            self._scan.absorb(readers.scan)
        self._tasks.clear()
