"""Events are written by a process that can die at any byte."""

import json
import math
import random

import pytest

from ebmend.builds.command import Launcher
from ebmend.builds.events import EventReader
from ebmend.builds.run import EbRun
from ebmend.eb.modules import ModulesTool
from ebmend.progress import SILENT
from ebmend.report.model import BuildStep
from ebmend.wording import duration
from support.recipes import write

RECIPE = json.dumps({"event": "recipe", "time": 1, "path": "a.eb", "module": "a/1", "log": "a.log", "partial": []})
STORY = [
    {"event": "start"},
    {"event": "plan", "recipes": ["a.eb"]},
    json.loads(RECIPE),
    {"event": "step", "name": "test", "build_dir": "build", "since": 1},
    {"event": "detail", "text": "numpy"},
    {"event": "command-failed"},
    {"event": "tests-ignored", "message": "no"},
    {"event": "runner-quit", "runner": "pytest"},
    {"event": "step-done"},
    {"event": "resumed", "id": "a"},
    {"event": "fault", "message": "oops"},
    {"event": "done", "stop": None, "skipped": ["test"]},
    {"event": "failed", "message": "no"},
    {"event": "error", "message": "no", "in_modules_tool": False},
    {"event": "blocked", "recipes": ["b.eb"]},
    {"event": "refused", "options": ["--job"]},
]
ODD = [None, True, 0, -1, 10**400, math.nan, math.inf, "", "a\0b", "\ud800", "x" * 5000, [], ["\0"], [[]], {}, "done"]


def mutated_events(chance):
    lines = []
    for event in STORY[:3] + chance.choices(STORY, k=chance.randrange(12)):
        event = event | {"time": chance.randrange(100)}
        if chance.random() < 0.3:
            event[name := chance.choice(list(event))] = chance.choice(ODD)
            if chance.random() < 0.2:
                del event[name]
        line = json.dumps(event).encode() + b"\n"
        lines.append(line[: chance.randrange(len(line))] + chance.randbytes(2) if chance.random() < 0.05 else line)
    return lines


def check_events(chance, folder, eb_info, settings):
    """How many builds came of them."""
    lines, file = mutated_events(chance), folder / "events.jsonl"
    file.write_bytes(b"")
    launcher = Launcher(eb_info, settings, eb_info.site, (), ModulesTool("Lmod", {}), (), folder / "scratch")
    run, whole, kinds = EbRun(launcher, folder / "a.eb", folder, SILENT, 0), EventReader(folder), []
    run.events = EventReader(folder)
    with open(file, "ab", buffering=0) as writer:
        for line in lines:
            at = chance.randrange(len(line))
            for piece in (line[:at], line[at:]):
                before = repr(vars(run.events) | {"_read": 0})
                writer.write(piece)
                kinds += (taken := list(run.events.update()))
                assert taken or repr(vars(run.events) | {"_read": 0}) == before, "half of an event was taken"
    assert list(whole.update()) == kinds and repr(vars(whole)) == repr(vars(run.events))
    run.events.finish()
    builds = list(run._builds(0, interrupted=False))
    assert all(0 <= part.seconds < math.inf for build in builds for part in (build.record, *build.record.steps))
    assert all(math.isfinite(attempt.results_since) for attempt in whole.attempts)
    return len(builds)


@pytest.mark.slow
def test_any_events_give_builds_however_they_arrive(tmp_path, eb_info, settings, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sum(check_events(random.Random(seed), tmp_path, eb_info, settings) for seed in range(500)) > 500


def test_event_is_taken_only_once_its_line_is_whole(tmp_path):
    events = EventReader(tmp_path)
    assert list(events.update()) == []
    write(tmp_path / "events.jsonl", RECIPE[:20])
    assert list(events.update()) == []
    write(tmp_path / "events.jsonl", RECIPE + "\n")
    assert [event.kind for event in (*events.update(), *events.update())] == ["recipe"]


def test_damaged_events_are_passed_over(tmp_path):
    write(tmp_path / "events.jsonl", b'\xff\n[]\n{"event": "recipe", "time": 1}\n{"ev\n' + RECIPE.encode() + b"\n")
    events = EventReader(tmp_path)
    assert [event.kind for event in events.update()] == ["recipe"]
    assert [attempt.module for attempt in events.attempts] == ["a/1"]


@pytest.mark.parametrize("time", ["NaN", "1e999", "9" * 400, "[" * 9999], ids=len)
def test_event_without_a_usable_time_is_passed_over(tmp_path, time):
    write(tmp_path / "events.jsonl", RECIPE.replace('"time": 1', f'"time": {time}') + "\n")
    assert list(EventReader(tmp_path).update()) == []


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.44, "0.4 s"), (9.96, "10 s"), (59.6, "1 min 00 s"), (187, "3 min 07 s"), (93900, "26 h 05 min")],
)
def test_time_is_given_as_people_say_it(seconds, text):
    assert duration(seconds) == text


def test_swapping_the_kept_folder_in_counts_towards_the_patch_step(tmp_path):
    events = [
        {"event": "step", "name": "patch", "build_dir": "build", "since": 1, "time": 2},
        {"event": "step-done", "time": 3},
        {"event": "resumed", "id": "a", "time": 60},
    ]
    write(tmp_path / "events.jsonl", "\n".join([RECIPE, *map(json.dumps, events), ""]))
    list((reader := EventReader(tmp_path)).update())
    assert (reader.attempts[0].steps, reader.attempts[0].step) == ([BuildStep("patch", 58)], None)
