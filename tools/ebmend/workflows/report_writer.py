"""Write a report folder while its builds run: `report.json`, its views, and each build's logs under `builds/`."""

import contextlib
import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ebmend import fs
from ebmend.builds.result import BuildResult, output_excerpt
from ebmend.config import Settings
from ebmend.errors import EbmendError, describe, reason_for
from ebmend.history import store
from ebmend.history.recording import look_up, run_of, with_comparison
from ebmend.masking import Masker
from ebmend.progress import SILENT, Progress
from ebmend.report.codec import masked
from ebmend.report.files import file_name_for, is_being_written, report_json
from ebmend.report.log_store import Reserve, store_logs
from ebmend.report.model import BuildRecord, Report, ReportHeader
from ebmend.triage.build_records import add_triage, stated_results
from ebmend.triage.knowledge import Knowledge, site_files
from ebmend.views.html import pack_tests, render_html
from ebmend.views.markdown_report import render_markdown
from ebmend.workflows.providers import with_providers

_REPORT_FILES = ("report.json", "report.md", "report.html")
_OWN_NAMES = (*_REPORT_FILES, "upload.json", ".work")
_FEW_BUILDS = 20


def require_usable_folder(folder: Path) -> None:
    """Raise what a `ReportWriter` for this folder would raise, and leave nothing behind."""
    folder = folder.absolute()
    probe = fs.partial_name(next(path for path in (folder, *folder.parents) if os.path.lexists(path)) / "report")
    try:
        probe.mkdir()
        probe.rmdir()
    except OSError as error:
        raise _unwritable(f"{probe.parent}: {reason_for(error)}") from error
    if is_being_written(folder):
        raise _busy(folder)


def _unwritable(reason: str) -> EbmendError:
    return EbmendError(f"cannot write the report: {reason}", "choose another folder with --report-dir")


def _busy(folder: Path) -> EbmendError:
    hint = "wait for it, or choose another folder with --report-dir"
    return EbmendError(f"another build is writing its report to {folder}", hint)


class ReportWriter:
    """Holds a report folder from the start of a build request to its end."""

    def __init__(
        self,
        folder: Path,
        header: ReportHeader,
        history: Path | None = None,
        progress: Progress = SILENT,
        requested: Sequence[Path] = (),
        settings: Settings | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.work = self.folder / ".work"
        """For logs that are not yet masked. Only the user can enter it."""
        self._header = header
        self._masker = Masker(os.environ)
        self._settings = settings
        self._requested = set(requested)
        self._started = time.monotonic()
        self._results: Sequence[BuildResult] = ()
        self._records: list[BuildRecord] = []
        self._tables: dict[int, str] = {}
        self._history = history
        self._progress = progress
        self._all_kept = True
        self._reserve = Reserve(self.work / "reserve")
        self._report: Report | None = None
        self._shown: Report | None = None  # what the views show
        self._next_views = 0.0
        self.json_folder = self.folder
        """Where report.json is. It moves only if the report folder cannot be written any more."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._set_aside_earlier()
            self._lock = self._claim()
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                raise _busy(self.folder) from error
            raise _unwritable(describe(error)) from error

    def _claim(self) -> int:
        """The work folder gets its name only once it is locked, or another build could take it for a dead one's."""
        partial = fs.partial_name(self.work)
        partial.mkdir(mode=0o700)
        try:
            lock = os.open(partial / "lock", os.O_CREAT | os.O_RDWR, 0o600)
            with contextlib.suppress(OSError):  # a file system without locks
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial.rename(self.work)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return lock

    def _set_aside_earlier(self) -> None:
        # `builds/` may be the user's own folder as well.
        logs = [path for path in self.folder.glob("builds/[0-9]*-*") if any(path.glob("*.log"))]
        paths = [self.folder / name for name in _OWN_NAMES if (self.folder / name).exists()]
        if is_being_written(self.folder):  # asked last, as the files may be those of a build that has just started
            raise _busy(self.folder)
        if not paths:
            return
        written = time.localtime(paths[0].stat().st_mtime)
        earlier = self.folder / "earlier" / f"{time.strftime('%Y%m%d-%H%M%S', written)}-{os.urandom(2).hex()}"
        for path in (*paths, *logs):
            target = earlier / path.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
        self._progress.notice(f"the report that was in that folder is now in {earlier}")

    def write(self, builds: Sequence[BuildResult]) -> Report:
        """Write the report as it stands. A build is stored, triaged and recorded the first time it is seen."""
        self._reserve.hold()
        before = {id(build): place for place, build in enumerate(self._results)}
        known = {place: before[id(build)] for place, build in enumerate(builds) if id(build) in before}
        self._records = [self._records[known[n]] if n in known else self._store(b, n) for n, b in enumerate(builds)]
        self._tables = {place: self._tables[old] for place, old in known.items() if old in self._tables}
        self._results = tuple(builds)
        seconds = time.monotonic() - self._started
        # The results are on disk before anything runs that could hang, or be killed for its memory.
        report = self._save(seconds)
        for place, record in enumerate(report.builds):
            if place not in known and record.was_attempted:
                report = self._triage_and_record(place, seconds)
        if time.monotonic() >= self._next_views:
            self._write_views()
        self._reserve.hold()
        return report

    def _save(self, seconds: float) -> Report:
        self._report = report = self._header.assemble(self._records, seconds)
        data = report_json(report).encode()
        with contextlib.suppress(OSError):
            fs.write_atomic(self.json_folder / "report.json", data)
            return report
        self._reserve.release()
        with self._guarded("report.json could not be written"):
            try:
                fs.write_atomic(self.json_folder / "report.json", data)
            except OSError as error:
                self._move_report(data, error)
        return report

    def _move_report(self, data: bytes, error: OSError) -> None:
        """The last resort, from which the report can still be uploaded. No outdated report stays behind."""
        elsewhere = Path(tempfile.mkdtemp(prefix="ebmend-report-"))
        fs.write_atomic(elsewhere / "report.json", data)
        for name in _REPORT_FILES:
            with contextlib.suppress(OSError):
                (self.json_folder / name).unlink()
        self.json_folder = elsewhere
        self._progress.warning(f"cannot write {describe(error)}; the report goes to {elsewhere}, without its logs")

    def _write_views(self) -> None:
        """The views of many builds are slow to make, so until the end they get a tenth of the time at most."""
        if not (report := self._report) or report is self._shown:
            return
        self._reserve.release()
        started = time.monotonic()
        for name, render in (("report.md", render_markdown), ("report.html", lambda it: render_html(it, self._tables))):
            with self._guarded(f"{name} could not be written"):
                (self.json_folder / name).unlink(missing_ok=True)  # an outdated view would tell another verdict
                fs.write_atomic(self.json_folder / name, render(report).encode())
        took = time.monotonic() - started
        self._shown, self._next_views = report, started + 10 * took if len(report.builds) > _FEW_BUILDS else 0

    def _triage_and_record(self, place: int, seconds: float) -> Report:
        recipe, results = self._records[place].recipe, None
        self._progress.status(f"{recipe} | reading its logs")
        with self._guarded(f"the logs of {recipe} could not be triaged", place):
            self._records[place], results = add_triage(self.folder, self._records[place], self._masker)
            self._tables[place] = pack_tests(results)
        report = self._save(seconds)
        if self._settings and (record := self._records[place]).status == "failed":
            with self._guarded(f"the collection could not be asked what {recipe} lacks"):
                causes = with_providers(
                    record.causes, Knowledge(site_files()), Path(record.path), self._settings, self._progress
                )
                if causes != record.causes:
                    self._records[place] = masked(replace(record, causes=causes), self._masker)
                    report = self._save(seconds)
        if self._history:
            with self._guarded(f"{recipe} is not in the history"):
                record = self._records[place]
                run = run_of(report, place, record, self.folder, self._masker)
                if results is None:  # `history add` can then put the whole run in its place
                    store.record(self._history, run._replace(has_files=False), stated_results(record))
                else:
                    store.record(self._history, run, results)
                    with self._guarded(f"{recipe} could not be compared with its last build"):
                        found = look_up(self._history, run, results)
                        self._records[place] = with_comparison(record, found, self._masker)
            report = self._save(seconds)
        self._progress.status(None)
        return report

    @contextlib.contextmanager
    def _guarded(self, loss: str, place: int | None = None) -> Iterator[None]:
        """No fault in the block may cost the report, or keep the next recipe from being built."""
        try:
            yield
        except Exception as error:
            message = self._masker.text(f"{loss}: {reason_for(error)}")
            self._progress.warning(message)
            if place is not None:
                self._records[place] = replace(self._records[place], warnings=(*self._records[place].warnings, message))

    def close(self) -> None:
        """Release the folder, and delete the unmasked logs unless one could not be stored."""
        self._write_views()
        self._reserve.release()
        os.close(self._lock)
        if self._all_kept:
            shutil.rmtree(self.work, ignore_errors=True)

    def discard(self) -> None:
        """eb never started, so there is nothing to report."""
        self.close()
        for name in _REPORT_FILES:
            (self.folder / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def _store(self, build: BuildResult, place: int) -> BuildRecord:
        """Copy the files of a build into the folder, masked, and give its record as the report has it."""
        home = Path("builds", f"{place + 1}-{file_name_for(build.path.name)}")
        logs, notes, left = store_logs(build.files, self.folder, home, self._masker)
        self._all_kept &= not any(path.is_relative_to(self.work) for path in left)
        excerpt = None if build.record.status == "success" else output_excerpt(self.folder, logs)
        requested = build.path in self._requested
        record = replace(
            build.record, requested=requested, excerpt=excerpt, notes=(*build.record.notes, *notes), logs=logs
        )
        return masked(record, self._masker)
