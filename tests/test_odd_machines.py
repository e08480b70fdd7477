"""Sites differ: in their homes, their locks, their certificates and their settings for git and pip."""

import errno
import fcntl
import os
import pwd
import stat
import threading

import pytest

from ebmend import fs, vcs
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.history.database import transaction
from ebmend.sources.pypi import pip_settings
from support.recipes import write


def test_user_without_a_home_is_told_what_to_set(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "EBMEND_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    with pytest.raises(EbmendError, match="no home folder"):
        Settings.load()


def test_file_system_without_locks_keeps_nobody_waiting(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    entered = []
    with fs.file_lock(write(tmp_path / "lock", "left by a process that was killed")), fs.file_lock(tmp_path / "lock"):
        entered.append(True)
    assert entered


def test_long_wait_for_a_lock_is_announced(tmp_path, monkeypatch):
    announced = threading.Event()
    monkeypatch.setattr(fs, "_QUIET_TRIES", 1)
    monkeypatch.setattr("logging.Logger.warning", lambda *_: announced.set())

    def wait():
        with fs.file_lock(tmp_path / "lock"):
            pass

    with fs.file_lock(tmp_path / "lock"):
        (waiter := threading.Thread(target=wait)).start()
        assert announced.wait(300)
    waiter.join()


def test_history_is_as_open_as_the_umask_allows(tmp_path):
    before = os.umask(0o002)
    try:
        with transaction(tmp_path / "history.sqlite", write=True):
            pass
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "history.sqlite").stat().st_mode) == 0o664


def test_git_trusts_the_same_authorities_as_the_api(tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "/site/ca.pem")
    assert vcs.git(tmp_path, "-c", "alias.ca=!echo $GIT_SSL_CAINFO", "ca").strip() == "/site/ca.pem"


def test_pips_named_file_stands_in_for_the_users_only_if_it_exists(tmp_path, monkeypatch):
    write(tmp_path / "pip/pip.conf", "[global]\nown-setting = yes\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "named.conf"))
    assert "own-setting" in pip_settings()
    write(tmp_path / "named.conf", "[global]\n")
    assert "own-setting" not in pip_settings()
