"""Running git."""

import hashlib
import os

import pytest

from ebmend import vcs
from support.git import commit_all, git
from support.recipes import write


@pytest.fixture
def repo(tmp_path):
    commit_all(write(tmp_path / "repo/a.txt", b"caf\xe9\r\n").parent)
    return tmp_path / "repo"


def test_folder_that_is_gone_does_not_stand_for_the_current_one(repo, monkeypatch):
    monkeypatch.chdir(repo)
    with pytest.raises(vcs.GitError, match="cannot run git in"):
        vcs.git(repo / "gone", "rm", "a.txt")
    assert (repo / "a.txt").exists()


@pytest.mark.slow
def test_much_can_go_in_and_come_out_at_once(repo):
    name = git(repo, "rev-parse", "HEAD:a.txt").encode()
    output = vcs.pipe(repo, "cat-file", "--batch", feed=[b"", *[name * 1000] * 5])
    assert output.count(b"caf\xe9\r\n") == 5000
    data = b"x" * 1_000_000
    expected = hashlib.sha1(b"blob 1000000\0" + data).hexdigest()
    assert vcs.pipe(repo, "hash-object", "--stdin", feed=[data]).decode().strip() == expected


def test_git_that_stops_reading_is_quoted(repo):
    with pytest.raises(vcs.GitFailedError, match="Unsupported command"):
        vcs.pipe(repo, "fast-import", feed=iter(lambda: b"nonsense\n" * 10_000, None))


def test_endless_output_is_stopped(repo):
    with pytest.raises(vcs.GitOutputLimitError):
        vcs.pipe(repo, "cat-file", "--batch", feed=iter(lambda: b"HEAD\n" * 1000, None), most=100_000)


def test_variables_of_a_hook_do_not_lead_to_another_repository(repo, tmp_path, monkeypatch):
    for name in ("GIT_DIR", "GIT_CONFIG", "GIT_INDEX_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "other"))
    vcs.git(repo, "config", "a.b", "c")
    assert "b = c" in (repo / ".git/config").read_text() and not (tmp_path / "other").exists()


def test_committed_file_comes_back_byte_for_byte(repo):
    assert vcs.committed(repo / "a.txt") == b"caf\xe9\r\n"


def test_changes_are_counted_from_a_ref_that_is_no_option(repo):
    git(repo, "branch", "start")
    commit_all(write(repo / "b.txt", "b").parent)
    assert vcs.changed_files(repo, "start") == [repo / "b.txt"]
    with pytest.raises(vcs.GitError, match="cannot find where this branch left --octopus"):
        vcs.changed_files(repo, "--octopus")


def test_old_git_is_named_with_the_least_that_works(monkeypatch):
    vcs.check_version()
    monkeypatch.setattr(vcs, "version", lambda: (1, 8, 3))
    with pytest.raises(vcs.GitError, match=r"git 1\.8\.3 is too old") as raised:
        vcs.check_version()
    assert "2.20" in raised.value.hint


def test_changed_files_are_found_inside_a_hook_whatever_their_names(repo, tmp_path, monkeypatch):
    odd = write(repo / "sub" / os.fsdecode(b"caf\xe9 :x.eb"), "b")
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "other"))
    assert vcs.changed_files(odd.parent, "HEAD") == [odd]
    assert os.environ["GIT_DIR"] == str(tmp_path / "other")


def test_changes_outside_a_repository_are_refused(tmp_path):
    with pytest.raises(vcs.GitError, match="not in a git repository"):
        vcs.changed_files(tmp_path, "HEAD")
