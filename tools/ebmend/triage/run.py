"""Triage files, folders and reports."""

import functools
import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.report.model import BuildRecord, Cause
from ebmend.triage.collect import CollectedResults, Collector
from ebmend.triage.folders import place_in_report, result_files
from ebmend.triage.grouping import causes_of
from ebmend.triage.knowledge import Knowledge, site_files
from ebmend.triage.model import Triage
from ebmend.triage.remedies import Remedies
from ebmend.triage.report_folder import read_build, read_report
from ebmend.triage.results import Evidence
from ebmend.triage.streams import STDIN


def triage(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    knowledge: Knowledge | None = None,
    *,
    progress: Progress = SILENT,
) -> Triage:
    """Say why a build or a test run failed, and count its tests.

    `paths` are logs, JUnit files, folders of them and report folders, all taken as one run; `-` is standard input. A
    file that is empty, cut off or unreadable becomes a cause. `knowledge` is by default the built-in and the site's.

    Raises `EbmendError` if there is no path, if one does not exist, or if a knowledge file is faulty.
    """
    named = [Path(paths)] if isinstance(paths, str | os.PathLike) else [*map(Path, paths)]
    absent = next((path for path in named if path != STDIN and not os.path.exists(path)), None)
    if absent or not named:
        hint = "name a log, a JUnit file, a report folder, or - for standard input"
        raise EbmendError(f"there is no file {absent or 'to read'}", hint)
    knowledge = knowledge or Knowledge(site_files())
    new_collector = functools.partial(Collector, knowledge, progress=progress)
    collector, parts = new_collector(), list[CollectedResults]()
    reports: dict[str, list[CollectedResults]] = {}

    def has_report(folder: Path, within: str = "") -> bool:
        if (key := os.path.realpath(folder / within)) not in reports and os.path.isfile(folder / "report.json"):
            reports[key] = read_report(folder, new_collector, within)
        return bool(reports.get(key))

    for path in named:
        if path != STDIN and has_report(*place_in_report(path)):
            continue
        if path == STDIN or not path.is_dir():
            collector.read_file(path, is_named=True)
            continue
        inner: list[Path] = []
        files = list(result_files(path, inner))
        collector.read_files(files)
        if not sum(map(has_report, inner)) and not files:
            parts.append(
                CollectedResults(doubts=[Evidence("unknown", f"{path} holds no log and no JUnit file", str(path))])
            )
    return _concluded(
        knowledge, collector.findings(), *(part for builds in reports.values() for part in builds), *parts
    )


def triage_build(folder: Path, build: BuildRecord, knowledge: Knowledge | None = None) -> Triage:
    """Triage one build of a report, from the files in the report's folder. Paths are relative to that."""
    knowledge = knowledge or Knowledge(site_files())
    return _concluded(knowledge, read_build(Collector(knowledge, folder), folder, build))


def _concluded(knowledge: Knowledge, whole: CollectedResults, *others: CollectedResults) -> Triage:
    retests = {test: part.retest for part in (whole, *others) if part.retest for test, _ in part.results.troubles()}
    for other in others:
        whole.leading += other.leading
        whole.found += other.found
        whole.doubts += other.doubts
        whole.warnings += other.warnings
        whole.results.absorb(other.results)
        whole.has_pass |= other.has_pass
    totals = whole.results.totals()
    has_outcome = whole.has_pass or totals.tests or whole.leading or whole.found
    doubts = whole.doubts or ([] if has_outcome else whole.silent)
    causes = Remedies(knowledge).given_to(causes_of(whole.leading, whole.found, whole.results, doubts))
    return Triage(tuple(_with_retest(cause, retests) for cause in causes), whole.results, totals, tuple(whole.warnings))


def _with_retest(cause: Cause, retests: Mapping[str, list[str]]) -> Cause:
    """The test runner's own command needs the build's folder and environment, which `ebmend retest` has."""
    if not cause.tests or not (command := retests.get(test := cause.tests[0])):
        return cause
    return cause._replace(rerun=shlex.join([*command, *(["--"] if test.startswith("-") else []), test]))
