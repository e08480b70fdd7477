"""Follow one eb process through the events that its hooks write."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ebmend.builds.hook_event import HookEvent, read_event
from ebmend.report.model import BuildStep, ShardRecord, Stall


@dataclass(slots=True)
class RunningBuild:
    """What is known so far about a recipe that eb has started on."""

    path: str
    module: str
    log: str
    folder: Path
    started: float
    partial: list[str]
    """Options that keep eb from really building."""
    old_module_file: str | None = None
    """That of an earlier installation."""
    ended: float | None = None
    steps: list[BuildStep] = field(default_factory=list)
    step: str | None = None
    """The one that has started and not ended."""
    step_started: float = 0
    detail: str = ""
    build_dir: str | None = None
    results_since: float = 0
    command_failed: bool = False
    """In the step that is open, or in one whose failure was ignored."""
    ignored: list[str] = field(default_factory=list)
    quit_suites: list[str] = field(default_factory=list)
    error: str | None = None
    done: bool = False
    skipped_steps: list[str] = field(default_factory=list)
    easyblocks: list[str] = field(default_factory=list)
    kept_build: str | None = None
    is_resumed: bool = False
    tests_run: Literal["all", "some", "none"] = "none"
    left_out_tests: list[str] = field(default_factory=list)
    shards: list[ShardRecord] = field(default_factory=list)
    pytorch_dir: str | None = None
    """The top of PyTorch's sources, once its test step has started."""
    notes: list[str] = field(default_factory=list)
    stalls: dict[str | None, Stall] = field(default_factory=dict)
    """By step."""

    @property
    def seconds(self) -> float:
        """How long it ran. Never below 0, though the clock may be set back during a build."""
        return round(max((self.ended or self.started) - self.started, 0), 2)

    def close_step(self, now: float) -> None:
        """Add the open step to `steps`."""
        if self.step:
            self.steps.append(BuildStep(self.step, round(max(now - self.step_started, 0), 2)))


class EventReader:
    """Reads the events of one eb process, and keeps the state of its builds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read = 0
        self.started = False
        self.lacks_modules_tool = False
        self.planned: list[str] | None = None
        self.refused: list[str] = []
        """Options that eb was stopped for."""
        self.blocked_by: list[str] = []
        """Recipes that eb was stopped from trying again."""
        self.not_resumable: str | None = None
        """Why eb was stopped from going on with a kept build."""
        self.attempts: list[RunningBuild] = []
        self.error: str | None = None

    def update(self) -> Iterator[HookEvent]:
        """Take in the new events, and yield each."""
        try:
            with open(self._folder / "events.jsonl", "rb") as file:
                file.seek(self._read)
                whole = file.read().rpartition(b"\n")[0]
        except OSError:
            return
        self._read += len(whole) + bool(whole)
        for event in filter(None, map(read_event, whole.splitlines())):
            self._take(event)
            yield event

    def _take(self, event: HookEvent) -> None:
        match event.kind:
            case "start":
                self.started = True
            case "plan":
                self.planned = [*event.names]
            case "refused":
                self.refused = [*event.names]
            case "not-resumable":
                self.not_resumable = event.text
            case "blocked":
                self.blocked_by = [*event.names]
            case "error":
                self.error, self.lacks_modules_tool = event.text, event.in_modules_tool and not self.attempts
            case "recipe":
                folder = self._folder / str(len(self.attempts) + 1)
                self.attempts.append(
                    RunningBuild(event.path, event.text, event.log, folder, event.time, [*event.names])
                )
            case _ if self.attempts:
                _advance(self.attempts[-1], event)

    def finish(self) -> None:
        """eb has ended."""
        for attempt in self.attempts:
            if attempt.ended is None:
                attempt.ended = time.time()
                attempt.close_step(attempt.ended)


def _advance(attempt: RunningBuild, event: HookEvent) -> None:
    match event.kind:
        case "installed":
            attempt.old_module_file = event.path
        case "step":
            attempt.step, attempt.step_started, attempt.detail = event.text, event.time, ""
            attempt.build_dir, attempt.results_since = event.path or None, event.since
            attempt.tests_run = "all" if event.text == "test" else attempt.tests_run
            attempt.command_failed = attempt.command_failed and bool(attempt.ignored)
        case "step-done":
            attempt.close_step(event.time)
            attempt.step = None
        case "detail":
            attempt.detail = event.text.strip()
        case "command-failed":
            attempt.command_failed = True
        case "tests-ignored":
            attempt.ignored.append(event.text)
        case "runner-quit":
            part = f" of {attempt.detail.partition(':')[0]}" if attempt.detail else ""
            attempt.quit_suites.append(f"{event.text}{part} in the {attempt.step or 'last'} step")
        case "failed":
            attempt.error, attempt.ended = event.text or "it failed", event.time
            attempt.close_step(event.time)
        case "done":
            if event.text:
                attempt.partial.append(f"stop={event.text}")
            else:
                attempt.skipped_steps = [*event.names]
            attempt.done, attempt.ended = True, event.time
        case "easyblocks":
            attempt.easyblocks = [*event.names]
        case "fault":
            attempt.notes.append(f"ebmend could not follow a part of this build: {event.text}")
        case _:
            _advance_kept(attempt, event)


def _advance_kept(attempt: RunningBuild, event: HookEvent) -> None:
    """The events of eb/inside/keeper.py and its helpers."""
    match event.kind:
        case "kept":
            attempt.kept_build = event.text
        case "not-kept":
            attempt.kept_build = None
            attempt.notes.append(f"this build cannot be kept: {event.text}")
        case "note":
            attempt.notes.append(event.text)
        case "resumed":
            attempt.kept_build, attempt.is_resumed = event.text, True
            if attempt.steps and not attempt.step:  # the kept folder is swapped in once the patch step has ended
                attempt.step = attempt.steps.pop().name
                _advance(attempt, event._replace(kind="step-done"))
        case "testing":
            attempt.pytorch_dir = event.path if event.is_pytorch else None
        case "tests-run":
            attempt.tests_run = "none" if event.text == "none" else "all" if event.text == "all" else "some"
            attempt.left_out_tests = [*event.names]
        case "shards":
            attempt.shards = [*event.shards]
