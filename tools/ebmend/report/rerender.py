"""Render a saved report again, from a new look at its files."""

from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.patch.write import diff_file
from ebmend.progress import SILENT, Progress
from ebmend.report.analysis import was_attempted
from ebmend.report.folder import is_being_written
from ebmend.report.recording import add_news, news_of, run_of
from ebmend.report.saved import MOST_BYTES, Report, knows_better, load_report, report_json, triage_again
from ebmend.views.html import pack_tests, render_html
from ebmend.views.markdown_report import render_markdown


class RerenderedReport(NamedTuple):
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
        if is_being_written(self.folder):
            raise EbmendError(f"a build is still writing to {self.folder}", "wait until it has ended")
        with fs.transaction() as changes:
            for name, text in self.files.items():
                changes.write(self.folder / name, text.encode())


def render_again(path: Path, history: Path, masker: Masker, progress: Progress = SILENT) -> RerenderedReport:
    folder, report = load_report(path, masker)
    tables, lacks_names = {}, False
    for number, entry in enumerate(report["builds"]):
        if not was_attempted(entry):
            continue
        progress.status(f"{entry['recipe']} | reading its logs")
        if knows_better(folder, entry):
            lacks_names |= bool(entry["totals"] and entry["totals"]["tests"])
            progress.warning(f"logs of {entry['recipe']} are missing from {folder}; only report.json was read")
        failed = set(entry["failed_tests"])
        results = triage_again(folder, entry, masker)
        tables[number] = pack_tests(results)
        if failed != set(entry["failed_tests"]):  # it would contradict the new results
            entry["comparison"] = None
        try:
            news = news_of(history, run_of(report, number, folder, masker), results)
        except EbmendError as error:
            progress.warning(f"{entry['recipe']} was not compared again: {error}")
            continue
        # A comparison that was made against somebody else's history cannot be made again here.
        if not entry["comparison"] or (news.comparison and news.is_recorded):
            add_news(entry, news, masker)
    if (folder / ".work").is_dir() and not is_being_written(folder):
        progress.warning(f"ebmend was killed; `ebmend triage {folder / '.work'}` reads the unmasked logs that it left")
    files = {
        "report.json": report_json(report),
        "report.md": render_markdown(report),
        "report.html": render_html(report, tables),
    }
    if lacks_names and (folder / "report.html").exists():  # it may be all that is left of the tests that passed
        del files["report.html"]
    return RerenderedReport(report, folder, files)
