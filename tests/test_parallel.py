"""Work in a second process."""

import os
import signal
import time

import pytest

from ebmend import parallel


def test_the_result_comes_from_another_process_however_large_it_is():
    with parallel.meanwhile(lambda: (os.getpid(), "x" * 1_000_000)) as result:
        process, text = result()
    assert (process != os.getpid(), len(text)) == (True, 1_000_000)


def test_work_that_fails_gives_no_result():
    with parallel.meanwhile(lambda: 1 / 0) as result:
        assert result() is None


def test_work_whose_result_is_not_asked_for_is_stopped_at_once():
    before = set(os.listdir("/proc/self/fd"))
    for _ in range(20):
        with parallel.meanwhile(lambda: time.sleep(600), finish=False):
            pass
    with parallel.meanwhile(lambda: 7, finish=False) as result:
        assert result() == 7
    assert set(os.listdir("/proc/self/fd")) <= before


def test_work_that_has_ended_need_not_be_stopped_where_children_are_not_waited_for(tmp_path):
    noted, before = tmp_path / "process", signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with parallel.meanwhile(lambda: noted.symlink_to(f"/proc/{os.getpid()}"), finish=False):
            while not noted.is_symlink() or noted.exists():
                time.sleep(0.01)
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert not noted.exists()


def test_a_fault_in_the_block_stops_the_work_and_lets_it_tidy_up(tmp_path):
    started, tidied = tmp_path / "started", tmp_path / "tidied"

    def work():
        try:
            started.touch()
            time.sleep(600)
        finally:
            tidied.touch()

    def block():
        with parallel.meanwhile(work):
            while not started.exists():
                time.sleep(0.01)
            raise KeyError

    with pytest.raises(KeyError):
        block()
    assert tidied.exists()
