"""The results of a run's tests, compact enough for a million of them.

A test's id is its suite followed by its name: `dir/test_x.py::` and `Class::test` for pytest, `test_x.` and
`Class.test` for unittest. A CTest name has the empty suite.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterator
from typing import Literal, NamedTuple

from ebmend.report.model import Totals

TestState = Literal["passed", "failed", "error", "skipped", "flaky"]
FAILING: tuple[TestState, ...] = ("failed", "error")

_MOST_EXCERPTS = 3000


class Evidence(NamedTuple):
    """What a file says went wrong."""

    kind: str
    headline: str
    path: str | None = None
    line: int | None = None
    excerpt: str = ""
    remedy: str | None = None
    signature: str | None = None
    """The name of the entry in the knowledge that recognised it."""
    rerun: str | None = None
    """The command that the output itself gives for running the test again."""
    group: str = ""
    """What evidence with the same cause has in common."""
    step: str | None = None
    part: str | None = None


class TestFailure(NamedTuple):
    """The state of a test that failed at least once, and the evidence."""

    state: TestState
    """failed, error or flaky."""
    evidence: Evidence | None


class Suite:
    """The results of the tests of one test file or program."""

    def __init__(self) -> None:
        # Names are kept joined by newlines, at a third of the memory that a set of them takes.
        self._quiet: dict[TestState, list[str]] = {"skipped": [], "passed": []}
        self.troubled: dict[str, TestFailure] = {}

    def add(self, state: Literal["passed", "skipped"], names: Collection[str]) -> None:
        """A pass makes an earlier failure flaky. A skip changes no other result."""
        if names:
            self._quiet[state].append("\n".join(names))
            if self.troubled and state == "passed":
                self.recover(names)

    def add_lines(self, state: Literal["passed", "skipped"], names: str) -> None:
        """As `add`, for names that are joined by newlines already."""
        self._quiet[state].append(names)
        if self.troubled and state == "passed":
            self.recover(names.split("\n"))

    def recover(self, names: Collection[str]) -> None:
        """Mark as flaky those of these tests that failed before, as they have now passed."""
        for name in self.troubled.keys() & names:
            self.troubled[name] = self.troubled[name]._replace(state="flaky")

    def names(self, state: Literal["passed", "skipped"]) -> set[str]:
        """The names of the tests that had this result at least once."""
        return set("\n".join(self._quiet[state]).split("\n")) if self._quiet[state] else set()

    def states(self) -> dict[str, TestState]:
        """The final state of each test, by name."""
        states: dict[str, TestState] = dict.fromkeys(self.names("skipped"), "skipped")
        states.update(dict.fromkeys(self.names("passed"), "passed"))
        states.update((name, trouble.state) for name, trouble in self.troubled.items())
        return states

    def count(self) -> Counter[TestState]:
        """How many tests ended in each state."""
        passed, skipped = self.names("passed"), self.names("skipped")
        for names, others in ((passed, self.troubled), (skipped, self.troubled), (skipped, passed)):
            names.difference_update(others)
        count = Counter(trouble.state for trouble in self.troubled.values())
        count["passed"], count["skipped"] = len(passed), len(skipped)
        return count

    def absorb(self, other: "Suite") -> None:
        """Take in another run's results. A test that fails in either one fails."""
        for state, blobs in other._quiet.items():
            self._quiet[state] += blobs
        for name, trouble in other.troubled.items():
            if name not in self.troubled or self.troubled[name].state == "flaky":
                self.troubled[name] = trouble


class TestResults:
    """The results of all tests of a run, by suite."""

    def __init__(self) -> None:
        self.suites: dict[str, Suite] = {}
        self.unnamed: Counter[TestState] = Counter()
        """Tests that a summary counts and no line names."""
        self.dead: dict[str, None] = {}
        """Suites that did not run to their end, as `suite_key` gives them. The empty one stands for the whole run."""
        self.is_partial = False
        """Whether suites were left out on purpose, so that one which is absent was not removed."""
        self.runs = 0
        self.files = 0
        self.seconds = 0.0
        self._excerpts: Counter[str] = Counter()

    def suite(self, prefix: str) -> Suite:
        """The suite whose ids start with this prefix. It is added if it is new."""
        if prefix not in self.suites:
            self.suites[prefix] = Suite()
        return self.suites[prefix]

    def fail(self, prefix: str, name: str, state: TestState, evidence: Evidence | None = None) -> None:
        """Record a failed attempt. An error in teardown does not hide the failure before it."""
        troubled = self.suite(prefix).troubled
        earlier = troubled.get(name)
        if earlier and earlier.state == "failed" and state == "error":
            state, evidence = "failed", None if earlier.evidence else evidence
        troubled[name] = TestFailure(state, earlier.evidence if earlier else None)
        if evidence:
            self.explain(prefix, name, evidence)

    def explain(self, prefix: str, name: str, evidence: Evidence) -> None:
        """Say why a test failed. When thousands do, only the first of each cause keeps its excerpt."""
        self._excerpts[evidence.group] += 1
        if len(self._excerpts) > _MOST_EXCERPTS or self._excerpts[evidence.group] > _MOST_EXCERPTS // len(
            self._excerpts
        ):
            evidence = evidence._replace(excerpt="")
        troubled = self.suites[prefix].troubled
        troubled[name] = troubled[name]._replace(evidence=evidence)

    def absorb(self, other: "TestResults") -> None:
        """Take in the results of another log or build."""
        for prefix, suite in other.suites.items():
            self.suite(prefix).absorb(suite)
        self.unnamed += other.unnamed
        self.dead |= other.dead
        self.is_partial |= other.is_partial
        self.runs += other.runs
        self.files += other.files
        self.seconds += other.seconds

    def troubles(self) -> Iterator[tuple[str, TestFailure]]:
        """Each test that failed at least once, by id."""
        return ((prefix + name, t) for prefix, suite in self.suites.items() for name, t in suite.troubled.items())

    def ids(self, *states: TestState) -> list[str]:
        """The ids of the tests in these states, which must be failed, error or flaky."""
        return [test for test, trouble in self.troubles() if trouble.state in states]

    def totals(self) -> Totals:
        """Count the tests of the whole run."""
        count = Counter(self.unnamed)
        for suite in self.suites.values():
            count.update(suite.count())
        states = (count["passed"], count["failed"], count["error"], count["skipped"], count["flaky"])
        runs = max(self.runs, count.total())
        seconds = round(min(self.seconds, 1e12), 2)  # a log can state an infinity, which JSON has not
        return Totals(count.total(), *states, runs, self.files, len(self.suites), seconds)


def has_died(prefix: str, dead: Container[str]) -> bool:
    """Whether this suite, or the whole run, is among the dead. These may lack the suite's first folders."""
    parts = suite_key(prefix).split("/")
    return any("/".join(parts[start:]) in dead for start in range(len(parts) + 1))


def suite_key(prefix: str) -> str:
    """One spelling for a suite, whether pytest, unittest or run_test.py names it: `dir/test_x`."""
    return prefix.rstrip(":.").rpartition(":")[2].removesuffix(".py").replace("\\", "/").replace(".", "/")
