"""Which builds and tests fail on which hosts."""

import fnmatch
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ebmend.history.flaky import RunCounts
from ebmend.history.host_factors import HostFactor, separators
from ebmend.history.model import HostFacts, Run
from ebmend.history.store import History, StoredRun
from ebmend.triage.results import TestState
from ebmend.wording import counted

HostOutcome = Literal["fails", "passes", "varies", "not-run"]
_BUILD_STATES: dict[str, TestState] = {"success": "passed", "tests-ignored": "passed", "failed": "failed"}


class HostColumn(NamedTuple):
    """A host. One whose facts changed between runs has a column for each set of them."""

    label: str
    latest: Run
    indexes: list[int]

    def to_json(self) -> dict[str, Any]:
        run = self.latest
        described = {"label": self.label, "host": run.host, "platform": run.facts.platform()}
        return described | {"facts": run.facts.to_json(), "runs": len(self.indexes)}


class MatrixRow(NamedTuple):
    """The build, or the tests that fail on the same hosts."""

    tests: list[str]
    cells: tuple[HostOutcome, ...]
    headline: str | None
    separators: list[HostFactor]

    @property
    def conclusion(self) -> str:
        """What the row shows, in words."""
        count = Counter(self.cells)
        failing, passing, varying = count["fails"], count["passes"], count["varies"]
        if not failing:
            if varying:
                return f"it both passes and fails on {counted(varying, 'host')}, which no fact about a host can explain"
            return "it passes wherever it ran" if passing else "it did not run to its end on any host"
        aside = f", leaving out {counted(varying, 'host')} where it varies" if varying else ""
        if not passing:
            return f"it fails on {counted(failing, 'host')} and there is no passing one to compare with{aside}"
        sides = f"{failing} failing from {counted(passing, 'passing host')}{aside}"
        if not self.separators:
            return f"no recorded fact separates {sides}"
        several = len(self.separators) > 1
        return f"{len(self.separators)} facts each separate {sides}" if several else f"1 fact separates {sides}"

    def to_json(self) -> dict[str, Any]:
        found = [separator.to_json() for separator in self.separators]
        return self._asdict() | {"separators": found, "conclusion": self.conclusion}


class HostMatrix(NamedTuple):
    """The results of a recipe's build and tests on each host."""

    recipe: str
    hosts: list[HostColumn]
    build: MatrixRow
    tests: list[MatrixRow]
    other_runs: int
    """Those of another content of the recipe, which were left out."""

    def to_json(self) -> dict[str, Any]:
        hosts, tests = [host.to_json() for host in self.hosts], [row.to_json() for row in self.tests]
        return self._asdict() | {"hosts": hosts, "build": self.build.to_json(), "tests": tests}


def against_hosts(
    history: History, all_runs: Sequence[StoredRun], *, test: str | None = None, any_content: bool = False
) -> HostMatrix:
    """Lay out the runs of one recipe by host. They come oldest first. `test` is a part of an id, or a glob."""
    runs = all_runs if any_content else _of_one_content(all_runs)
    columns = _columns(runs)

    def cells_of(states: Sequence[TestState | None]) -> tuple[HostOutcome, ...]:
        return tuple(_cell(RunCounts.of([states[index] for index in column.indexes])) for column in columns)

    def row(tests: list[str], cells: tuple[HostOutcome, ...], headline: str | None) -> MatrixRow:
        pairs = list(zip(columns, cells, strict=True))
        failing, passing = ([c.latest.facts for c, cell in pairs if cell == side] for side in ("fails", "passes"))
        return MatrixRow(tests, cells, headline, separators(failing, passing))

    groups: dict[tuple[HostOutcome, ...], list[str]] = defaultdict(list)
    headlines: dict[tuple[HostOutcome, ...], str | None] = {}
    for prefix, name, states in history.timelines(runs):
        if test and test not in prefix + name and not fnmatch.fnmatchcase(prefix + name, test):
            continue
        cells = cells_of(states)
        groups[cells].append(prefix + name)
        if cells not in headlines:
            last = max(index for index, state in enumerate(states) if state in ("failed", "error", "flaky"))
            evidence = history.evidence(runs[last], prefix, name)
            headlines[cells] = evidence.headline if evidence else None
    rows = [row(tests, cells, headlines[cells]) for cells, tests in groups.items()]
    rows.sort(key=lambda r: (not {"fails", "passes"} <= set(r.cells), not r.separators, -len(r.tests)))
    cells = cells_of([_BUILD_STATES.get(stored.run.status) for stored in runs])
    # The cause that is shown belongs to the hosts that the facts are about.
    failing = [column.latest for column, cell in zip(columns, cells, strict=True) if cell == "fails"]
    failed = [run for run in failing or (stored.run for stored in runs) if run.status == "failed" and run.causes]
    build = row([], cells, max(failed, key=lambda run: run.started).causes[0].headline if failed else None)
    return HostMatrix(runs[0].run.recipe, columns, build, rows, len(all_runs) - len(runs))


def _cell(count: RunCounts) -> HostOutcome:
    return "varies" if count.is_mixed else "fails" if count.failed else "passes" if count.passed else "not-run"


def _of_one_content(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """A changed recipe would explain a difference as well as any host. The latest that several hosts built is taken."""
    by_content: dict[str, list[StoredRun]] = defaultdict(list)
    for stored in runs:
        by_content[stored.run.content].append(stored)
    return max(by_content.values(), key=lambda same: (len(_columns(same)) > 1, same[-1].run.started, same[-1].id))


def _columns(runs: Sequence[StoredRun]) -> list[HostColumn]:
    groups: dict[tuple[str, HostFacts], list[int]] = defaultdict(list)
    for index, stored in enumerate(runs):
        groups[stored.run.host, stored.run.facts].append(index)
    seen: Counter[str] = Counter()
    columns = []
    for (host, _), indexes in sorted(groups.items(), key=lambda item: item[0][0]):
        seen[host] += 1
        columns.append(
            HostColumn(host if seen[host] == 1 else f"{host} ({seen[host]})", runs[indexes[-1]].run, indexes)
        )
    return columns
