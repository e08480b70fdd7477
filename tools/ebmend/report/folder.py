"""A report folder: `report.json`, its views, and each build's logs under `builds/`."""

import contextlib
import errno
import fcntl
import os
import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ebmend import __version__, fs
from ebmend.builds.result import BuildResult, overall
from ebmend.errors import EbmendError, describe
from ebmend.history import store
from ebmend.masking import Masker
from ebmend.patchgen import effects
from ebmend.progress import SILENT, Progress
from ebmend.report.analysis import Entry, add_triage, stated_results, untriaged, was_attempted
from ebmend.report.excerpt import excerpt_of
from ebmend.report.recording import add_news, news_of, run_of
from ebmend.report.saved import FORMAT_VERSION, Report, report_json
from ebmend.series.attempt import load_patch
from ebmend.series.result import PatchResult
from ebmend.views import words
from ebmend.views.html import pack_tests, render_html
from ebmend.views.markdown_report import render_markdown

_OWN_NAMES = ("report.json", "report.md", "report.html", "upload.json", ".work")
_PULL_KEYS = ("number", "head_sha", "base_sha")


def default_folder(data_dir: Path, recipe: Path) -> Path:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{words.file_name(recipe.name)}-{os.urandom(2).hex()}"
    return data_dir / "reports" / name


def is_being_written(folder: Path) -> bool:
    with contextlib.suppress(OSError), open(folder / ".work/lock", "rb+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so that two who ask do not see each other
        except BlockingIOError:
            return True
    return False


def _purpose(patch: PatchResult) -> dict[str, Any]:
    with contextlib.suppress(EbmendError):
        if patch.path and patch.verdict != "copied" and (parsed := load_patch(patch.path).patch).sections:
            tests = [{"test": test, "effect": effect} for test, effect in effects(parsed)]
            return {"description": parsed.summary, "weakened_tests": tests}
    return {"description": None, "weakened_tests": []}


class ReportWriter:
    def __init__(
        self,
        folder: Path,
        host: dict[str, Any],
        command: Sequence[str],
        history: Path | None = None,
        progress: Progress = SILENT,
        pull_requests: Sequence[dict[str, Any]] = (),
        requested: Sequence[Path] = (),
    ) -> None:
        self.folder = folder.absolute()
        self.work = self.folder / ".work"
        """For logs that are not yet masked. Only the user can enter it."""
        self._host = host
        self._command = shlex.join(command)
        self._directory = os.getcwd()
        self._redactor = Masker(os.environ)
        self._pulls = self._redactor.document(list(pull_requests))
        self._requested = set(requested)
        self._started = datetime.now(UTC)
        self._entries: dict[int, tuple[BuildResult, dict[str, Any]]] = {}
        self._tables: dict[int, str] = {}
        self._history = history
        self._progress = progress
        self._all_kept = True
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._set_aside_earlier()
            self._lock = self._claim()
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                raise self._busy() from error
            hint = "choose another folder with --report-dir"
            raise EbmendError(f"cannot write the report: {describe(error)}", hint) from error

    def _busy(self) -> EbmendError:
        hint = "wait for it, or choose another folder with --report-dir"
        return EbmendError(f"another build is writing its report to {self.folder}", hint)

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
            raise self._busy()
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
        new = [n for n, build in enumerate(builds, 1) if n not in self._entries or self._entries[n][0] is not build]
        for number in new:
            self._entries[number] = builds[number - 1], self._entry(builds[number - 1], number)
            self._tables.pop(number - 1, None)
        report = {
            "format_version": FORMAT_VERSION,
            "status": overall(builds),
            "ebmend": __version__,
            "command": self._redactor.text(self._command),
            "directory": self._redactor.text(self._directory),
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round((datetime.now(UTC) - self._started).total_seconds(), 2),
            "host": self._redactor.document(self._host),
            "pull_request": next(({key: pull[key] for key in _PULL_KEYS} for pull in self._pulls), None),
            "pull_requests": self._pulls,
            "builds": [self._entries[number][1] for number in range(1, len(builds) + 1)],
            "environment": self._redactor.environment(),
        }
        # The results are on disk before anything runs that could hang, or be killed for its memory.
        self._save(report)
        for number in new:
            if was_attempted(report["builds"][number - 1]):
                self._study(report, number - 1)
        with self._guarded("report.html could not be written"):
            fs.write_atomic(self.folder / "report.html", render_html(report, self._tables).encode())
        return report

    def _save(self, report: Report) -> None:
        fs.write_atomic(self.folder / "report.json", report_json(report).encode())
        with self._guarded("report.md could not be written"):
            fs.write_atomic(self.folder / "report.md", render_markdown(report).encode())

    def _study(self, report: Report, number: int) -> None:
        entry = report["builds"][number]
        recipe, results = entry["recipe"], None
        self._progress.status(f"{recipe} | reading its logs")
        with self._guarded(f"the logs of {recipe} could not be triaged", entry):
            results = add_triage(self.folder, entry, self._redactor)
            self._tables[number] = pack_tests(results)
        self._save(report)
        if self._history:
            with self._guarded(f"{recipe} is not in the history"):
                run = run_of(report, number, self.folder, self._redactor)
                if results is None:  # `history add` can then put the whole run in its place
                    store.record(self._history, run._replace(has_files=False), stated_results(entry))
                else:
                    store.record(self._history, run, results)
                    with self._guarded(f"{recipe} could not be compared with its last build"):
                        add_news(entry, news_of(self._history, run, results), self._redactor)
            self._save(report)
        self._progress.status(None)

    @contextlib.contextmanager
    def _guarded(self, loss: str, entry: Entry | None = None) -> Iterator[None]:
        """No fault in the block may cost the report, or keep the next recipe from being built."""
        try:
            yield
        except Exception as error:
            if isinstance(error, EbmendError):
                reason = "; ".join(filter(None, (error.message, error.hint)))
            else:
                reason = describe(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
            message = self._redactor.text(f"{loss}: {reason}")
            self._progress.warning(message)
            if entry:
                entry["warnings"].append(message)

    def close(self) -> None:
        os.close(self._lock)
        if self._all_kept:
            shutil.rmtree(self.work, ignore_errors=True)

    def discard(self) -> None:
        """eb never started, so there is nothing to report."""
        self.close()
        for name in ("report.json", "report.md", "report.html"):
            (self.folder / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def _entry(self, build: BuildResult, number: int) -> dict[str, Any]:
        logs, notes = {}, list(build.notes)
        for name, source in build.files.items():
            target = Path("builds", f"{number}-{words.file_name(build.path.name)}", name)
            try:
                for file in sorted(source.rglob("*.xml")) if source.is_dir() else [source]:
                    self._redactor.copy(file, self.folder / target / file.relative_to(source))
                logs[name] = str(target)
            except OSError as error:
                self._all_kept = False
                notes.append(f"{name} could not be stored ({error.strerror}); it is at {source}")
        shown = next((name for name in ("command.log", "console.log", "easybuild.log") if name in logs), None)
        patches = build.checked.series.patches if build.checked else ()
        entry = {
            "recipe": build.path.name,
            "path": os.path.abspath(build.path),
            "requested": build.path in self._requested,
            "sha256": build.sha256,
            "module": build.module,
            "status": build.status,
            "failed_step": build.failed_step,
            "error": build.error,
            **untriaged(),
            "seconds": build.seconds,
            "steps": [asdict(step) for step in build.steps],
            "excerpt": excerpt_of(self.folder / logs[shown]) if shown and build.status != "success" else None,
            "notes": notes,
            "patches": [patch.to_json() | _purpose(patch) for patch in patches],
            "findings": [finding.to_json() for finding in build.checked.findings] if build.checked else [],
            "logs": logs,
        }
        masked: dict[str, Any] = self._redactor.document(entry)
        return masked
