"""Add what a retest has found to the report of its build, and so to the report's views."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ebmend import fs
from ebmend.config import Settings
from ebmend.masking import Masker
from ebmend.progress import Progress
from ebmend.report.files import load_report
from ebmend.report.model import BuildRecord, RetestRecord
from ebmend.workflows import rerender

MOST_RECORDS = 1000


def add_retests(
    path: Path, build: BuildRecord, records: Sequence[RetestRecord], masker: Masker, progress: Progress
) -> None:
    """Rewrite the three report files, or none. `path` is the report folder or its `report.json`."""
    # A file under another name is a copy, and the report.json beside it may be another build's.
    if not records or not (path.is_dir() or path.name == "report.json"):
        return
    key = fs.key_of(os.path.realpath(path if path.is_dir() else path.parent))
    with fs.file_lock(Settings.load().cache_dir / "retests" / f"{key}.lock"):
        # Read again, since another retest or a new build may have written to the folder while the tests ran.
        report, folder = load_report(path, masker)
        builds = tuple(
            replace(one, retests=added_up(one.retests or (), records)) if one.kept_build == build.kept_build else one
            for one in report.builds
        )
        if builds != report.builds:
            progress.status("adding the results to the report")
            rerender.as_it_is(replace(report, builds=builds), folder, masker).save()
            progress.status(None)


def added_up(earlier: Sequence[RetestRecord], new: Sequence[RetestRecord]) -> tuple[RetestRecord, ...]:
    """Join the records of the same test and patches, so that a later pass does not hide an earlier failure.

    Past the limit, tests that never failed are dropped first.
    """
    totals: dict[tuple[str, ...], RetestRecord] = {}
    for record in (*earlier, *new):
        key = (record.test, *(patch.sha256 for patch in record.patches))
        if old := totals.get(key):
            runs, passed, skipped = old.runs + record.runs, old.passed + record.passed, old.skipped + record.skipped
            totals[key] = replace(old, runs=runs, passed=passed, skipped=skipped)
        else:
            totals[key] = record
    return tuple(sorted(totals.values(), key=lambda record: record.passed == record.runs)[:MOST_RECORDS])
