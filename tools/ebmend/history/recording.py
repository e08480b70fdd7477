"""Record reports, logs and JUnit files as runs in the history."""

import dataclasses
import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.history import store
from ebmend.history.baseline import HistoryLookup, compare_with_history
from ebmend.history.model import UNKNOWN, HostFacts, Run, RunCause, content_of, moment
from ebmend.history.suite_times import suite_seconds
from ebmend.masking import Masker
from ebmend.report.codec import masked, to_json
from ebmend.report.files import has_logs, load_report
from ebmend.report.model import BuildRecord, Report, Totals
from ebmend.triage.build_records import masked_triage, triage_again
from ebmend.triage.results import TestResults
from ebmend.triage.run import triage

_WITHOUT_TESTS = {"test", "build"}
"""The steps whose skipping leaves out the tests. With `--skip`, eb neither builds nor tests."""


class RunLabels(NamedTuple):
    """What logs and JUnit files do not say about themselves."""

    recipe: str | None = None
    host: str | None = None
    started: datetime | None = None
    facts: HostFacts = HostFacts()


class AddedRun(NamedTuple):
    """A run, and whether the history lacked it."""

    run: Run
    is_new: bool


def run_of(report: Report, number: int, build: BuildRecord, folder: Path, masker: Masker) -> Run:
    """A build as a run for the history. `number` is its place in the report, from 0."""
    host = report.host
    # Nothing that triage finds is in the key, so that a newer ebmend knows the run again.
    identity = [host, report.started, number, [build.recipe, build.sha256, build.status, build.seconds, build.steps]]
    has_skipped_tests = not _WITHOUT_TESTS.isdisjoint(build.skipped_steps)
    return Run(
        key=fs.key_of(json.dumps(to_json(identity), sort_keys=True)),
        recipe=build.recipe,
        content=content_of(build.sha256, (patch.sha256 for patch in build.patches)),
        host=host.name,
        started=moment(datetime.fromisoformat(report.started)),
        status=build.status,
        facts=HostFacts.of(host),
        totals=build.totals or Totals(),
        causes=tuple(RunCause(cause.kind, cause.headline) for cause in build.causes),
        failed_step=build.failed_step,
        seconds=build.seconds,
        source=masker.text(os.path.abspath(folder)),
        has_files=has_logs(folder, build),
        is_partial=build.is_partial or has_skipped_tests or (build.status == "success" and bool(build.dead_suites)),
        suite_seconds=suite_seconds(folder / build.logs["junit"]) if "junit" in build.logs else {},
    )


def look_up(history: Path, run: Run, results: TestResults) -> HistoryLookup:
    """Open the history, and compare the run with its baseline."""
    with store.reading(history) as past:
        return compare_with_history(past, run, results)


def with_comparison(build: BuildRecord, found: HistoryLookup, masker: Masker) -> BuildRecord:
    """The record with what the history says of it."""
    comparison = found.comparison and masked(found.comparison, masker)
    return dataclasses.replace(build, comparison=comparison, known_flaky=tuple(masker.document(found.known_flaky)))


def is_report(path: Path) -> bool:
    """Whether a path is a report, and not just logs or JUnit files."""
    return path.suffix == ".json" or os.path.lexists(path / "report.json")


def add_report(history: Path, path: Path, masker: Masker, *, replace: bool = False) -> Iterator[AddedRun]:
    """Record each build of a report that was started."""
    report, folder = load_report(path, masker)
    for number, saved in enumerate(report.builds):
        if saved.was_attempted:
            build, results = triage_again(folder, saved, masker)
            run = run_of(report, number, build, folder, masker)
            yield AddedRun(run, store.record(history, run, results, replace=replace))


def add_results(history: Path, path: Path, labels: RunLabels, masker: Masker, *, replace: bool = False) -> AddedRun:
    """Record a log, a JUnit file or a folder of them as one run."""
    if not path.is_file() and not path.is_dir():
        raise EbmendError(f"{path} is no file or folder", "name a report folder, a log, or JUnit files")
    files = [file for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    found = masked_triage(triage([path]), masker)
    if not found.totals.tests and all(cause.kind == "unknown" for cause in found.causes):
        hint = f"`ebmend triage {path}` shows what can be read there"
        raise EbmendError(f"{path} has no test results and no known failure", hint)
    recipe, host = Path(labels.recipe or UNKNOWN), masker.text(labels.host or UNKNOWN)
    name = masker.text(recipe.name)
    written = datetime.fromtimestamp(max(file.stat().st_mtime for file in files), UTC)
    run = Run(
        key=fs.key_of(name, host, sorted(map(_digest, files))),
        recipe=name,
        content=content_of(fs.digest(recipe) if labels.recipe and recipe.is_file() else None),
        host=host,
        started=moment(labels.started or written),
        status="failed" if found.causes else "success",
        facts=masked(labels.facts, masker),
        totals=found.totals,
        causes=tuple(RunCause(cause.kind, cause.headline) for cause in found.causes),
        source=masker.text(os.path.abspath(path)),
    )
    return AddedRun(run, store.record(history, run, found.results, replace=replace))


def _digest(file: Path) -> str:
    try:
        return fs.digest(file)
    except OSError:  # triage has counted it as unreadable
        return ""
