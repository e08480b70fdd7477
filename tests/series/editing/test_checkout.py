"""`series checkout`: the repository that it makes, and sources that try to get out of it."""

import json
import random
import shutil
from pathlib import Path

import pytest

from ebmend.patch.tree import TreeEntry
from ebmend.series.editing.state import UNFINISHED, load_state
from support.archives import write_archive
from support.recipes import write, write_recipe
from support.series import FILES, ONE, PATCHES, TEXT, THREE, TWO, shout
from support.trees import as_entries, read_folder, write_folder


def link(target):
    return TreeEntry("link", None, str(target).encode())


@pytest.mark.slow
def test_each_patch_is_a_commit_with_its_description_and_author(project, ebmend):
    project.make()
    run = ebmend("series", "checkout", project.recipe, "work")
    assert (run.code, run.out.splitlines()[0]) == (0, "work: 3 of 3 patches committed")
    assert project.git("log", "--reverse", "--format=%an <%ae> %s", "unpatched..").splitlines() == [
        "Test Author <author@example.org> Shout ten.",
        "Test Author <> Shout twenty. Author: Test Author",
        "unknown <> Shout thirty.",
    ]
    assert project.git("status", "--porcelain") == ""
    project.assert_exported()


@pytest.mark.slow
def test_a_mail_header_gives_its_subject_and_body_and_keeps_its_fields_in_a_reword(project):
    header = (
        f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: =?UTF-8?q?Test=20Auth=C3=B6r?= <author@example.org>\n"
        "Subject: [PATCH 1/2] Shout\n at ten\n\n#1 reason.\n---\n f.txt | 2 +-\n\n"
    )
    project.make({ONE: shout("f.txt", 10, header)}).checkout()
    expected = f"Test Authör\nShout at ten\n\n #1 reason.\n\nEbmend-Patch: {ONE}\n\n"
    assert project.git("log", "-1", "--format=%an%n%B") == expected
    project.rebase("s/^pick/reword/", "s/at ten/once/")
    project.export()
    assert (project.repo / ONE).read_text() == shout("f.txt", 10, header.replace("\n at ten", " once"))


@pytest.mark.slow
def test_bytes_survive_the_attributes_ignores_and_hooks_of_sources_and_user(project, tmp_path, monkeypatch):
    hook = write(tmp_path / "hooks/pre-commit", "#!/bin/sh\necho mangled >> f.txt; git add f.txt\n")
    hook.chmod(0o755)
    shutil.copy(hook, hook.with_name("post-checkout"))
    config = (
        f"[core]\nautocrlf = true\neol = crlf\nhooksPath = {hook.parent}\n[init]\ntemplateDir = {tmp_path}\n"
        '[filter "loud"]\nclean = tr a-z A-Z\nsmudge = tr a-z A-Z\n[status]\nshowUntrackedFiles = no\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write(tmp_path / "gitconfig", config)))
    files = {
        **FILES,
        ".gitignore": "*.txt\nbuild/\n",
        ".gitattributes": "* text=auto eol=crlf ident filter=loud\n*.u working-tree-encoding=UTF-16\n",
        "dos.bat": "one\r\ntwo\r\n",
        "build/id.u": "$Id: old $\nmixed\r\n",
        'odd "name"\n\udcff': b"\0\1",
        "run.sh": TreeEntry("file", 0o755, b"true"),
        "alias": link("f.txt"),
    }
    project.make({}, files).checkout()
    assert project.work_files() == as_entries(files)
    project.edit("dos.bat", "two", "TWO")
    project.commit("-m", "Shout two")
    project.rebase("s/^pick/reword/")
    assert project.work_files() == as_entries({**files, "dos.bat": "one\r\nTWO\r\n"})
    project.export()
    project.assert_exported()


@pytest.mark.parametrize("kind", ["tar.gz", "zip"])
def test_nothing_from_an_archive_lands_outside_or_in_the_git_folder(project, tmp_path, kind):
    outside = tmp_path / "outside"
    outside.mkdir()
    members = {f"top/{name}": data for name, data in FILES.items()} | {
        "top/../../outside/a": "x",
        "top/out": link(outside),
        "top/out/b": "x",
        "top/in": link(".git"),
        "top/in/hooks/post-checkout": "x",
        "top/.git/config": "[core]\nfsmonitor = false\n#stranger",
        "top/.GIT/hooks/pre-commit": "x",
        "top/git~1/config": "x",
        "top/sub/.git": "gitdir: ../..",
        "top/.gitmodules": link("f.txt"),
    }
    archive = write_archive(tmp_path / f"other.{kind}", members)
    [note] = project.make().checkout("--source", archive)["notes"]
    assert ".GIT, .git, .gitmodules, git~1, sub/.git" in note
    assert not list(outside.iterdir())
    assert "stranger" not in (project.work / ".git/config").read_text()
    assert not (project.work / ".git/hooks").exists()
    assert set(project.work_files()) == {*FILES, "out/b", "in/hooks/post-checkout"}


def test_a_patch_that_writes_into_the_git_folder_is_refused_and_nothing_is_left(project):
    patch = "Hook.\n--- /dev/null\n+++ b/.git/hooks/post-checkout\n@@ -0,0 +1 @@\n+true\n"
    project.make({ONE: patch}, entries=[(ONE, 1)])
    assert "which git cannot hold" in project.run("series", "checkout", project.recipe, "deep/work", code=2).err
    assert not (project.root / "deep").exists()


def test_a_folder_can_stand_in_for_the_source_and_is_not_changed(project, tmp_path):
    source = write_folder(tmp_path / "clone", {**FILES, ".git/HEAD": "x", "extra": "x"})
    before = read_folder(source)
    project.make().checkout("--source", source)
    assert set(project.work_files()) == {*FILES, "extra"}
    assert read_folder(source) == before


def test_hard_links_and_later_sources_are_in_the_checkout(project):
    write_archive(project.repo / "a.tar", {"top/f.txt": TEXT, "top/g": "old"}, hard_links={"top/same": "top/f.txt"})
    write_archive(project.repo / "b.zip", {"top/g": "new"})
    write_recipe(project.repo, "sources = ['a.tar', 'b.zip']")
    project.checkout()
    assert project.work_files() == as_entries({"f.txt": TEXT, "same": TEXT, "g": "new"})


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda project: write(project.work / "mine", "x"), "not an empty folder"),
        (lambda project: (project.repo / TWO).unlink(), f"{TWO} is not in"),
        (lambda project: (project.repo / "demo.tar.gz").unlink(), "--offline forbids"),
        (lambda project: write_archive(project.repo / "demo.tar.gz", FILES), "does not have the checksum"),
        (lambda project: write_recipe(project.repo), "has no sources"),
    ],
)
def test_what_cannot_be_checked_out_leaves_nothing_behind(project, spoil, said):
    spoil(project.make())
    before = read_folder(project.root)
    assert said in project.run("series", "checkout", project.recipe, project.work, code=2).err
    assert read_folder(project.root) == before


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["exts_list", "components"])
def test_an_extension_or_component_is_checked_out_and_exported_on_its_own(project, kind):
    write_archive(project.repo / "inner-2.tar.gz", {f"inner-2/{name}": data for name, data in FILES.items()})
    write(project.repo / ONE, PATCHES[ONE])
    options = {"sources": ["inner-2.tar.gz"], "start_dir": "inner-2", "patches": [ONE]}
    write_recipe(project.repo, f"{kind} = [\n    ('inner', '2', {options}),\n]\n", easyblock="Bundle")
    assert "inner" in project.run("series", "checkout", project.recipe, "work", code=2).err
    project.checkout("--part", "inner")
    project.edit("g.txt", "line 1\n", "first\n")
    project.commit("-m", "Rename the first")
    assert project.export() == {ONE: "kept", "inner-2_rename-the-first.patch": "added"}
    project.files = FILES
    project.assert_exported()


def test_an_extension_without_a_source_starts_from_the_patched_main_sources(project):
    project.make({ONE: PATCHES[ONE]})
    write(project.repo / THREE, PATCHES[THREE])
    write_recipe(
        project.repo, project.body + f"exts_list = [('inner', '2', {{'nosource': True, 'patches': ['{THREE}']}})]"
    )
    project.checkout("--part", "inner")
    assert "LINE 10" in project.git("show", "unpatched:f.txt")
    assert project.export() == {THREE: "kept"}


SAMPLE = Path(__file__).with_name("state-format-1.json")


def test_the_first_format_of_the_state_is_still_read_and_written(project, tmp_path):
    write(tmp_path / "old/.git/ebmend-series.json", SAMPLE.read_bytes())
    state = load_state(tmp_path / "old")
    assert (state.stopped.name, state.conflicts, state.records[0].label) == (TWO, ["g.txt"], ONE)
    project.make().checkout()
    sample, written = (json.loads(path.read_text()) for path in (SAMPLE, project.work / ".git/ebmend-series.json"))
    assert (list(written), list(written["records"][0])) == (list(sample), list(sample["records"][0]))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"format_version": 1', '"format_version": 2', "has format 2"),
        ('"records": [', '"records": [1,', "is damaged"),
        ('"base": "', '"base": "--', "is damaged"),
        ("{", "", "is damaged"),
    ],
)
def test_a_state_that_cannot_be_read_is_refused(project, old, new, said):
    project.make()
    write(project.work / ".git/ebmend-series.json", SAMPLE.read_text().replace(old, new, 1))
    assert said in project.refused()


def test_folder_below_a_file_is_refused_with_that_cause(project):
    project.work = write(project.root / "file", "") / "deep/work"
    assert "file is not a folder" in project.make().run("series", "checkout", project.recipe, project.work, code=2).err


def test_checkout_that_a_kill_cut_short_is_named_and_left_alone(project):
    mark = write(project.work / ".git" / UNFINISHED, "")
    assert "not finished" in project.make().run("series", "checkout", project.recipe, project.work, code=2).err
    assert "not finished" in project.refused()
    assert mark.exists()


@pytest.mark.slow
def test_full_disk_leaves_no_checkout(project, ebmend):
    project.make(files={**FILES, "large": random.Random(1).randbytes(300_000)})
    run = ebmend("series", "checkout", project.recipe, project.work, largest_file=200_000)
    assert (run.code, project.work.exists(), "File too large" in run.err) == (2, False, True)


@pytest.mark.slow
def test_folder_with_a_file_too_large_to_patch_can_be_checked_out(project, tmp_path):
    project.make().checkout("--source", write_folder(tmp_path / "clone", {**FILES, "large": bytes(33 << 20)}))
    assert (project.work / "large").stat().st_size == 33 << 20


@pytest.mark.slow
def test_names_that_are_not_ascii_work_in_the_c_locale(project, ebmend):
    patch = "Shout.\n--- a/caf\u00e9\n+++ b/caf\u00e9\n@@ -1 +1 @@\n-one\n+ONE\n"
    project.make({"a.patch": patch}, {"th\u00e9/caf\u00e9": "one\n", "other": ""}, [("a.patch", "th\u00e9")])
    env = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    assert "1 of 1 patch applies" in ebmend("check", project.recipe, env=env).out
    run = ebmend("series", "checkout", project.recipe, "--", "-a b", env=env)
    assert (project.root / "-a b/th\u00e9/caf\u00e9").read_text() == "ONE\n"
    assert "export './-a b'" in run.out


def test_another_folder_is_no_checkout(project):
    assert "is not a checkout" in project.make().refused()
