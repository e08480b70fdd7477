"""What the readers of one log share: the results so far, the clues, and the test and test file that are running."""

import re
from collections import Counter
from typing import Literal, Protocol

from ebmend.triage.clues import Clue, Clues
from ebmend.triage.explain import MOST_LINES, explain
from ebmend.triage.knowledge import FATAL, FINAL, WEAK, WRAPPER, Knowledge
from ebmend.triage.results import Evidence, TestResults, TestState

CUT_SHORT = "the output ends while this test is running: it hung, crashed or was killed"
NO_TOTALS = "no totals"
"""Starts the group of a pytest run whose output ends after it has collected its tests, and before its totals."""
MAYBE_MIXED = f"{NO_TOTALS}, or mixed"
"""The group of a run that seems to end so, where run_test.py lets several files print at once."""
NO_TESTS = "no tests"
"""Starts the group of a test runner that says that it had no test to run."""
_TEST_FRAME = re.compile(r'(?<![\w.-])([\w.-]+\.py)", line (\d+) in (test\w*)')

Test = tuple[str, str]
"""Suite and name."""


class FailureText:
    """The text of one failure, as it comes in."""

    def __init__(self, title: str, first_line: int) -> None:
        self.title = title
        self.first_line = first_line
        self.lines: list[str] = []

    def add(self, line: str) -> None:
        """Add a line. Of a very long text, only the start and the end are kept."""
        if len(self.lines) > 10 * MOST_LINES:
            del self.lines[MOST_LINES:-MOST_LINES]
        self.lines.append(line)


class OutputReader(Protocol):
    """The reader of one test runner's output."""

    STARTS: str
    """A pattern for the start of each line that it acts on while it is idle. It matches no newline."""

    @property
    def is_idle(self) -> bool: ...

    @property
    def in_section(self) -> bool:
        """Whether it is in the middle of a failure's text, so that no other reader gets the line."""

    def read(self, line: str) -> bool:
        """Whether the line was the runner's own, with nothing more to find in it."""

    def end(self) -> None:
        """Finish reading, as the runner's output has ended."""


def _placed(evidence: Evidence) -> Evidence:
    """Without -v no line names the test that crashed, but the stack that Python dumps has its function."""
    frame = _TEST_FRAME.search(evidence.excerpt)
    return (
        evidence._replace(headline=f"{evidence.headline} (in {frame[3]}, {frame[1]}:{frame[2]})") if frame else evidence
    )


class Scan:
    """The state of one log while it is read."""

    def __init__(self, knowledge: Knowledge, path: str) -> None:
        self.knowledge = knowledge
        self.path = path
        self.number = 0
        self.results = TestResults()
        self.clues = Clues(knowledge, path)
        self.file = ""
        """The test file that run_test.py has started, as `suite_key` spells it."""
        self.is_mixed = False
        """Whether its output comes as it is printed, and so perhaps among that of other files."""
        self.maybe_dead: set[str] = set()
        """The files that seem dead only because such output has no summary where one is due."""
        self.running: Test | None = None
        self.is_testing = False
        """Whether a test runner has started and not yet given its summary."""
        self.awaits_totals = False
        """Whether that runner is pytest, which has collected tests and so is sure to print totals."""
        self.leading: list[Evidence] = []
        """Why the build or the job failed."""
        self.found: list[Evidence] = []
        """Causes among the tests that belong to no one of them."""
        self.doubts: list[Evidence] = []
        """Reasons why the log is no pass, which explain nothing."""
        self.warnings: list[str] = []
        self.collected: Counter[str] = Counter()
        self.listed_items: Counter[str] = Counter()
        """For each of run_test.py's files, how many tests all of its processes together have listed."""
        self.passed_items: Counter[str] = Counter()
        """For each file that run_test.py calls successful, how many tests it had to run."""
        self.explained_files: set[str] = set()
        self.unexplained: dict[str, Test] = {}
        """By file, the test that was running when it died for no reason that was shown."""
        self.file_clues: dict[str, Clue] = {}
        self._failed: list[Test] = []

    @property
    def has_failed_test(self) -> bool:
        """Asked after each build, so a test that has turned flaky is looked at only once."""
        while self._failed and self.results.suites[self._failed[-1][0]].troubled[self._failed[-1][1]].state == "flaky":
            self._failed.pop()
        return bool(self._failed)

    def evidence(self, kind: str, headline: str, remedy: str | None = None) -> Evidence:
        """Make evidence that points at the current line."""
        return Evidence(kind, headline, self.path, self.number or None, remedy=remedy)

    def ran_no_tests(self, kind: str, headline: str) -> None:
        """Note that a test runner had no test to run."""
        self.doubts.append(self.evidence(kind, headline)._replace(group=f"{NO_TESTS}: {headline}"))

    def explain(self, section: FailureText, kind: str = "test") -> Evidence | None:
        """Find the cause within the text of one failure."""
        return explain(section.lines, self.knowledge, self.path, section.first_line, kind)

    def start(self, test: Test) -> None:
        """Note that a test has started."""
        self.running, self.is_testing = test, True
        self.clues.reset()

    def quiet(self, prefix: str, state: Literal["passed", "skipped"], name: str) -> None:
        """Record a test that passed or was skipped."""
        self.results.suite(prefix).add(state, [name])
        self.results.runs += 1
        self.went_on()

    def once(self, name: str, state: Literal["passed", "skipped"]) -> None:
        """Record a result of a runner that never retries.

        A pass after a failure of that name is another program's, so it does not make the test flaky.
        """
        if name in self.results.suite("").troubled:
            self.went_on()
        else:
            self.quiet("", state, name)

    def went_on(self) -> None:
        """A test has passed or was skipped, so what was printed before it was harmless."""
        self.running, self.is_testing = None, True
        self.clues.reset()

    def fail(self, test: Test, state: TestState, evidence: Evidence | None = None, *, is_attempt: bool = True) -> None:
        """Record a failed test. Without `is_attempt`, this only adds to a failure that is known."""
        self.results.fail(*test, state, evidence)
        self._failed.append(test)
        self.results.runs += is_attempt
        self.explained_files.add(self.file)
        if is_attempt:
            self.running, self.is_testing = None, True

    def absorb(self, other: "Scan") -> None:
        """Take in the tests of a part of this log that was read by itself."""
        self.results.absorb(other.results)
        self._failed += other._failed
        self.found += other.found
        self.doubts += other.doubts
        self.warnings += other.warnings

    def crash_evidence(self) -> Evidence | None:
        """Take the gravest clue, if it is one that ends a process."""
        best = self.clues.best()
        if not best or best[0].rank != FATAL:
            return None
        self.clues.found.remove(best[0])
        return best[0].evidence

    def summary(self, *, passed: bool, complete: bool = True) -> None:
        """A test runner has given its summary, so what its tests printed is settled."""
        self.running, self.is_testing, self.awaits_totals = None, False, False
        self.clues.reset(succeeded=passed, keep=FINAL)
        if not complete:
            self.results.dead[self.file] = None
        elif self.file:  # run_test.py goes on after a crash, in a new process
            self.results.dead.pop(self.file, None)

    def runner_died(self) -> None:
        """The output has moved on, or ended, in the middle of a test run."""
        if not self.is_testing:
            return
        group, self.is_testing, self.awaits_totals = NO_TOTALS if self.awaits_totals else "", False, False
        self.results.dead[self.file] = None
        best = self.clues.best()
        evidence = best[0].evidence if best and best[0].rank < WEAK else None
        if test := self.running:
            self.fail(test, "error", evidence or self.evidence("crash", CUT_SHORT))
            if not evidence:
                self.unexplained[self.file] = test
            self.is_testing = False
        elif evidence and best[0].rank > FINAL:
            self.found.append(_placed(evidence))
            self.explained_files.add(self.file)
        elif not evidence:
            whose = f" of {self.file}" if self.file and not self.is_mixed else ""
            doubt = self.evidence(
                "unknown", f"the tests{whose} stop without a summary, so their results are incomplete"
            )
            if self.file and self.is_mixed:
                self.maybe_dead.add(self.file)
                group = MAYBE_MIXED
            elif self.file:
                group = f"{NO_TOTALS} in {self.file}"
            self.doubts.append(doubt._replace(group=group))
        if evidence:
            self.clues.clear()

    def end_file(self) -> None:
        """run_test.py has gone on to another file. Whether this one failed may be told much later."""
        self.runner_died()
        if self.file:
            if (best := self.clues.best()) and FINAL < best[0].rank < WRAPPER:
                self.file_clues.setdefault(self.file, best[0])
            self.clues.clear()
            self.file = ""
