"""Follow one eb process through the events that its hooks write."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ebmend.report.codec import from_json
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

    def update(self) -> Iterator[str]:
        """Take in the new events, and yield the kind of each."""
        try:
            with open(self._folder / "events.jsonl", "rb") as file:
                file.seek(self._read)
                whole = file.read().rpartition(b"\n")[0]
        except OSError:
            return
        self._read += len(whole) + bool(whole)
        for line in whole.splitlines():
            # A recipe runs in the process that writes these, and a full disk can cut one off.
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
                event = json.loads(line)
                self._take(event["event"], _time(event["time"]), event)
                yield event["event"]

    def _take(self, kind: str, now: float, event: dict[str, Any]) -> None:
        """An event is read in full before anything is changed, so that a damaged one leaves no trace."""
        if kind == "start":
            self.started = True
        elif kind == "plan":
            self.planned = [str(path) for path in event["recipes"]]
        elif kind == "refused":
            self.refused = [str(option) for option in event["options"]]
        elif kind == "not-resumable":
            self.not_resumable = str(event["reason"])
        elif kind == "blocked":
            self.blocked_by = [_path(path) for path in event["recipes"]]
        elif kind == "error":
            self.error, in_modules_tool = str(event["message"]), bool(event["in_modules_tool"])
            self.lacks_modules_tool = in_modules_tool and not self.attempts
        elif kind == "recipe":
            folder = self._folder / str(len(self.attempts) + 1)
            path, module, log = _path(event["path"]), str(event["module"]), _path(event["log"])
            self.attempts.append(RunningBuild(path, module, log, folder, now, [str(name) for name in event["partial"]]))
        elif self.attempts:
            _advance(self.attempts[-1], kind, now, event)

    def finish(self) -> None:
        """eb has ended."""
        for attempt in self.attempts:
            if attempt.ended is None:
                attempt.ended = time.time()
                attempt.close_step(attempt.ended)


def _time(value: Any) -> float:
    if not 0 <= (seconds := float(value)) < 1e12:
        raise ValueError("not a time")
    return seconds


def _path(value: object) -> str:
    """Raises `ValueError` for a name that no file can have."""
    path = str(value)
    try:
        name = os.fsencode(path)
    except UnicodeEncodeError:  # eb's Python may use UTF-8 where this one does not
        name = path.encode(errors="surrogateescape")
    if b"\0" in name:
        raise ValueError("not a path")
    return os.fsdecode(name)


def _advance(attempt: RunningBuild, kind: str, now: float, event: dict[str, Any]) -> None:
    if kind == "step":
        name, build_dir, since = str(event["name"]), _path(event["build_dir"] or ""), _time(event["since"])
        attempt.step, attempt.step_started, attempt.detail = name, now, ""
        attempt.build_dir, attempt.results_since = build_dir or None, since
        attempt.tests_run = "all" if name == "test" else attempt.tests_run
        attempt.command_failed = attempt.command_failed and bool(attempt.ignored)
    elif kind == "step-done":
        attempt.close_step(now)
        attempt.step = None
    elif kind == "detail":
        attempt.detail = str(event["text"]).strip()
    elif kind == "command-failed":
        attempt.command_failed = True
    elif kind == "tests-ignored":
        attempt.ignored.append(str(event["message"]))
    elif kind == "failed":
        attempt.error, attempt.ended = str(event["message"]), now
        attempt.close_step(now)
    elif kind == "done":
        if event["stop"]:
            attempt.partial.append(f"stop={event['stop']}")
        else:
            attempt.skipped_steps = [str(step) for step in event["skipped"]]
        attempt.done, attempt.ended = True, now
    elif kind == "easyblocks":
        attempt.easyblocks = [_path(file) for file in event["files"]]
    elif kind == "fault":
        attempt.notes.append(f"ebmend could not follow a part of this build: {event['message']}")
    else:
        _advance_kept(attempt, kind, event)


def _advance_kept(attempt: RunningBuild, kind: str, event: dict[str, Any]) -> None:
    """The events of eb/inside/keeper.py and its helpers."""
    if kind == "kept":
        attempt.kept_build = str(event["id"])
    elif kind == "not-kept":
        attempt.kept_build = None
        attempt.notes.append(f"this build cannot be kept: {event['reason']}")
    elif kind == "note":
        attempt.notes.append(str(event["text"]))
    elif kind == "resumed":
        attempt.kept_build, attempt.is_resumed = str(event["id"]), True
    elif kind == "testing":
        attempt.pytorch_dir = _path(event["start_dir"]) if event["is_pytorch"] else None
    elif kind == "tests-run":
        files = [str(file) for file in event["left_out"]]
        attempt.tests_run = "none" if event["which"] == "none" else "all" if event["which"] == "all" else "some"
        attempt.left_out_tests = files
    elif kind == "shards":
        attempt.shards = [from_json(ShardRecord, shard) for shard in event["shards"]]
