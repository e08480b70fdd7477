"""Downloads from a server on loopback, and clones of local repositories."""

import os
import subprocess
from dataclasses import replace

import pytest

from ebmend import fs, vcs
from ebmend.sources import download
from ebmend.sources.pypi import pip_settings
from support.archives import tar_bytes
from support.checking import change, series_of, verdicts_of
from support.recipes import PATCH, sha256, write, write_recipe
from support.server import Reply, serving
from support.trees import read_folder, write_folder

NAME = "demo-1.0.tar.gz"
ARCHIVE = tar_bytes({"demo-1.0/f.txt": "one\n"}, compression="gz")


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def check(tmp_path, eb_info, settings, server):
    write(tmp_path / "a.patch", PATCH)

    def run(*urls, sources=(NAME,), patches=("a.patch",), checksums=(sha256(ARCHIVE),), offline=False, **options):  # noqa: B008
        lists = {"source_urls": urls, "sources": sources, "patches": patches, "checksums": checksums}
        path = write_recipe(tmp_path, "".join(f"{name} = {list(items)!r}\n" for name, items in lists.items()))
        return series_of(path, eb_info, replace(settings, offline=offline), **options)

    return run


@pytest.mark.slow
def test_source_is_downloaded_once_to_where_eb_looks(check, server, tmp_path):
    server.answer(f"/good/{NAME}", ARCHIVE)
    for _ in range(2):
        series = check(f"{server.url}/gone", f"{server.url}/good")
        assert (verdicts_of(series), series.sources[0].verified) == (["clean"], True)
    assert list(read_folder(tmp_path / "sources")) == [f"d/demo/{NAME}"]
    assert server.paths == [f"/gone/{NAME}", f"/good/{NAME}"]


@pytest.mark.slow
@pytest.mark.parametrize("first", [ARCHIVE, ARCHIVE[::-1]], ids=["same", "other"])
def test_next_run_goes_on_with_a_download_that_broke_off(first, check, server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "WORTH_KEEPING", 10)
    server.answer(f"/{NAME}", Reply(first, cut=True), Reply(status=404), Reply(ARCHIVE, ranges=True))
    assert "run the command again" in check(server.url).patches[0].problems[0].hint
    assert not (tmp_path / f"sources/d/demo/{NAME}").exists()
    assert verdicts_of(check(server.url)) == ["clean"]
    assert server.requests[2][1]["Range"] == f"bytes={len(ARCHIVE) // 2}-"
    assert (list(read_folder(tmp_path / "sources")), len(server.paths)) == ([f"d/demo/{NAME}"], 3 + (first != ARCHIVE))


@pytest.mark.slow
def test_part_that_no_checksum_vouches_for_is_not_kept(check, server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "WORTH_KEEPING", 10)
    server.answer(f"/{NAME}", Reply(ARCHIVE, cut=True), Reply(status=404))
    assert (verdicts_of(check(server.url, checksums=[])), read_folder(tmp_path / "sources")) == (["unchecked"], {})


def test_download_that_a_kill_left_long_ago_is_deleted(check, server, tmp_path):
    old, running = (write(fs.partial_name(tmp_path / "sources/d/demo" / NAME), "half") for _ in range(2))
    os.utime(old, (0, 0))
    server.answer(f"/{NAME}", ARCHIVE)
    assert (verdicts_of(check(server.url)), old.exists(), running.exists()) == (["clean"], False, True)


def test_offline_asks_no_server(check, server):
    (patch,) = check(server.url, offline=True).patches
    assert (patch.verdict, server.paths) == ("unchecked", [])
    assert "--offline" in patch.problems[0].message


def test_download_with_the_wrong_checksum_is_not_kept(check, server, tmp_path):
    server.answer(f"/{NAME}", b"something else")
    series = check(server.url)
    assert (verdicts_of(series), series.sources[0].mismatch) == (["unchecked"], True)
    assert sha256("something else") in series.patches[0].problems[0].message
    assert not read_folder(tmp_path / "sources")


def test_mirror_makes_up_for_a_wrong_download(check, server):
    server.answer(f"/{NAME}", b"something else")
    server.answer(f"/mirror/d/demo/{NAME}", ARCHIVE)
    series = check(server.url, mirrors=[f"{server.url}/mirror"])
    assert (verdicts_of(series), series.sources[0].mismatch) == (["clean"], False)


def test_failure_lists_every_url_without_its_password(check, server):
    message = check(server.url.replace("//", "//ann:secret@") + "/a", f"{server.url}/b").patches[0].problems[0].message
    assert all(f"{server.url}/{folder}/{NAME}: HTTP 404" in message for folder in "ab")
    assert "secret" not in message


def test_source_that_no_patch_needs_is_downloaded_only_on_request(check, server):
    server.answer(f"/{NAME}", ARCHIVE)
    assert check(server.url, patches=[]).sources[0].path is None
    assert check(server.url, patches=[], all_sources=True).sources[0].verified


def test_patch_at_a_url_is_downloaded(check, server):
    server.answer(f"/{NAME}", ARCHIVE)
    series = check(server.url, patches=[server.answer("/b.patch", PATCH.encode()), f"{server.url}/gone.patch"])
    assert verdicts_of(series) == ["clean", "unchecked"]


def test_name_that_leaves_the_source_path_is_not_downloaded(check, server):
    assert verdicts_of(check(server.url, sources=[f"../../../{NAME}"])) == ["unchecked"]
    assert not server.paths


def test_local_file_is_copied_only_with_its_checksum(check, tmp_path):
    folder = write(tmp_path / "elsewhere" / NAME, ARCHIVE).parent
    assert verdicts_of(check(folder.as_uri(), checksums=[])) == ["unchecked"]
    assert verdicts_of(check(folder.as_uri())) == ["clean"]


def test_source_path_that_cannot_be_written_is_named(check, server, tmp_path):
    server.answer(f"/{NAME}", ARCHIVE)
    write(tmp_path / "sources", "a file")
    assert "--sourcepath" in check(server.url).patches[0].problems[0].hint


def test_failed_download_does_not_stop_another_part_with_the_same_file_name(server, tmp_path, eb_info, settings):
    server.answer("/y/v1.tar.gz", ARCHIVE)
    write(tmp_path / "a.patch", PATCH)
    common = {"source_tmpl": "v1.tar.gz", "patches": ["a.patch"]}
    extensions = [(name, "1", common | {"source_urls": [f"{server.url}/{name}"]}) for name in "xy"]
    series = series_of(write_recipe(tmp_path, f"exts_list = {extensions}"), eb_info, replace(settings, offline=False))
    assert verdicts_of(series) == ["unchecked", "clean"]


class TestPackageIndex:
    @pytest.fixture
    def upstream(self, server):
        return f"{server.url}/packages/source/d/Demo"

    def test_index_that_pip_is_set_to_goes_first(self, check, server, upstream):
        page = f'<a href="../../files/demo-0.9.tar.gz">old</a><a class="x" href="../../files/{NAME}#sha256=0">new</a>'
        server.answer("/simple/demo/", page.encode())
        server.answer(f"/files/{NAME}", ARCHIVE)
        assert verdicts_of(check(upstream)) == ["clean"]
        assert server.paths == ["/simple/demo/", f"/files/{NAME}"]

    @pytest.mark.parametrize("page", ["<html></html>", f'<a href="http://[/{NAME}">', f'<a href="file:///{NAME}">'])
    def test_recipe_url_is_used_when_the_index_is_of_no_help(self, check, server, upstream, page):
        server.answer("/simple/demo/", page.encode())
        server.answer(f"/packages/source/d/Demo/{NAME}", ARCHIVE)
        assert verdicts_of(check(upstream)) == ["clean"]

    def test_extra_index_gets_its_password_and_may_spell_the_name_otherwise(self, check, server, upstream, monkeypatch):
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", server.url.replace("//", "//ann:secret@") + "/extra/")
        server.answer("/simple/demo/", Reply(status=403))
        server.answer("/extra/demo/", b"<a href='Demo-1.0.tar.gz'>")
        server.answer("/extra/demo/Demo-1.0.tar.gz", ARCHIVE)
        assert verdicts_of(check(upstream)) == ["clean"]
        assert [bool(headers["Authorization"]) for _, headers in server.requests] == [False, True, True]

    def test_environment_overrides_the_configuration_file(self, server, tmp_path, monkeypatch):
        file = write(tmp_path / "pip.conf", "[global]\nindex_url = /from-file\ncert = /site.pem\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(file))
        assert (pip_settings()["index-url"], pip_settings()["cert"]) == (f"{server.url}/simple", "/site.pem")


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, files):
    write_folder(folder, files)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


class TestGit:
    @pytest.fixture
    def first(self, tmp_path):
        first = commit(tmp_path / "demo.git", {"f.txt": "one\n"})
        git(tmp_path / "demo.git", "tag", "-a", "v1", "-m", "First")
        commit(tmp_path / "demo.git", {"f.txt": "two\n"})
        return first

    @pytest.fixture
    def cloned(self, check, tmp_path, first):
        def run(offline=False, patch="a.patch", **config):
            source = {"filename": NAME, "git_config": {"url": tmp_path.as_uri(), "repo_name": "demo"} | config}
            return check(sources=[source], patches=[patch], checksums=[], offline=offline).patches[0]

        return run

    def test_tag_or_commit_is_checked_out(self, cloned, first):
        for config in ({"tag": "v1"}, {"commit": first}, {"commit": first[:8]}):
            assert cloned(**config).verdict == "clean"

    def test_checkout_is_kept_for_offline_runs(self, cloned):
        assert [cloned(offline, tag="v1").verdict for offline in (True, False, True)] == ["unchecked", "clean", "clean"]

    @pytest.mark.parametrize(
        "config",
        [
            {"tag": "v9"},
            {},
            {"tag": "v1", "commit": "abc"},
            {"commit": "--help"},
            {"tag": "v1", "repo_name": "absent"},
            {"tag": "v1", "recurse_submodules": True},
        ],
        ids=str,
    )
    def test_checkout_that_fails_leaves_nothing_behind(self, cloned, settings, config):
        assert cloned(**config).verdict == "unchecked"
        assert not list(settings.cache_dir.glob("checkouts/*"))

    def test_submodules_come_only_when_the_recipe_asks(self, cloned, tmp_path, monkeypatch):
        monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
        commit(tmp_path / "lib.git", {"g.txt": "one\n"})
        git(tmp_path / "demo.git", "submodule", "add", "../lib.git", "third_party/lib")
        head = commit(tmp_path / "demo.git", {})
        write(tmp_path / "b.patch", change("third_party/lib/g.txt"))
        assert "submodules" in cloned(patch="b.patch", commit=head).problems[0].hint
        assert cloned(patch="b.patch", commit=head, recursive=True).verdict == "clean"
        assert cloned(patch="b.patch", commit=head, recurse_submodules=["third_party/lib"]).verdict == "clean"

    @pytest.mark.usefixtures("first")
    def test_recipe_cannot_make_git_run_a_hook(self, tmp_path):
        write(tmp_path / "hooks/post-checkout", f"#!/bin/sh\ntouch {tmp_path}/ran\n").chmod(0o755)
        config = {"url": str(tmp_path), "repo_name": "demo", "tag": "v1"}
        vcs.check_out(config | {"extra_config_params": [f"core.hooksPath={tmp_path}/hooks"]}, tmp_path / "out")
        assert list(read_folder(tmp_path / "out")) == ["f.txt"]
        assert not (tmp_path / "ran").exists()
