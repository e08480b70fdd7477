"""A checkout that stops at a patch, and the ways to go on."""

import pytest

from support.series import ONE, PATCHES, TEXT, THREE, TWO, shout

HEADER = "Shout more.\nAuthor: Test Author\n\n"
DRIFTED = TEXT.replace("line 20\n", "line 20 (old)\n")
CLASH = shout("g.txt", 5, HEADER) + shout("g.txt", "20 (old)", text=DRIFTED).split("\n", 2)[2] + shout("sub/h.txt", 1)


@pytest.fixture
def stopped(project):
    project.report = project.make({**PATCHES, TWO: CLASH}).checkout(code=1)
    return project


def resolve(project):
    (project.work / "g.txt").write_text(TEXT.replace("line 5\n", "LINE 5\n").replace("line 20", "LINE 20"))


def test_a_conflict_leaves_markers_and_an_unmerged_file_as_git_does(stopped):
    assert stopped.report["conflict"] == {"name": TWO, "files": ["g.txt"], "rejects": None}
    assert [entry["status"] for entry in stopped.report["series"]] == ["applied", "conflict", "pending"]
    assert stopped.git("status", "--porcelain") == "UU g.txt\nM  sub/h.txt\n"
    text = (stopped.work / "g.txt").read_text()
    assert "LINE 5\n" in text
    assert (
        "line 19\n<<<<<<< the sources\nline 20\n||||||| what the patch expects\nline 20 (old)\n"
        "=======\nLINE 20 (old)\n>>>>>>> the patch\nline 21\n"
    ) in text
    assert "LINE 20 (old)" in stopped.git("show", ":3:g.txt")


def test_markers_keep_it_from_going_on_and_from_being_exported(stopped):
    stopped.git("add", "g.txt")
    assert stopped.run("series", "continue", "work", "--format=json", code=1).json["unresolved"] == ["g.txt"]
    assert "series continue" in stopped.refused()


@pytest.mark.slow
@pytest.mark.parametrize("commands", [[], [("add", "g.txt")], [("commit", "-am", "Resolve")]])
def test_continue_applies_the_rest_and_the_export_keeps_the_header(stopped, commands):
    resolve(stopped)
    for command in commands:
        stopped.git(*command)
    assert "3 of 3 patches committed" in stopped.run("series", "continue", "work").out
    assert stopped.export() == {ONE: "kept", TWO: "changed", THREE: "kept"}
    assert (stopped.repo / TWO).read_text().startswith(HEADER + "--- a/g.txt")
    stopped.assert_exported()


def test_skip_applies_the_rest_and_the_export_drops_the_patch(stopped):
    stopped.run("series", "skip", "work")
    assert stopped.export() == {ONE: "kept", THREE: "kept", TWO: "dropped"}
    stopped.assert_exported()
    assert "has not stopped" in stopped.run("series", "skip", "work", code=2).err


@pytest.mark.slow
def test_a_run_that_was_cut_off_before_it_saved_its_state_can_be_repeated(stopped):
    state = stopped.work / ".git/ebmend-series.json"
    before = state.read_bytes()
    resolve(stopped)
    stopped.run("series", "continue", "work")
    head = stopped.git("rev-parse", "HEAD")
    state.write_bytes(before)
    stopped.run("series", "continue", "work")
    assert stopped.git("rev-parse", "HEAD") == head
    assert stopped.export() == {ONE: "kept", TWO: "changed", THREE: "kept"}


@pytest.mark.slow
def test_changes_to_a_file_that_has_moved_are_left_as_rejects(project):
    report = project.make({ONE: shout("gone.txt", 10, HEADER), TWO: PATCHES[TWO]}).checkout(code=1)
    rejects = project.work / report["conflict"]["rejects"]
    assert rejects.read_text() == shout("gone.txt", 10)
    assert "then delete it" in project.run("series", "continue", "work", code=1).out
    rejects.unlink()
    assert "nothing is left of" in project.run("series", "continue", "work", code=2).err
    project.edit("f.txt", "line 10", "LINE 10")
    project.run("series", "continue", "work")
    project.export()
    assert (project.repo / ONE).read_text().startswith(HEADER + "--- a/f.txt\n")
    project.assert_exported()


def test_it_stops_again_at_each_patch_that_is_already_in_or_unreadable(project):
    patches = {ONE: PATCHES[ONE], "again.patch": PATCHES[ONE], "junk.patch": "junk\n", TWO: PATCHES[TWO]}
    assert project.make(patches).checkout(code=1)["patches"][-1]["verdict"] == "already-applied"
    assert "stopped at junk.patch" in project.run("series", "skip", "work", code=1).out
    project.run("series", "skip", "work")
    assert project.git("status", "--porcelain") == ""
    assert list(project.export().values()) == ["kept", "kept", "dropped", "dropped"]
