"""Render a saved report again, from a new look at its files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.history.recording import look_up, run_of, with_comparison
from ebmend.masking import Masker
from ebmend.patch.write import diff_file
from ebmend.progress import SILENT, Progress
from ebmend.report.files import MOST_BYTES, is_being_written, load_report, report_json
from ebmend.report.model import Report
from ebmend.triage.build_records import triage_again, triaged_logs_missing
from ebmend.views.html import pack_tests, render_html
from ebmend.views.markdown_report import render_markdown


class RerenderedReport(NamedTuple):
    """A report after a new triage, with its views."""

    report: Report
    folder: Path
    files: dict[str, str]
    """The new text of each, by name."""

    def diff(self) -> str:
        """How report.md would change."""
        path = self.folder / "report.md"
        old = fs.read_bounded(path, MOST_BYTES, "report") if path.is_file() and not path.is_symlink() else None
        return diff_file(str(path), old, self.files["report.md"].encode(), prefixes=("", "")).decode(errors="replace")

    def save(self) -> None:
        """Write all of the files, or none."""
        if is_being_written(self.folder):
            raise EbmendError(f"a build is still writing to {self.folder}", "wait until it has ended")
        with fs.transaction() as changes:
            for name, text in self.files.items():
                changes.write(self.folder / name, text.encode())


def run(path: Path, history: Path, masker: Masker, progress: Progress = SILENT) -> RerenderedReport:
    """Triage a saved report again, and render it. Nothing is written until the result is saved."""
    report, folder = load_report(path, masker)
    builds, tables = list(report.builds), {}
    for number, saved in enumerate(report.builds):
        if not saved.was_attempted:
            continue
        progress.status(f"{saved.recipe} | reading its logs")
        if triaged_logs_missing(folder, saved):
            progress.warning(f"logs of {saved.recipe} are missing from {folder}; only report.json was read")
        build, results = triage_again(folder, saved, masker)
        tables[number] = pack_tests(results)
        if set(saved.failed_tests) != set(build.failed_tests):  # it would contradict the new results
            build = replace(build, comparison=None)
        try:
            found = look_up(history, run_of(report, number, build, folder, masker), results)
            # A comparison that was made against somebody else's history cannot be made again here.
            if not build.comparison or (found.comparison and found.is_recorded):
                build = with_comparison(build, found, masker)
        except EbmendError as error:
            progress.warning(f"{build.recipe} was not compared again: {error}")
        builds[number] = build
    report = replace(report, builds=tuple(builds))
    if (folder / ".work").is_dir() and not is_being_written(folder):
        progress.warning(f"ebmend was killed; `ebmend triage {folder / '.work'}` reads the unmasked logs that it left")
    return _rendered(report, folder, tables)


def as_it_is(report: Report, folder: Path, masker: Masker) -> RerenderedReport:
    """Render a report with its causes and comparisons unchanged. Its logs are read only for the table of tests."""
    attempted = ((number, build) for number, build in enumerate(report.builds) if build.was_attempted)
    tables = {number: pack_tests(triage_again(folder, build, masker).results) for number, build in attempted}
    return _rendered(report, folder, tables)


def _rendered(report: Report, folder: Path, tables: Mapping[int, str]) -> RerenderedReport:
    lacks_names = any(
        build.totals and build.totals.tests and triaged_logs_missing(folder, build) for build in report.builds
    )
    files = {
        "report.json": report_json(report),
        "report.md": render_markdown(report),
        "report.html": render_html(report, tables),
    }
    if lacks_names and (folder / "report.html").exists():  # it may be all that is left of the tests that passed
        del files["report.html"]
    return RerenderedReport(report, folder, files)
