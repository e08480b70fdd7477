"""Put runs into the history, and get them back.

A suite's result is two blobs: its sorted names, and a mark for each that tells a skip from a pass. Blobs are compressed
and stored once, so a run that has the same tests as an earlier one adds only a row for each suite and each failure.
"""

import contextlib
import fnmatch
import hashlib
import json
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple

from ebmend.history import database
from ebmend.history.model import HostFacts, OmittedTests, Run, RunCause, moment
from ebmend.report.codec import from_json
from ebmend.report.model import Totals
from ebmend.triage.results import Evidence, TestResults, TestState

_COLUMNS = ("key", "recipe", "content", "host", "started", "status")
_ADDED_FIELDS: dict[str, Any] = {"is_partial": False, "suite_seconds": {}}
"""The first release stored runs without these."""
_FEW = 30  # names that are found sooner by searching a list than by indexing it


class StoredRun(NamedTuple):
    """A run, with its number in the database."""

    id: int
    run: Run
    gaps: OmittedTests


class TestTimeline(NamedTuple):
    """One test that failed at least once, through several runs."""

    prefix: str
    name: str
    states: list[TestState | None]
    """One for each run; None where it did not run."""


class _Blob(NamedTuple):
    digest: bytes
    data: bytes
    """Compressed."""


def _pack(text: str) -> _Blob:
    data = text.encode(errors="backslashreplace")
    return _Blob(hashlib.sha256(data).digest()[:16], zlib.compress(data, 4))


def record(path: Path, run: Run, results: TestResults, *, replace: bool = False) -> bool:
    """Add a run, whose text must be masked already. False if the history has it."""
    # Packed first, so that other writers wait only for the inserts.
    suites, troubles = [], []
    for prefix, suite in results.suites.items():
        states = suite.states()
        names = sorted(states)
        skips = "".join("s" if states[name] == "skipped" else "." for name in names)
        if names:
            suites.append((prefix, _pack("\n".join(["", *names, ""])), _pack(skips)))
        for name, (state, evidence) in suite.troubled.items():
            words = (evidence.kind, evidence.headline, evidence.rerun) if evidence else (None, None, None)
            trace = _pack(evidence.excerpt) if evidence and evidence.excerpt else None
            troubles.append(((prefix, name, state, *words), trace))
    details = {name: value for name, value in run.to_json().items() if name not in _COLUMNS}
    details |= {"unnamed": dict(results.unnamed), "dead": list(results.dead), "suite_seconds": dict(run.suite_seconds)}
    with database.transaction(path, write=True) as db:
        if found := db.execute("SELECT id, details FROM runs WHERE key = ?", (run.key,)).fetchone():
            had_files = _details(path, found[1]).get("has_files")
            if not run.has_files or (had_files and not replace):
                return False
            db.execute("DELETE FROM runs WHERE id = ?", found[:1])
        row = (found and found[0], *run[: len(_COLUMNS)], json.dumps(details))
        number = db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
        for prefix, listed, marks in suites:
            db.execute("INSERT INTO suites VALUES (?, ?, ?, ?)", (number, prefix, _keep(db, listed), _keep(db, marks)))
        for fields, trace in troubles:
            values = (number, *fields, _keep(db, trace) if trace else None)
            db.execute("INSERT INTO troubles VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
    return True


class PruneResult(NamedTuple):
    """The runs that were deleted."""

    runs: list[Run]
    freed: int
    """Bytes by which the file shrank."""


def expired(
    history: "History", recipe: str | None, host: str | None, before: datetime | None, keep: int
) -> list[StoredRun]:
    """The runs from before that time, except the latest `keep` of each recipe on each host. The oldest first."""
    found = []
    for name in history.recipes(recipe):
        later: Counter[str] = Counter()
        for stored in reversed(history.runs(name, host)):
            if later[stored.run.host] >= keep and (before is None or stored.run.started < moment(before)):
                found.append(stored)
            later[stored.run.host] += 1
    return sorted(found, key=lambda stored: (stored.run.started, stored.id))


def prune(path: Path, choose: Callable[["History"], Sequence[StoredRun]]) -> PruneResult:
    """Delete the runs that `choose` gives, and what only they used. No other writer comes between the two."""
    if not path.exists():
        return PruneResult([], 0)
    size = path.stat().st_size
    with database.transaction(path, write=True) as db:
        chosen = choose(History(path, db))
        db.executemany("DELETE FROM runs WHERE id = ?", [(stored.id,) for stored in chosen])
    database.compact(path)
    return PruneResult([stored.run for stored in chosen], max(size - path.stat().st_size, 0))


def _keep(db: sqlite3.Connection, blob: _Blob) -> int | None:
    found = db.execute("SELECT id FROM blobs WHERE digest = ?", (blob.digest,)).fetchone()
    return found[0] if found else db.execute("INSERT INTO blobs VALUES (NULL, ?, ?)", blob).lastrowid


def _details(path: Path, text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise database.damaged(path, error) from error


def _is_sound(fields: dict[str, Any]) -> bool:
    """Whether the fields of a stored run have the right types."""

    def all_are(values: Iterable[object], kind: type | UnionType) -> bool:
        return all(isinstance(value, kind) for value in values)

    facts, totals, causes, unnamed, dead = (fields[name] for name in ("facts", "totals", "causes", "unnamed", "dead"))
    return (
        all_are((fields[name] for name in _COLUMNS), str)
        and all_are((facts, totals, fields["suite_seconds"], unnamed), dict)
        and all_are((causes, dead), list)
        and all_are(causes, dict)
        and all_are((cause.get(key) for cause in causes for key in RunCause._fields), str)
        and all_are((*unnamed.values(), *fields["suite_seconds"].values()), int | float)
        and all_are(map(totals.get, ("tests", "failed", "errors", "flaky")), int | float)
        and all_are(dead, str)
        and all_are(facts.values(), str | int | None)
    )


@contextlib.contextmanager
def reading(path: Path) -> Iterator["History"]:
    """Open the history for queries."""
    with database.transaction(path) as db:
        yield History(path, db)


class History:
    """The history as it stands at one moment."""

    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path = path
        self._db = db

    def recipes(self, pattern: str | None = None) -> list[str]:
        """The recipe with this name, else those whose names start with it or match it as a glob."""
        names: list[str] = [row[0] for row in self._db.execute("SELECT DISTINCT recipe FROM runs ORDER BY recipe")]
        wanted = Path(pattern or "").name
        if wanted in names:
            return [wanted]
        return [name for name in names if fnmatch.fnmatchcase(name.lower(), wanted.lower() + "*")]

    def runs(self, recipe: str, host: str | None = None) -> list[StoredRun]:
        """The runs of a recipe, the oldest first. `host` is a glob."""
        found = []
        for number, *columns, text in self._db.execute(
            "SELECT * FROM runs WHERE recipe = ? ORDER BY started, id", (recipe,)
        ):
            fields = _ADDED_FIELDS | _details(self.path, text) | dict(zip(_COLUMNS, columns, strict=True))
            try:
                if not _is_sound(fields):
                    raise database.damaged(self.path, f"run {number} has a value of the wrong type")
                fields["facts"] = from_json(HostFacts, fields["facts"])
                fields["totals"] = from_json(Totals, fields["totals"])
                fields["causes"] = tuple(from_json(RunCause, cause) for cause in fields["causes"])
                run = Run._make(fields[name] for name in Run._fields)
            except KeyError as error:
                raise database.damaged(self.path, f"run {number} has no {error}") from error
            if host is None or fnmatch.fnmatchcase(run.host, host):
                found.append(StoredRun(number, run, OmittedTests(fields["unnamed"], fields["dead"])))
        return found

    def results(self, stored: StoredRun) -> TestResults:
        """The result of each test of a run, without the evidence."""
        results = TestResults()
        results.unnamed.update(stored.gaps.unnamed)  # type: ignore[arg-type]
        results.dead, results.is_partial = dict.fromkeys(stored.gaps.dead), stored.run.is_partial
        for prefix, names, skips in self._db.execute(
            "SELECT prefix, names, skips FROM suites WHERE run = ?", stored[:1]
        ):
            marked = list(zip(self._text(names).split("\n")[1:-1], self._text(skips), strict=False))
            results.suite(prefix).add("passed", [name for name, mark in marked if mark != "s"])
            results.suite(prefix).add("skipped", [name for name, mark in marked if mark == "s"])
        for prefix, name, state in self._troubles(stored):
            results.fail(prefix, name, state)
        return results

    def evidence(self, stored: StoredRun, prefix: str, name: str) -> Evidence | None:
        """Why a test failed in a run, if that is known."""
        query = "SELECT kind, headline, rerun, trace FROM troubles WHERE run = ? AND prefix = ? AND name = ?"
        row = self._db.execute(query, (stored.id, prefix, name)).fetchone()
        if not row or row[0] is None:
            return None
        return Evidence(row[0], row[1], rerun=row[2], excerpt=self._text(row[3]) if row[3] else "")

    def timelines(self, runs: Sequence[StoredRun]) -> Iterator[TestTimeline]:
        """The results over time of each test that failed in any of these runs. Other tests are not unpacked."""
        troubled: dict[str, dict[str, list[tuple[int, TestState | None]]]] = defaultdict(lambda: defaultdict(list))
        for index, stored in enumerate(runs):
            stopped = self._stopped(stored)
            for prefix, name, state in self._troubles(stored):
                troubled[prefix][name].append((index, None if (prefix, name) in stopped else state))
        for prefix, tests in sorted(troubled.items()):
            names = sorted(tests)
            for name, row in zip(names, zip(*self._quiet_states(runs, prefix, names), strict=True), strict=True):
                states = list(row)
                for index, result in tests[name]:
                    states[index] = result
                if any(result for _, result in tests[name]):
                    yield TestTimeline(prefix, name, states)

    def _stopped(self, stored: StoredRun) -> set[tuple[str, str]]:
        """A test that was running at an interruption has no result. After a stall it has one, of the kind `timeout`."""
        if stored.run.status != "interrupted":
            return set()
        query = "SELECT prefix, name FROM troubles WHERE run = ? AND state = 'error' AND kind = 'unknown'"
        return set(self._db.execute(query, (stored.id,)))

    def _quiet_states(
        self, runs: Sequence[StoredRun], prefix: str, names: list[str]
    ) -> Iterator[list[TestState | None]]:
        """For each run, the state of each name as if none had failed."""
        places: dict[int, list[int | None]] = {}
        known: dict[tuple[Any, ...], list[TestState | None]] = {}
        for stored in runs:
            absent: TestState | None = (
                "passed" if stored.gaps.hide_a_pass(prefix) and not stored.run.is_partial else None
            )
            query = "SELECT names, skips FROM suites WHERE run = ? AND prefix = ?"
            row = self._db.execute(query, (stored.id, prefix)).fetchone()
            if row is None:
                yield [absent] * len(names)
                continue
            if row[0] not in places:
                places[row[0]] = _places(self._text(row[0]), names)
            if (key := (*row, absent)) not in known:
                skips = self._text(row[1])
                known[key] = [
                    absent if at is None else "skipped" if skips[at : at + 1] == "s" else "passed"
                    for at in places[row[0]]
                ]
            yield known[key]

    def _troubles(self, stored: StoredRun) -> Iterator[tuple[str, str, TestState]]:
        return self._db.execute("SELECT prefix, name, state FROM troubles WHERE run = ?", (stored.id,))

    def _text(self, blob: int) -> str:
        row = self._db.execute("SELECT data FROM blobs WHERE id = ?", (blob,)).fetchone()
        return zlib.decompress(row[0] if row else b"").decode(errors="replace")


def _places(listed: str, names: Collection[str]) -> list[int | None]:
    """The number of each name in a list that has a newline before and after every one. Both are sorted."""
    if len(names) > _FEW:
        index = {name: number for number, name in enumerate(listed.split("\n")[1:-1])}
        return [index.get(name) for name in names]
    places: list[int | None] = []
    start = number = 0
    for name in names:
        if (at := listed.find(f"\n{name}\n", start)) >= 0:
            start, number = at, number + listed.count("\n", start, at)
        places.append(number if at >= 0 else None)
    return places
