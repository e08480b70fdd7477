"""`series export`, after the things that people do with git."""

import json
import os
import shutil

import pytest

from ebmend.patch.tree import TreeEntry
from support.recipes import sha256, write, write_recipe
from support.series import FILES, ONE, PATCHES, TEXT, THREE, TWO, shout
from support.trees import read_folder, write_folder

pytestmark = pytest.mark.slow

KEPT = dict.fromkeys(PATCHES, "kept")


@pytest.fixture
def out(project):
    project.make().checkout()
    return project


def amend(project, *args):
    project.edit("f.txt", "LINE 30", "LINE THIRTY")
    project.commit("--amend", *(args or ["--no-edit"]))


def order(project):
    return [patch["name"] for patch in project.checked()]


def test_a_fixup_changes_its_patch_and_the_others_keep_their_bytes_despite_offset_and_fuzz(out):
    out.edit("f.txt", "LINE 10", "LINE TEN")
    out.commit("--fixup", "HEAD~2")
    assert "--autosquash" in out.refused()
    out.rebase("")
    before = read_folder(out.repo)
    assert "++LINE TEN" in out.run("series", "export", "work", "--dry-run").out
    assert read_folder(out.repo) == before
    assert out.export() == KEPT | {ONE: "changed"}
    assert (out.repo / ONE).read_text().replace("@@ line 6", "@@") == PATCHES[ONE].replace("LINE 10", "LINE TEN")
    assert [(out.repo / name).read_text() for name in (TWO, THREE)] == [PATCHES[TWO], PATCHES[THREE]]
    out.assert_exported()


@pytest.mark.parametrize("args", [("--no-edit", "--reset-author"), ("-m", "Spell it out")])
def test_an_amended_commit_is_still_known_without_its_trailer_or_its_date(out, args):
    amend(out, *args)
    assert out.export() == KEPT | {THREE: "changed"}
    assert (out.repo / THREE).read_text().startswith("Spell it out\n" if "-m" in args else "Shout thirty.\n")
    out.assert_exported()


def test_a_commit_that_is_made_again_is_known_by_its_change(out):
    out.git("reset", "HEAD~")
    out.commit("-m", "Say it again")
    assert out.export() == KEPT | {THREE: "reworded"}


def test_a_reword_changes_only_the_description(out):
    out.rebase("s/^pick/reword/", "s/Shout twenty/Say twenty/; /^Author: Test Author$/d")
    assert out.export() == KEPT | {TWO: "reworded"}
    expected = PATCHES[TWO].replace("# Shout twenty.\n", "# Say twenty.\n#\n")
    assert (out.repo / TWO).read_text() == expected
    out.assert_exported()


def test_reordered_commits_reorder_entries_checksums_and_their_comments(project):
    project.make()
    sums = [sha256(project.repo / name) for name in ("demo.tar.gz", *PATCHES)]
    entries = [
        f"    # why one\n    '{ONE}',\n",
        f"    ('{TWO}', 1),  # why two\n",
        "    'demo-%(version)s_three.patch',\n",
    ]
    checksums = [f"    '{sums[1]}',  # {ONE}\n", f"    # {TWO}\n    '{sums[2]}',\n", f"    '{sums[3]}',\n"]

    def body(*numbers):
        listed, summed = ("".join(lines[number] for number in numbers) for lines in (entries, checksums))
        return f"sources = ['demo.tar.gz']\npatches = [\n{listed}]\nchecksums = [\n    '{sums[0]}',\n{summed}]\n"

    write_recipe(project.repo, body(0, 1, 2))
    project.checkout()
    project.rebase("1{h;d};3G")
    assert f"moved     {ONE}" in project.run("series", "export", "work").out
    assert project.recipe.read_text().endswith(body(1, 2, 0))
    project.assert_exported()


def test_changing_adding_moving_and_dropping_at_once(out):
    amend(out)
    out.edit("sub/h.txt", "line 2\n", "")
    out.commit("-m", "Drop line 2, it's naïve!\n\nBecause:\n--- a/f.txt\n+++ b/f.txt\n@@ -1 +1 @@\n-line 1\n+x")
    out.rebase("1{h;d};2d;4G")
    new = "demo-1.0_drop-line-2-its-naive.patch"
    assert out.export("--delete") == {THREE: "changed", new: "added", ONE: "kept", TWO: "dropped"}
    assert order(out) == [THREE, new, ONE]
    assert "\n\nAuthor: Test Maintainer <maintainer@example.org>\n\ndiff --git" in (out.repo / new).read_text()
    assert not (out.repo / TWO).exists()
    out.assert_exported()


def test_a_squash_keeps_the_first_patch_and_leaves_the_file_of_the_other(out):
    out.rebase("2s/^pick/squash/")
    assert out.export() == {ONE: "changed", THREE: "kept", TWO: "dropped"}
    assert "Shout twenty" in (out.repo / ONE).read_text()
    assert "Ebmend-Patch" not in (out.repo / ONE).read_text()
    assert (out.repo / TWO).exists()
    out.assert_exported()


def test_all_patches_can_be_dropped_and_others_added(out):
    out.git("reset", "--hard", "unpatched")
    out.git("commit", "--allow-empty", "-m", "Nothing")
    for number in (1, 2):
        out.edit("g.txt", f"line {number}\n", "")
        out.commit("-m", "Trim")
    out.export()
    assert order(out) == ["demo-1.0_trim.patch", "demo-1.0_trim-2.patch"]
    out.edit("g.txt", "line 3\n", "")
    out.commit("--amend", "--no-edit")
    assert out.export() == {"demo-1.0_trim.patch": "kept", "demo-1.0_trim-2.patch": "changed"}
    out.assert_exported()


def test_the_trailer_names_a_new_patch_and_renames_an_old_one(out):
    out.git("commit", "--amend", "-m", "Shout thirty.\n\nEbmend-Patch: loud.patch")
    out.edit("g.txt", "line 1\n", "")
    out.commit("-m", "Trim\n\nEbmend-Patch: ../trim.patch")
    assert "cannot use a patch named" in out.refused()
    out.git("commit", "--amend", "-m", "Trim\n\nEbmend-Patch: trim.patch")
    assert out.export() == {ONE: "kept", TWO: "kept", "loud.patch": "renamed", "trim.patch": "added"}
    assert (out.repo / "loud.patch").read_text() == PATCHES[THREE]
    out.assert_exported()


def test_a_patch_that_only_creates_files_gets_a_level(out):
    write(out.work / "new/file.txt", "new\n")
    out.commit("-m", "Add a file")
    out.export()
    assert "('demo-1.0_add-a-file.patch', 1)" in out.recipe.read_text()
    out.assert_exported()


def test_an_old_patch_gets_a_level_once_it_only_creates_files(out):
    out.edit("f.txt", "LINE 30", "line 30")
    write(out.work / "new.txt", "new\n")
    out.commit("--amend", "--no-edit")
    out.export()
    assert f"('{THREE}', 1)" in out.recipe.read_text()
    out.assert_exported()


@pytest.mark.parametrize("how", [("-m", "Do much"), ("--amend", "--no-edit")])
def test_modes_links_empty_files_and_odd_names_are_exported(project, how):
    files = {**FILES, "empty": "", "a b.txt": TEXT, "old": TEXT, "dos": "a\r\nb\r\n", "full": "x\n", "open": "x"}
    project.make(files=files).checkout()
    (project.work / "f.txt").chmod(0o755)
    for name in ("empty", "old"):
        (project.work / name).unlink()
    new = {
        "a b.txt": "short",
        "new empty": "",
        'q"\té': "x\n",
        "dos": "a\r\nc\r\n",
        "full": "",
        "open": "y",
        "new": TEXT,
    }
    write_folder(
        project.work, {**new, "run": TreeEntry("file", 0o755, b"true\n"), "alias": TreeEntry("link", None, b"f.txt")}
    )
    project.commit(*how)
    project.export()
    project.assert_exported()


def test_text_between_sections_and_hunks_that_are_still_right_are_kept(project):
    far = shout("f.txt", 30).split("\n", 2)[2].replace(" @@\n", " @@ my own words\n")
    patch = (
        shout("g.txt", 1, "First.\n", prefixes=("x.orig/", "x/"))
        + shout("f.txt", 10, "\nSecond.\n")
        + far
        + "-- \n2.0\n"
    )
    project.make({ONE: patch}).checkout()
    project.edit("f.txt", "LINE 10", "LINE TEN")
    project.commit("--amend", "--no-edit")
    project.export()
    assert (project.repo / ONE).read_text().replace("@@ line 6", "@@") == patch.replace("LINE 10", "LINE TEN")


def test_a_shared_patch_gets_a_new_name_and_the_other_recipe_is_left_alone(out):
    other = write_recipe(out.repo, out.body, version="2.0")
    before = other.read_bytes()
    amend(out)
    new = "demo-1.0_three-2.patch"
    assert out.export() == {ONE: "kept", TWO: "kept", new: "changed"}
    assert (other.read_bytes(), (out.repo / THREE).read_text()) == (before, PATCHES[THREE])
    out.assert_exported()
    out.edit("f.txt", "THIRTY", "XXX")
    out.commit("--amend", "--no-edit")
    assert out.export() == {ONE: "kept", TWO: "kept", new: "changed"}


def test_a_patch_from_another_version_is_named_for_this_one(project):
    project.make({"demo-0.9_fix_it.patch": PATCHES[THREE]}).checkout()
    write_recipe(project.repo, project.body, version="0.9")
    amend(project)
    assert project.export() == {"demo-1.0_fix_it.patch": "changed"}


def test_an_export_can_be_undone_and_made_in_place_for_all_users(out):
    other = write_recipe(out.repo, out.body, version="2.0")
    shutil.copytree(out.repo, out.root / "copy")
    amend(out)
    out.export()
    shutil.rmtree(out.repo)
    (out.root / "copy").rename(out.repo)
    assert out.export("--in-place") == KEPT | {THREE: "changed"}
    assert sha256(out.repo / THREE) in other.read_text()
    assert out.checked(other)[-1]["verdict"] == "clean"
    out.assert_exported()


def test_if_one_user_cannot_be_edited_nothing_is_written(out):
    computed = f"checksums = [None, ''.join({list(sha256(PATCHES[THREE]))})] * 1"
    write_recipe(
        out.repo, f"sources = ['demo.tar.gz']\npatches = ['{THREE}']\n{computed.replace('* 1', '[:2]')}", version="2"
    )
    amend(out)
    assert "demo-2.eb" in out.refused("--in-place")


def test_a_patch_from_another_repository_is_never_changed(project, tmp_path):
    project.make()
    (tmp_path / "theirs").mkdir()
    (project.repo / THREE).rename(tmp_path / "theirs" / THREE)
    project.checkout("--robot-paths", "theirs")
    amend(project)
    os.chdir(project.work / "sub")
    project.run("series", "export", "--in-place")
    assert (tmp_path / "theirs" / THREE).read_text() == PATCHES[THREE]
    project.assert_exported()


def test_checksums_json_follows(project):
    project.make()
    write_recipe(project.repo, f"sources = ['demo.tar.gz']\npatches = {list(PATCHES)}")
    sums = write(project.repo / "checksums.json", json.dumps({name: sha256(data) for name, data in PATCHES.items()}))
    project.checkout()
    amend(project)
    project.rebase("2d")
    project.export()
    assert json.loads(sums.read_text()) == {name: sha256(project.repo / name) for name in (ONE, THREE)}


def merge(project):
    project.git("switch", "-c", "side", "HEAD~")
    project.edit("sub/h.txt", "line 1\n", "")
    project.commit("-m", "Side")
    project.git("merge", "series", "--no-edit")


def commit_file(name, data):
    return lambda project: (write(project.work / name, data), project.commit("-m", "Add"))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda project: project.edit("g.txt", "line 1\n", ""), "not committed: g.txt"),
        (lambda project: write(project.work / "new", "x"), "not committed: new"),
        (merge, "is a merge"),
        (commit_file("logo.png", b"\x89PNG\0"), "binary file logo.png"),
        (commit_file("g.txt", "<<<<<<< HEAD\n"), "conflict markers in g.txt"),
        (lambda project: project.rebase("1s/^pick/edit/"), "git rebase --continue"),
        (lambda project: project.git("switch", "--detach", "HEAD~"), "on no branch"),
        (
            lambda project: project.git("reset", "--hard", "unpatched") + project.git("commit", "--amend", "-m", "x"),
            "no longer starts",
        ),
        (lambda project: write(project.repo / TWO, PATCHES[ONE]), f"was checked out: {TWO}"),
        (lambda project: project.recipe.unlink(), "is gone"),
    ],
)
def test_what_cannot_become_patches_is_refused(out, spoil, said):
    spoil(out)
    assert said in out.refused()


def test_a_new_file_that_the_sources_ignore_is_pointed_out(project):
    project.make(files={**FILES, ".gitignore": "*.in\n"}).checkout()
    write(project.work / "config.in", TEXT)
    assert "as git ignores them (`git add -f` takes them): config.in" in project.run("series", "export", "work").out


def test_a_link_can_become_a_file(project):
    project.make(files={**FILES, "alias": TreeEntry("link", None, b"f.txt")}).checkout()
    (project.work / "alias").unlink()
    write(project.work / "alias", "own\n")
    project.commit("-m", "Give it content")
    project.export()
    project.assert_exported()


def test_a_file_becomes_a_folder_in_two_commits_and_not_in_one(out):
    (out.work / "g.txt").unlink()
    write(out.work / "g.txt/inner", "x\n")
    out.commit("-m", "Make a folder")
    assert "takes two commits" in out.refused()
    out.git("reset", "HEAD~")
    out.git("rm", "--cached", "g.txt")
    out.git("commit", "-m", "Remove the file")
    out.commit("-m", "Make a folder")
    out.export()
    out.assert_exported()


def test_a_file_in_the_place_of_a_folder_is_refused(out):
    shutil.rmtree(out.work / "sub")
    out.commit("-m", "Remove the folder")
    write(out.work / "sub", "x\n")
    out.commit("-m", "Make a file")
    assert "in the place of the folder sub" in out.refused()


def test_a_patch_that_is_listed_twice_changes_in_one_place_only(project):
    patch = shout("f.txt", 30, "Shout.\n")
    project.make({ONE: patch, "twice.patch": patch}, {"f.txt": TEXT, "sub/f.txt": TEXT}, [(ONE, "sub"), ONE])
    write_recipe(project.repo, project.body.replace("twice.patch", ONE))
    project.checkout()
    amend(project)
    assert project.export("--in-place") == {ONE: "kept", "demo-1.0_one-2.patch": "changed"}
    project.assert_settled()
    project.checked()
