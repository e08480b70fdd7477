"""Run eb on one recipe, and watch it."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ebmend import fs, proc, texts
from ebmend.builds.command import UNQUOTED, Launcher, check_options, is_shell_safe
from ebmend.builds.events import EventReader, RunningBuild
from ebmend.builds.guard import guarded
from ebmend.builds.interrupts import Interrupts
from ebmend.builds.result import BuildResult, new_record, skipped_for
from ebmend.builds.running_tests import append_piped_logs, piped_logs, running_tests
from ebmend.eb.info import last_words
from ebmend.eb.inside.keep import keep_junit
from ebmend.eb.program import locale_fault
from ebmend.errors import EbmendError
from ebmend.progress import Progress
from ebmend.report.model import BuildStatus, Stall
from ebmend.wording import duration, some_of

_TICK = 0.1
_LISTING_PAUSE = 10
_ENOUGH_ROOM = 2048 * fs.MIB
_LONGEST_LINE = 16_000
ALREADY_INSTALLED = "it is already installed; `-- --rebuild` removes its module and builds it again"
_INSTALLING_STEPS = ("configure", "install", "extensions", "postproc", "sanitycheck")
_QUICK_STEPS = ("ready", "postiter", "postproc", "cleanup", "permissions", "package", "testcases")


class EbRun:
    """One eb process, which builds one recipe and perhaps its dependencies."""

    def __init__(self, launcher: Launcher, recipe: Path, folder: Path, progress: Progress, stall_after: float) -> None:
        self.launcher = launcher
        self.recipe = recipe
        self.output = folder / "output.log"
        """What the running command has printed so far."""
        self.folder = folder = _roomier(launcher.scratch / f"run-{folder.name}", folder)
        self.progress = progress
        self.stall_after = stall_after
        self.events = EventReader(folder)
        self.console = folder / "console.log"
        self._activity: object = None
        self._quiet_since = self._started = time.monotonic()
        self._patience = stall_after
        self._listed: list[Path] = []
        self._listed_at = 0.0

    def run(self, interrupts: Interrupts, broken: Iterable[Path] = ()) -> list[BuildResult]:
        """Run eb to its end. `broken` recipes have failed before, and eb is not to try them again as dependencies."""
        self.folder.mkdir(parents=True)
        with contextlib.suppress(OSError):
            self.output.parent.mkdir(parents=True, exist_ok=True)
        command = self.launcher.command(self.recipe)
        # eb writes to a file and has its own session, so it neither waits for ebmend nor gets its signals.
        with open(self.console, "wb") as console:
            process = subprocess.Popen(
                command,
                env=self.launcher.environment(self.folder, self.output, broken),
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(guarded(process))
                while process.poll() is None and not interrupts.count:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_TICK)
                    self._watch()
            finally:
                if process.poll() is None:
                    self.progress.notice("stopping eb")
                if process.poll() != 0:  # after a crash, eb's children may still be running
                    proc.stop_session(process, hurry=lambda: interrupts.count > 1)
                self._watch()
                self.progress.status(None)
        self.events.finish()
        check_options(self.events.refused)
        if self.events.not_resumable:
            hint = "undo that, or leave out --resume; the kept build is as it was"
            raise EbmendError(
                f"the build of {self.recipe.name} cannot be resumed, as {self.events.not_resumable}", hint
            )
        if self.events.blocked_by:
            return [skipped_for(self.recipe, map(Path, self.events.blocked_by))]
        return list(self._builds(process.returncode, interrupted=interrupts.count > 0))

    def _watch(self) -> None:
        for event in self.events.update():
            attempt = self.events.attempts[-1] if self.events.attempts else None
            if event.kind == "step" and attempt and attempt.step not in _QUICK_STEPS:
                self.progress.step(f"{attempt.module}: {attempt.step}")
        current = self.events.attempts[-1] if self.events.attempts else None
        logs = [self.output, *self._piped_logs(current)]
        activity = [fs.stamp(path) for path in (self.folder / "events.jsonl", self.console, *logs)]
        now = time.monotonic()
        if activity != self._activity:
            self._activity, self._quiet_since, self._patience = activity, now, self.stall_after
        if self.stall_after and now - self._quiet_since >= self._patience:
            self._patience *= 2
            stall = Stall(
                current.step if current else None, round(now - self._quiet_since, 2), tuple(running_tests(logs))
            )
            self.progress.warning(f"{self.recipe.name} may have stalled: {_describe_stall(stall)}; see {self.output}")
            if current:
                current.stalls[stall.step] = stall
        if current and current.step:
            last_line = _last_line(self.output)
            pieces = (current.module, current.step, current.detail, duration(now - self._started), last_line)
            self.progress.status(" | ".join(filter(None, pieces)))
        else:
            self.progress.status(f"{self.recipe.name} | eb is working")

    def _piped_logs(self, attempt: RunningBuild | None) -> list[Path]:
        """Looked for only now and then: the folder may be on a shared file system, and has a file for each suite."""
        if not attempt or attempt.step != "test":
            return []
        if time.monotonic() - self._listed_at > min(self.stall_after / 4 or _LISTING_PAUSE, _LISTING_PAUSE):
            self._listed, self._listed_at = piped_logs(attempt.pytorch_dir), time.monotonic()
        return self._listed

    def _builds(self, code: int, *, interrupted: bool) -> Iterator[BuildResult]:
        events = self.events
        error = None
        if code and not interrupted:
            killed = f"eb was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else None
            error = events.error or killed or last_words(_tail(self.console, 20_000)) or f"eb exited with {code}"
            if not events.started or events.lacks_modules_tool:
                raise self._locale_fault(error) or EbmendError(f"eb does not start: {error}", _start_hint(error))
        explained = any(not attempt.done for attempt in events.attempts)
        for attempt in events.attempts:
            is_last = attempt is events.attempts[-1]
            # eb can also fail after its last step, or before it gets to the recipe that was asked for.
            late = is_last and not explained and self._is_asked_for(attempt.path)
            yield self._build(attempt, error if late or not attempt.done else None, interrupted and is_last)
        if not any(self._is_asked_for(attempt.path) for attempt in events.attempts):
            status: BuildStatus = (
                "interrupted" if interrupted else "skipped" if explained else "failed" if code else "nothing-built"
            )
            if status == "nothing-built" and events.attempts:  # eb built a variant, as with --try-toolchain
                return
            if status == "skipped":
                yield skipped_for(self.recipe, (Path(other.path) for other in events.attempts if not other.done))
                return
            reason = ALREADY_INSTALLED if events.planned == [] else "eb was asked not to build"
            record = replace(
                new_record(self.recipe, status),
                error=error if status == "failed" else None,
                seconds=round(time.monotonic() - self._started, 2) if not events.attempts else 0,
                notes=(reason,) if status == "nothing-built" else (),
            )
            yield BuildResult(self.recipe, record, {} if events.attempts else {"console.log": self.console})

    def _locale_fault(self, error: str) -> EbmendError | None:
        paths = os.getcwd(), self.launcher.site.install_path
        return locale_fault(error, self.launcher.environment(self.folder), paths)

    def _is_asked_for(self, path: str) -> bool:
        return os.path.realpath(path) == os.path.realpath(self.recipe)

    def _build(self, attempt: RunningBuild, error: str | None, interrupted: bool) -> BuildResult:
        status: BuildStatus
        notes = [*attempt.notes, *map(_describe_stall, attempt.stalls.values())]
        if attempt.error or error:
            status = "failed"
        elif not attempt.done:
            status = "interrupted"
        elif attempt.ignored:
            status = "tests-ignored"
        else:
            status = "nothing-built" if attempt.partial else "success"
        if interrupted and not attempt.done:  # the signal is why its command failed
            status = "interrupted"
        notes += [f"eb ran with --{option.replace('_', '-')}" for option in attempt.partial]
        if attempt.old_module_file and not os.path.exists(attempt.old_module_file):
            notes.append(f"eb removed the module {attempt.module} to rebuild it, so that is no longer installed")
        if fault := self._locale_fault(attempt.error or error or ""):
            notes.append(f"{fault.message}: {fault.hint}")
        install_path = self.launcher.site.install_path
        if status == "failed" and attempt.step in _INSTALLING_STEPS and not is_shell_safe(install_path):
            notes.append(f"{UNQUOTED}, which may be why it failed: {install_path}")
        path = self.recipe if self._is_asked_for(attempt.path) else self.launcher.real(attempt.path)
        record = replace(
            new_record(path, status, *notes),
            module=attempt.module,
            failed_step=None if attempt.done else attempt.step,
            error=None if status == "interrupted" else attempt.error or error or "\n".join(attempt.ignored) or None,
            seconds=attempt.seconds,
            steps=tuple(attempt.steps),
            skipped_steps=tuple(attempt.skipped_steps),
            quit_suites=tuple(dict.fromkeys(attempt.quit_suites)) or None,
            easyblocks=tuple(attempt.easyblocks),
            stalls=tuple(attempt.stalls.values()),
            kept_build=attempt.kept_build,
            resumed_from="" if attempt.is_resumed else None,  # the session knows from where
            tests_run=attempt.tests_run,
            left_out_tests=tuple(attempt.left_out_tests),
            shards=tuple(attempt.shards),
        )
        return BuildResult(path, record, self._files(attempt))

    def _files(self, attempt: RunningBuild) -> dict[str, Path]:
        files = {name: attempt.folder / name for name in ("easybuild.log", "junit", "unfinished.log")}
        if not files["easybuild.log"].exists():
            with contextlib.suppress(OSError):
                shutil.copyfile(attempt.log, files["easybuild.log"])
        if attempt.build_dir and not attempt.done and not attempt.error:  # eb did not get to its last hook
            keep_junit(attempt.build_dir, str(files["junit"]), attempt.results_since)
        if attempt.command_failed and (attempt.error or attempt.ignored):
            files["command.log"] = attempt.folder / "failed-command.log"
        if attempt is self.events.attempts[-1]:
            files["console.log"] = self.console
            if not attempt.done and not attempt.error and attempt.step == "test":
                append_piped_logs(self.output, piped_logs(attempt.pytorch_dir))
            if not attempt.done and not attempt.error and _tail(self.output, 1):
                files["command.log"] = self.output
        return {name: path for name, path in files.items() if path.exists()}


def _roomier(temporary: Path, in_report: Path) -> Path:
    """Choose where eb's events and raw logs go. A report folder is often in a small home, which may fill up."""
    with contextlib.suppress(OSError):
        free, free_in_report = (shutil.disk_usage(path.parent).free for path in (temporary, in_report))
        if free < min(free_in_report, _ENOUGH_ROOM):
            return in_report
    return temporary


def _describe_stall(stall: Stall) -> str:
    where = f" in the {stall.step} step" if stall.step else ""
    running = f", while running {some_of(stall.tests, 3)}" if stall.tests else ""
    return f"no output for {duration(stall.seconds)}{where}{running}"


def _last_line(path: Path) -> str:
    """The last one that is whole: a part of a line may hold a part of a secret, which could not be masked."""
    text = _tail(path, _LONGEST_LINE)
    lines = text.replace("\r", "\n").split("\n")[len(text.encode()) >= _LONGEST_LINE :]
    return next((line.strip() for line in reversed(lines[:-1]) if line.strip()), "")


def _tail(path: Path, size: int) -> str:
    try:
        return texts.tail(path, size)[0]
    except OSError:
        return ""


def _start_hint(error: str) -> str:
    if "root privileges" in error:
        return "build as another user, or set EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES=1"
    if "not found in defined 'module' function" in error:
        return "this shell's `module` is another tool; choose that one with `-- --modules-tool`"
    return "check that `eb --show-config` and `module --version` work"
