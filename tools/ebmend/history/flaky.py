"""Tests that both pass and fail though nothing changed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ebmend.history.host_factors import separators
from ebmend.history.store import History, StoredRun, TestTimeline
from ebmend.triage.rerun import rerun_command
from ebmend.triage.results import FAILING, TestState

STREAK = 10
"""The runs in a row with one result that settle a test."""


class RunCounts(NamedTuple):
    """How many runs of one test ended in each way."""

    passed: int
    failed: int
    passed_on_rerun: int

    @classmethod
    def of(cls, states: Sequence[TestState | None]) -> "RunCounts":
        """Count the states of one test."""
        return cls(states.count("passed"), states.count("failed") + states.count("error"), states.count("flaky"))

    @property
    def is_mixed(self) -> bool:
        """Whether the test has both passed and failed."""
        return bool(self.passed_on_rerun or (self.passed and self.failed))


class HostRuns(NamedTuple):
    """How the runs of one test ended on one host."""

    host: str
    platform: str
    runs: RunCounts


class UnreliableTest(NamedTuple):
    """A test that has failed, with the runs and the evidence that its verdict rests on."""

    recipe: str
    test: str
    runs: RunCounts
    platforms: list[HostRuns]
    last_failed: str
    headline: str | None
    trace: str
    rerun: str | None
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["runs"]
        fields["platforms"] = [{"host": on.host, "platform": on.platform, **on.runs._asdict()} for on in self.platforms]
        return {"recipe": self.recipe, "test": self.test, **self.runs._asdict(), **fields}


class FlakinessReport(NamedTuple):
    """The tests of a recipe that have failed, sorted into flaky, broken and cleared ones."""

    flaky: list[UnreliableTest]
    """The most often failing first."""
    broken: list[UnreliableTest]
    cleared: list[UnreliableTest]


def find_flaky(history: History, runs: Sequence[StoredRun], streak: int = STREAK) -> FlakinessReport:
    """Judge each test that failed in these runs. They are of one recipe, the oldest first."""
    by_host: dict[str, list[int]] = defaultdict(list)
    for index, stored in enumerate(runs):
        by_host[stored.run.host].append(index)
    verdicts = FlakinessReport([], [], [])
    for timeline in history.timelines(runs):
        found: dict[str, list[list[int]]] = defaultdict(list)
        for indexes in by_host.values():
            verdict, telling = _judge(runs, timeline.states, indexes, streak)
            if telling:
                found[verdict].append(telling)
        for verdict, target in zip(FlakinessReport._fields, verdicts, strict=True):
            if verdict in found:
                target.append(_unreliable_test(history, runs, timeline, found[verdict]))
                break
    verdicts.flaky.sort(key=lambda test: -test.runs.failed - test.runs.passed_on_rerun)
    return verdicts


def _judge(
    runs: Sequence[StoredRun], states: Sequence[TestState | None], indexes: Sequence[int], streak: int
) -> tuple[str, list[int]]:
    """The verdict on one host, and the runs that it rests on. Without any, there is nothing to say."""
    ran = [index for index in indexes if states[index] not in (None, "skipped")]
    by_content: dict[str, list[int]] = defaultdict(list)
    for index in ran:
        by_content[runs[index].run.content].append(index)
    mixed = sorted(i for same in by_content.values() if RunCounts.of([states[i] for i in same]).is_mixed for i in same)
    is_skipped_now = next((states[index] for index in reversed(indexes) if states[index]), None) == "skipped"
    if not mixed:
        is_failing = ran and states[ran[-1]] in FAILING and not is_skipped_now
        return "broken", by_content[runs[ran[-1]].run.content] if is_failing else []
    # A streak may span contents: the patch that mends a test changes the recipe.
    latest = {states[index] for index in ran[-streak:]}
    if latest <= set(FAILING):
        return "broken", [] if is_skipped_now else mixed
    return "cleared" if latest == {"passed"} else "flaky", mixed


def _unreliable_test(
    history: History, runs: Sequence[StoredRun], timeline: TestTimeline, hosts: list[list[int]]
) -> UnreliableTest:
    prefix, name, states = timeline
    platforms = []
    notes: list[str] = []
    for indexes in hosts:
        run = runs[indexes[-1]].run
        count = RunCounts.of([states[index] for index in indexes])
        platforms.append(HostRuns(run.host, run.facts.platform(), count))
        if count.passed and count.failed and not count.passed_on_rerun:
            failing = [runs[index].run.facts for index in indexes if states[index] != "passed"]
            passing = [runs[index].run.facts for index in indexes if states[index] == "passed"]
            if failing[0] not in passing:
                notes += (f"{run.host} changed between runs; {s.sentence}" for s in separators(failing, passing))
    every = sorted(index for indexes in hosts for index in indexes)
    count = RunCounts.of([states[index] for index in every])
    if count.passed_on_rerun > 1 and not count.passed:
        notes.append("it has never passed at the first try, so a rerun may only find a warm cache")
    failures = [runs[index] for index in reversed(every) if states[index] != "passed"]
    evidence = next(filter(None, (history.evidence(stored, prefix, name) for stored in failures)), None)
    return UnreliableTest(
        failures[0].run.recipe,
        prefix + name,
        count,
        platforms,
        failures[0].run.started,
        evidence.headline if evidence else None,
        evidence.excerpt if evidence else "",
        (evidence.rerun if evidence else None) or rerun_command(prefix, name),
        notes,
    )
