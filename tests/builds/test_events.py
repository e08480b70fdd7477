"""Events are written by a process that can die at any byte."""

import json

import pytest

from ebmend.builds.events import Events
from ebmend.builds.result import duration
from support.recipes import write

RECIPE = json.dumps({"event": "recipe", "time": 1, "path": "a.eb", "module": "a/1", "log": "a.log", "partial": []})


def test_event_is_taken_only_once_its_line_is_whole(tmp_path):
    events = Events(tmp_path)
    assert list(events.update()) == []
    write(tmp_path / "events.jsonl", RECIPE[:20])
    assert list(events.update()) == []
    write(tmp_path / "events.jsonl", RECIPE + "\n")
    assert [*events.update(), *events.update()] == ["recipe"]


def test_damaged_events_are_passed_over(tmp_path):
    write(tmp_path / "events.jsonl", b'\xff\n[]\n{"event": "recipe", "time": 1}\n{"ev\n' + RECIPE.encode() + b"\n")
    events = Events(tmp_path)
    assert list(events.update()) == ["recipe"]
    assert [attempt.module for attempt in events.attempts] == ["a/1"]


@pytest.mark.parametrize("time", ["NaN", "1e999", "9" * 400, "[" * 9999], ids=len)
def test_event_without_a_usable_time_is_passed_over(tmp_path, time):
    write(tmp_path / "events.jsonl", RECIPE.replace('"time": 1', f'"time": {time}') + "\n")
    assert list(Events(tmp_path).update()) == []


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.44, "0.4 s"), (9.96, "10 s"), (59.6, "1 min 00 s"), (187, "3 min 07 s"), (93900, "26 h 05 min")],
)
def test_time_is_given_as_people_say_it(seconds, text):
    assert duration(seconds) == text
