"""The SQLite file: what it keeps, and what it survives."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from ebmend.errors import EbmendError
from ebmend.history import database, store
from ebmend.history.flaky import find_flaky
from support.recipes import write
from support.runs import SUITE, results_of
from support.shared import ROOT

WRITER = """
import os, pathlib, sys
from ebmend.history import store
from support.runs import Past, results_of
past, name = Past(pathlib.Path(sys.argv[1])), sys.argv[2]
"""


def writer(past, name, code):
    command = [sys.executable, "-c", WRITER + code, past.path, name]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(script).fetchall()


def keys(past):
    return past.ask(lambda history, runs: [stored.run.key for stored in runs])


def test_results_come_back_as_they_went_in(past):
    results = results_of(**{"a": "P", "ab": "S", "b[é ü]": "F", "c": "E", "d": "R"})
    results.dead["test_y"], results.unnamed["passed"] = None, 3
    run = past.add(results)
    stored, back = past.ask(lambda history, runs: (runs[0].run, history.results(runs[0])))
    assert stored == run
    assert back.suites[SUITE].states() == results.suites[SUITE].states()
    assert (back.dead, back.unnamed) == (results.dead, results.unnamed)


def test_adding_twice_changes_no_byte(past):
    run = past.add(results_of(t="F"))
    before = past.path.read_bytes()
    assert not store.record(past.path, run, results_of(t="F"))
    assert past.path.read_bytes() == before


def test_run_with_its_files_takes_the_place_of_one_without_but_not_the_reverse(past):
    run = past.add(results_of(t="F"), has_files=False)
    assert store.record(past.path, run._replace(has_files=True), results_of(u="F"))
    assert not store.record(past.path, run, results_of(t="F"), replace=True)
    assert sql(past.path, "SELECT name FROM troubles") == [("u",)]


def test_passes_take_no_rows_and_a_list_of_names_is_stored_once(past):
    tests = {f"test_{number}": "P" for number in range(2000)}
    for failing in range(5):
        past.add(results_of(**tests | {f"test_{failing}": "F"}))
    assert sql(past.path, "SELECT count(*) FROM troubles") == [(5,)]
    assert sql(past.path, "SELECT count(DISTINCT names), count(DISTINCT skips) FROM suites") == [(1, 1)]


def test_reading_an_absent_history_creates_nothing(past):
    assert keys(past) == [] and not past.path.parent.exists()


def test_journal_is_one_that_network_file_systems_can_hold(past):
    past.series("P")
    assert sql(past.path, "PRAGMA journal_mode") == [("delete",)]


def test_sample_of_format_1_is_read_and_added_to(past):
    past.path.parent.mkdir()
    with contextlib.closing(sqlite3.connect(past.path)) as db:
        db.executescript((Path(__file__).parent / "samples/format-1.sql").read_text())
    past.add(results_of(t="P"), key="later")
    (suspect,) = past.ask(find_flaky).flaky
    assert (suspect.test, suspect.runs, suspect.trace) == ("test_x.py::t", (2, 1, 0), "trace of t")


@pytest.mark.parametrize(
    ("change", "words"),
    [("PRAGMA user_version = 2", "has format 2"), ("PRAGMA application_id = 0", "another program's database")],
)
def test_newer_or_foreign_database_is_refused_and_left_alone(past, change, words):
    past.series("P")
    sql(past.path, change)
    before = past.path.read_bytes()
    for use in (lambda: keys(past), lambda: past.series("P")):
        with pytest.raises(EbmendError, match=words) as raised:
            use()
        assert str(past.path) in raised.value.message and raised.value.hint
    assert past.path.read_bytes() == before


def test_file_that_is_no_database_is_an_error_with_a_remedy(past):
    write(past.path, "text " * 100)
    with pytest.raises(EbmendError, match="is damaged") as raised:
        keys(past)
    assert "move it aside" in raised.value.hint


def test_lock_that_is_never_released_is_named(past):
    with database.transaction(past.path, write=True), pytest.raises(EbmendError, match="locked by another process"):
        database.transaction(past.path, write=True, patience=0).__enter__()


@pytest.mark.slow
def test_writers_that_start_together_lose_nothing_and_double_nothing(past):
    code = """
print(flush=True)
input()
results = results_of(a="P", t="F")
for number in range(10):
    for owner in (name, "shared"):
        store.record(past.path, past.run(results, key=f"{owner}{number}"), results)
"""
    processes = [writer(past, name, code) for name in "abcd"]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 4
    assert sorted(keys(past)) == sorted(f"{owner}{n}" for owner in (*"abcd", "shared") for n in range(10))
    assert sql(past.path, "SELECT count(*) FROM troubles") == [(50,)]


@pytest.mark.slow
@pytest.mark.parametrize("earlier", ["", "P"], ids=["first write", "later write"])
def test_kill_in_mid_write_leaves_the_history_as_it_was(past, earlier):
    past.series(earlier)
    size = past.path.stat().st_size if earlier else 0
    # More than SQLite's cache holds, so that the file itself has changed when the kill comes.
    code = """
results = results_of()
for number in range(60):
    results.suite(f"s{number}::").add("passed", [os.urandom(100_000).hex()])
keep, calls = store._keep, iter(range(110))
store._keep = lambda *args: os.kill(os.getpid(), 9) if next(calls, None) is None else keep(*args)
past.add(results, key=name)
"""
    process = writer(past, "killed", code)
    process.communicate()
    assert process.returncode == -signal.SIGKILL and past.path.stat().st_size > size
    assert keys(past) == ["key0"] * len(earlier)
    past.add(results_of(t="P"), key="killed")
    assert sql(past.path, "PRAGMA integrity_check") == [("ok",)]
