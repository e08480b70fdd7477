"""A report folder: `report.json`, its views, and each build's logs under `builds/`."""

import contextlib
import fcntl
import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ebmend import __version__, fs
from ebmend.builds.result import Build, overall
from ebmend.errors import EbmendError, describe
from ebmend.report.excerpt import excerpt_of
from ebmend.report.markdown import render_markdown
from ebmend.report.redact import Redactor

FORMAT_VERSION = 1
SCHEMA = Path(__file__).with_name("report.schema.json")
_OWN_NAMES = ("report.json", "report.md", "report.html", ".work")

Report = dict[str, Any]


def default_folder(data_dir: Path, recipe: Path) -> Path:
    return data_dir / "reports" / f"{time.strftime('%Y%m%d-%H%M%S')}-{_plain_name(recipe)}-{os.urandom(2).hex()}"


def _plain_name(recipe: Path) -> str:
    return re.sub(r"[^\w.+-]", "_", recipe.name.removesuffix(".eb"))[:100]


class ReportWriter:
    def __init__(self, folder: Path, host: dict[str, Any], command: Sequence[str]) -> None:
        self.folder = folder.absolute()
        self.work = self.folder / ".work"
        """For logs that are not yet masked. Only the user can enter it."""
        self._host = host
        self._command = shlex.join(command)
        self._redactor = Redactor(os.environ)
        self._started = datetime.now(UTC)
        self._entries: dict[int, tuple[Build, dict[str, Any]]] = {}
        self._all_kept = True
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._check_unused()
            self._set_aside_earlier()
            self.work.mkdir(mode=0o700)
            self._lock = os.open(self.work / "lock", os.O_CREAT | os.O_RDWR, 0o600)
            with contextlib.suppress(OSError):  # a file system without locks
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            hint = "choose another folder with --report-dir"
            raise EbmendError(f"cannot write the report: {describe(error)}", hint) from error

    def _check_unused(self) -> None:
        with contextlib.suppress(OSError), open(self.work / "lock", "rb+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                hint = "wait for it, or choose another folder with --report-dir"
                raise EbmendError(f"another build is writing its report to {self.folder}", hint) from None

    def _set_aside_earlier(self) -> None:
        # `builds/` may be the user's own folder as well.
        logs = [path for path in self.folder.glob("builds/[0-9]*-*") if any(path.glob("*.log"))]
        paths = [self.folder / name for name in _OWN_NAMES if (self.folder / name).exists()]
        if not paths:
            return
        written = time.localtime(paths[0].stat().st_mtime)
        earlier = self.folder / "earlier" / f"{time.strftime('%Y%m%d-%H%M%S', written)}-{os.urandom(2).hex()}"
        for path in (*paths, *logs):
            target = earlier / path.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)

    def write(self, builds: Sequence[Build]) -> Report:
        """Write the report as it stands. A build's logs are masked and stored the first time it is seen."""
        for number, build in enumerate(builds, 1):
            if number not in self._entries or self._entries[number][0] is not build:
                self._entries[number] = build, self._entry(build, number)
        report = {
            "format_version": FORMAT_VERSION,
            "status": overall(builds),
            "ebmend": __version__,
            "command": self._redactor.text(self._command),
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round((datetime.now(UTC) - self._started).total_seconds(), 2),
            "host": self._redactor.document(self._host),
            "pull_request": None,
            "builds": [self._entries[number][1] for number in range(1, len(builds) + 1)],
            "environment": self._redactor.environment(),
        }
        fs.write_atomic(self.folder / "report.json", json.dumps(report, indent=1).encode() + b"\n")
        fs.write_atomic(self.folder / "report.md", render_markdown(report).encode())
        return report

    def close(self) -> None:
        os.close(self._lock)
        if self._all_kept:
            shutil.rmtree(self.work, ignore_errors=True)

    def discard(self) -> None:
        """eb never started, so there is nothing to report."""
        self.close()
        for name in ("report.json", "report.md"):
            (self.folder / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def _entry(self, build: Build, number: int) -> dict[str, Any]:
        logs, notes = {}, list(build.notes)
        for name, source in build.files.items():
            target = Path("builds", f"{number}-{_plain_name(build.path)}", name)
            try:
                for file in sorted(source.rglob("*.xml")) if source.is_dir() else [source]:
                    self._redactor.copy(file, self.folder / target / file.relative_to(source))
                logs[name] = str(target)
            except OSError as error:
                self._all_kept = False
                notes.append(f"{name} could not be stored ({error.strerror}); it is at {source}")
        shown = next((name for name in ("command.log", "console.log", "easybuild.log") if name in logs), None)
        series = build.checked.series if build.checked else None
        entry = {
            "recipe": build.path.name,
            "path": os.path.abspath(build.path),
            "sha256": build.sha256,
            "module": build.module,
            "status": build.status,
            "failed_step": build.failed_step,
            "error": build.error,
            "causes": [],
            "seconds": build.seconds,
            "steps": [asdict(step) for step in build.steps],
            "excerpt": excerpt_of(self.folder / logs[shown]) if shown and build.status != "success" else None,
            "notes": notes,
            "patches": [patch.to_json() for patch in series.patches] if series else [],
            "findings": [finding.to_json() for finding in build.checked.findings] if build.checked else [],
            "logs": logs,
        }
        masked: dict[str, Any] = self._redactor.document(entry)
        return masked
