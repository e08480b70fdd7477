"""`ebmend history prune`, and a history in trouble."""

import contextlib
import sqlite3

import pytest

from ebmend.history import store
from support.recipes import write
from support.runs import SUITE, junit, results_of


@pytest.fixture
def history(ebmend, past):
    return lambda *args, **options: ebmend("history", *args, env={"EBMEND_DATA_DIR": past.path.parent}, **options)


def kept(past):
    return past.ask(lambda _, runs: [stored.run.key for stored in runs])


def many(seed):
    return results_of(**{f"t{hash((seed, number))}": "P" for number in range(8000)}, t="F")


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("--keep 1", ["key0", "key3"]),
        ("--before 2026-03-02T00:02Z", ["key2", "key3"]),
        ("--before 2026-03-02T00:02Z --keep 1", ["key0", "key2", "key3"]),
        ("demo --host node1 --keep 0", ["key0"]),
    ],
)
def test_only_the_chosen_runs_go(options, left, history, past):
    past.series("F", host="node2")
    past.series("FPF")
    assert len(history("prune", *options.split(), "--format=json").json["runs"]) == 4 - len(left)
    assert kept(past) == left


@pytest.mark.slow
def test_nothing_goes_in_a_dry_run_or_without_a_choice(history, past):
    past.series("FP")
    before = past.path.read_bytes()
    assert "would delete 2 runs\nnext: " in history("prune", "--keep", "0", "--dry-run").out
    assert history("prune").code == history("prune", "--before", "").code == 2
    assert past.path.read_bytes() == before


def test_the_file_shrinks_and_what_is_shared_stays(past):
    for seed in range(4):
        past.add(many(seed))
    size = past.path.stat().st_size
    assert store.prune(past.path, lambda history: history.runs("demo-1.0.eb")[:3]).freed > size / 2
    assert past.ask(lambda history, runs: history.results(runs[0]).totals().tests) == 8001
    assert past.ask(lambda history, runs: history.evidence(runs[0], SUITE, "t").excerpt) == "trace of t"


@pytest.mark.parametrize("command", ["prune --keep 1", "add a.xml"])
def test_a_full_disk_leaves_the_history_as_it_was(command, history, past, tmp_path):
    past.series("FP")
    write(tmp_path / "a.xml", junit(test_a=None))
    run = history(*command.split(), largest_file=2000)
    assert run.code == 2 and "free space" in run.err
    assert kept(past) == ["key0", "key1"]


@pytest.mark.parametrize("field", ["totals", "causes", "facts", "dead"])
def test_a_value_of_the_wrong_shape_is_called_damage(field, history, past):
    past.series("F")
    with contextlib.closing(sqlite3.connect(past.path)) as db, db:
        db.execute("UPDATE runs SET details = json_set(details, ?, json('[1]'))", (f"$.{field}",))
    run = history("list")
    assert run.code == 2 and "is damaged" in run.err
