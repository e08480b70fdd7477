import contextlib
import errno
import multiprocessing
import os
import signal
import time

import pytest

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.patch.tree import TreeEntry
from support.trees import read_folder, write_folder

FILES = {"a": "A", "b": "B", "run": TreeEntry("file", 0o755, b"true"), "link": TreeEntry("link", None, b"a")}


def change_everything(root):
    with fs.transaction() as changes:
        changes.write(root / "run", b"false")
        changes.remove(root / "a")
        changes.write(root / "new/deep/c", b"C", 0o755)
        changes.link(root / "link", "b")
        changes.write(root / "b", b"changed")


def in_processes(*works):
    processes = [multiprocessing.get_context("fork").Process(target=work) for work in works]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def refuse(*arguments, **options):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_transaction_makes_every_change_and_keeps_modes(tmp_path):
    change_everything(write_folder(tmp_path, FILES))
    assert read_folder(tmp_path) == {
        "run": TreeEntry("file", 0o755, b"false"),
        "new/deep/c": TreeEntry("file", 0o755, b"C"),
        "link": TreeEntry("link", None, b"b"),
        "b": TreeEntry("file", 0o644, b"changed"),
    }


@pytest.mark.parametrize("hard_links", [True, False])
@pytest.mark.parametrize("fault", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", range(4))
def test_transaction_that_stops_at_any_step_is_undone(step, fault, hard_links, tmp_path, monkeypatch):
    before = read_folder(write_folder(tmp_path, FILES))
    calls, replace = iter(range(99)), os.replace

    def failing(source, target):
        if next(calls) == step:
            raise fault
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    with pytest.raises((EbmendError, KeyboardInterrupt)):
        change_everything(tmp_path)
    assert read_folder(tmp_path) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("hard_links", [True, False])
@pytest.mark.parametrize("step", range(4))
def test_kill_at_any_step_leaves_whole_files_and_a_later_write_sweeps_up(step, hard_links, tmp_path, monkeypatch):
    old, new = read_folder(write_folder(tmp_path / "killed", FILES)), write_folder(tmp_path / "new", FILES)
    change_everything(new)

    def die():
        calls, replace = iter(range(99)), os.replace
        os.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == step else replace(*paths)
        os.link = os.link if hard_links else refuse
        change_everything(tmp_path / "killed")

    assert in_processes(die) == [-signal.SIGKILL]
    left = {name: entry for name, entry in read_folder(tmp_path / "killed").items() if not name.endswith(".part")}
    assert all(entry in (old.get(name), read_folder(new).get(name)) for name, entry in left.items())
    assert left.keys() >= old.keys(), "a file was lost"
    assert left == old or "new/deep/c" in left, "a file changed before the new one was there"

    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    change_everything(tmp_path / "killed")
    assert read_folder(tmp_path / "killed") == read_folder(new)


@pytest.mark.slow
def test_writers_at_once_lose_no_change(tmp_path):
    path = write_folder(tmp_path, {"count": ""}) / "count"

    def add():
        left = 40
        while left:
            with contextlib.suppress(EbmendError):
                with fs.transaction() as changes:
                    changes.expect(path, data := path.read_bytes())
                    changes.write(path, data + b"x")
                left -= 1

    assert in_processes(add, add, add) == [0, 0, 0]
    assert len(path.read_bytes()) == 120


def test_full_disk_changes_nothing(tmp_path, monkeypatch):
    before = read_folder(write_folder(tmp_path, FILES))
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(EbmendError, match="run: No space left"):
        change_everything(tmp_path)
    assert read_folder(tmp_path) == before


def test_file_does_not_take_the_place_of_a_folder(tmp_path):
    before = read_folder(write_folder(tmp_path, {"a": "A", "b/kept": "K"}))
    with pytest.raises(EbmendError, match="b is a folder"):
        change_everything(tmp_path)
    assert read_folder(tmp_path) == before


def test_interrupted_replacement_leaves_the_old_file(tmp_path):
    before = read_folder(write_folder(tmp_path, FILES))
    with pytest.raises(KeyboardInterrupt), fs.replacing(tmp_path / "a") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert read_folder(tmp_path) == before


def test_file_with_the_longest_name_can_be_replaced(tmp_path):
    for name in ("n" * 255, "\u77f3" * 85):
        fs.write_atomic(tmp_path / name, b"data")
        assert (tmp_path / name).read_bytes() == b"data"


@pytest.mark.parametrize(("name", "words"), [("run", "the limit"), (".", "not a regular"), ("absent", "No such file")])
def test_bounded_read_says_why_it_refuses(name, words, tmp_path):
    with pytest.raises(EbmendError, match=words):
        fs.read_bounded(write_folder(tmp_path, FILES) / name, 3, "patch")


@pytest.mark.parametrize("name", ["", "/a", "..", "a/../../b", "a\0"])
def test_name_that_could_leave_a_folder_is_known(name):
    assert not fs.stays_inside(name)
    assert fs.stays_inside("a..b/..c")


@pytest.mark.parametrize("renames", [1, 2, 3])
def test_transaction_that_is_killed_between_renames_is_finished_from_its_journal(tmp_path, renames):
    journal, (one, two, gone, edited) = tmp_path / "journal", (tmp_path / name for name in "abcd")
    for path in (one, two, gone, edited):
        path.write_text("old")
    if not (child := os.fork()):
        calls, rename = iter(range(renames)), os.replace
        os.replace = lambda *names: rename(*names) if next(calls, None) is not None else os._exit(0)
        with fs.transaction(journal) as changes:
            changes.remove(gone)
            for path in (one, two, edited):
                changes.write(path, b"new")
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    edited.write_text("by the user")
    fs.finish_interrupted(journal)
    assert [path.read_text() for path in (one, two, edited)] == ["new", "new", "by the user"]
    assert not gone.exists() and not journal.exists()
