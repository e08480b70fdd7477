"""Reports and bare results, as runs in the history."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.history import store
from ebmend.history.baseline import BaselineComparison, find_news
from ebmend.history.model import UNKNOWN, HostFacts, Run, content_of, facts_of, moment
from ebmend.masking import Masker
from ebmend.report.analysis import Entry, masked, totals_of, was_attempted
from ebmend.report.saved import Report, has_files, load_report, triage_again
from ebmend.triage.results import TestResults


class RunLabels(NamedTuple):
    """What logs and JUnit files do not say about themselves."""

    recipe: str | None
    host: str | None
    started: datetime | None
    facts: HostFacts


class AddedRun(NamedTuple):
    run: Run
    is_new: bool


def run_of(report: Report, number: int, folder: Path, masker: Masker) -> Run:
    """`number` is the place of the build in the report, from 0."""
    entry, host = report["builds"][number], report["host"]
    # Nothing that triage finds is in the key, so that a newer ebmend knows the run again.
    told = [entry[name] for name in ("recipe", "sha256", "status", "seconds", "steps")]
    return Run(
        key=fs.key_of(json.dumps([host, report["started"], number, told], sort_keys=True)),
        recipe=entry["recipe"],
        content=content_of(entry["sha256"], (patch["sha256"] for patch in entry["patches"])),
        host=host["name"],
        started=moment(datetime.fromisoformat(report["started"])),
        status=entry["status"],
        facts=facts_of(host),
        totals=totals_of(entry),
        causes=[{"kind": cause["kind"], "headline": cause["headline"]} for cause in entry["causes"]],
        failed_step=entry["failed_step"],
        seconds=entry["seconds"],
        source=masker.text(os.path.abspath(folder)),
        has_files=has_files(folder, entry),
    )


def news_of(history: Path, run: Run, results: TestResults) -> BaselineComparison:
    with store.reading(history) as past:
        return find_news(past, run, results)


def add_news(entry: Entry, news: BaselineComparison, masker: Masker) -> None:
    entry.update(masker.document({"comparison": news.comparison, "known_flaky": news.known_flaky}))


def is_report(path: Path) -> bool:
    return path.suffix == ".json" or os.path.lexists(path / "report.json")


def add_report(history: Path, path: Path, masker: Masker, *, replace: bool = False) -> Iterator[AddedRun]:
    """Record each build of a report that got under way."""
    folder, report = load_report(path, masker)
    for number, entry in enumerate(report["builds"]):
        if was_attempted(entry):
            results = triage_again(folder, entry, masker)
            run = run_of(report, number, folder, masker)
            yield AddedRun(run, store.record(history, run, results, replace=replace))


def add_results(history: Path, path: Path, labels: RunLabels, masker: Masker, *, replace: bool = False) -> AddedRun:
    """Record a log, a JUnit file or a folder of them as one run."""
    from ebmend.triage.run import triage

    if not path.is_file() and not path.is_dir():
        raise EbmendError(f"{path} is no file or folder", "name a report folder, a log, or JUnit files")
    files = [file for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    found = masked(triage([path]), masker)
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
        facts=masker.document(labels.facts),
        totals=found.totals._asdict(),
        causes=[{"kind": cause.kind, "headline": cause.headline} for cause in found.causes],
        source=masker.text(os.path.abspath(path)),
    )
    return AddedRun(run, store.record(history, run, found.results, replace=replace))


def _digest(file: Path) -> str:
    try:
        return fs.digest(file)
    except OSError:  # triage has counted it as unreadable
        return ""
