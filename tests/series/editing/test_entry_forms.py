"""Entries with a level, a folder, options, compression or a copy, through a checkout and a refresh."""

import bz2
import gzip
import lzma

import pytest

from support.recipes import write, write_recipe
from support.series import FILES, ONE, TEXT, shout
from support.trees import read_folder

SHIFTED = "more\n" * 3 + TEXT
PLAIN = shout("sub/h.txt", 10, "Shout.\n", text=SHIFTED)
INNER = shout("h.txt", 10, "Shout.\n", text=SHIFTED)
BACKWARDS = PLAIN.replace("-line 10\n+LINE 10", "-LINE 10\n+line 10")
CONTEXT = "Shout.\n*** a/sub/h.txt\n--- b/sub/h.txt\n***************\n*** 12,14 ****\n  line 9\n! line 10\n  line 11\n"
CONTEXT += "--- 12,14 ----\n  line 9\n! LINE 10\n  line 11\n"
FORMS = {
    "level 0": ((ONE, 0), shout("sub/h.txt", 10, "Shout.\n", text=SHIFTED, prefixes=("", ""))),
    "level 3": ((ONE, 3), shout("sub/h.txt", 10, "Shout.\n", text=SHIFTED, prefixes=("/x/y/", "/x/z/"))),
    "sourcepath": ((ONE, "sub"), INNER),
    "dict": ({"name": ONE, "level": 1, "sourcepath": "sub"}, INNER),
    "above": ({"name": ONE, "level": 1, "sourcepath": ".."}, PLAIN.replace("/sub/", "/demo-1.0/sub/")),
    "reverse": ({"name": ONE, "opts": "-R"}, BACKWARDS),
    "whitespace": ({"name": ONE, "opts": "-l"}, PLAIN.replace(" line 9", " line   9")),
    "alt_location": ({"name": ONE, "alt_location": "other"}, PLAIN),
    "context diff": ((ONE, 1), CONTEXT),
    "DOS": (ONE, PLAIN.replace("\n", "\r\n")),
    "gzip": (ONE + ".gz", gzip.compress(PLAIN.encode())),
    "bzip2": (ONE + ".bz2", bz2.compress(PLAIN.encode())),
    "xz": (ONE + ".xz", lzma.compress(PLAIN.encode())),
}


def make(project, form, *, shared):
    entry, data = FORMS[form]
    name = entry if isinstance(entry, str) else ONE
    project.make({name: data}, entries=[entry])
    if shared:
        write_recipe(project.repo, project.body, version="2.0")
    new = name.replace("_one", "_one-2") if shared else name
    return new, repr(entry).replace(name, new)


def files_of_second_checkout(project):
    project.work = project.root / "again"
    assert {patch["verdict"] for patch in project.checkout()["patches"]} <= {"clean", "copied"}
    return project.work_files()


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_an_entry_keeps_its_form_when_its_patch_is_changed(project, form, shared):
    name, written = make(project, form, shared=shared)
    project.checkout()
    project.assert_settled()
    top = "demo-1.0/" * (form == "above")
    project.edit(top + "sub/h.txt", "LINE 10", "LINE TEN")
    write(project.work / top / "sub/new.txt", "new\n")
    project.commit("--amend", "--no-edit")
    assert project.export() == {name: "changed"}
    assert written in project.recipe.read_text()
    project.assert_settled()
    project.checked()
    assert project.work_files() == files_of_second_checkout(project)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_an_entry_keeps_its_form_when_it_is_refreshed(project, form):
    _, written = make(project, form, shared=False)
    project.checkout()
    project.run("patch", "refresh", project.recipe)
    assert written in project.recipe.read_text()
    project.checked()
    assert project.work_files() == files_of_second_checkout(project)


def test_a_change_outside_the_folder_of_a_patch_is_refused(project):
    make(project, "sourcepath", shared=False)
    project.checkout()
    project.edit("f.txt", "line 1\n", "")
    project.commit("--amend", "--no-edit")
    assert "changes f.txt, but its patch is applied in sub" in project.refused()


@pytest.mark.slow
def test_a_new_patch_above_the_usual_folder_gets_a_sourcepath(project):
    make(project, "above", shared=False)
    project.checkout()
    for path in ("demo-1.0/inside.txt", ".beside"):
        write(project.work / path, "new\n")
        project.commit("-m", f"Add {path[-6:]}")
    project.export()
    assert "{'name': 'demo-1.0_add-beside.patch', 'sourcepath': '..', 'level': 1}" in project.recipe.read_text()
    project.run("patch", "refresh", project.recipe)
    assert project.work_files() == files_of_second_checkout(project)


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("target", ["sub", "sub/logo.bin"])
def test_a_copied_file_can_be_edited_and_still_lands_under_its_name(project, target, shared):
    project.make({"logo.bin": b"\0old"}, entries=[("logo.bin", target)])
    (project.repo / "logo.bin").chmod(0o755)
    if shared:
        write_recipe(project.repo, project.body, version="2.0")
    project.checkout()
    project.assert_settled()
    project.edit("sub/logo.bin", "old", "new")
    project.commit("--amend", "--no-edit")
    assert project.export() == {"demo-1.0_logo.bin" if shared else "logo.bin": "changed"}
    project.assert_settled()
    project.checked()
    project.edit("f.txt", "line 1\n", "")
    expected = project.git("rev-parse", "HEAD^{tree}")
    project.commit("--amend", "--no-edit")
    assert "can only change that file" in project.refused()
    files_of_second_checkout(project)
    assert project.git("rev-parse", "HEAD^{tree}") == expected


def test_copies_to_elsewhere_and_patches_for_after_the_installation_stay_in_the_recipe(project):
    project.make({"notes": "x", ONE: PLAIN}, FILES, [("notes", "/opt/elsewhere"), ONE])
    write_recipe(project.repo, project.body + "postinstallpatches = ['late.patch']\n")
    before = read_folder(project.repo)
    assert "late.patch" in project.checkout()["notes"][0]
    project.rebase("2s/^pick/reword/")
    assert project.export() == {"notes": "kept", ONE: "kept"}
    assert read_folder(project.repo) == before


def test_a_patch_that_would_not_give_the_files_of_its_commit_is_not_written(project):
    project.make({ONE: CONTEXT}, entries=[{"name": ONE, "level": 1, "opts": "--context"}]).checkout()
    project.edit("sub/h.txt", "LINE 10", "LINE TEN")
    project.commit("--amend", "--no-edit")
    assert "the entry's options, --context, may be in the way" in project.refused()
