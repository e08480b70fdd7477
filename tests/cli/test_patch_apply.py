import pytest

from ebmend.errors import EbmendError
from ebmend.patch.apply import apply as apply_in_memory
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import Tree
from ebmend.sources.folder import EditedFolder, write_changes
from support.checking import change
from support.recipes import PATCH, write
from support.trees import read_folder, write_folder


@pytest.fixture
def tree(tmp_path):
    return write_folder(tmp_path / "tree", {"f.txt": "one\n", "g.txt": "one\n", "old/deep/h.txt": "h\n"})


@pytest.fixture
def apply(ebmend, tree, tmp_path):
    def run(patches, *options):
        paths = [write(tmp_path / f"{number}.patch", text) for number, text in enumerate(patches)]
        return ebmend("patch", "apply", *paths, "--directory", tree, *options)

    return run


def texts(root):
    return {name: entry.data.decode() for name, entry in read_folder(root).items()}


def test_failed_patch_is_left_out_whole_and_the_rest_go_in(apply, tree):
    delete = "--- a/old/deep/h.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-h\n"
    run = apply([change("g.txt") + change("f.txt", "two"), PATCH + delete], "--format", "json")
    assert run.code == 1
    assert [(p["name"], p["verdict"], p["level"], p["fuzz"]) for p in run.json["patches"]] == [
        ("0.patch", "failed", 1, 0),
        ("1.patch", "clean", 1, 0),
    ]
    assert texts(tree) == {"f.txt": "ONE\n", "g.txt": "one\n"}
    assert not (tree / "old").exists()


def test_dry_run_prints_the_diff_and_writes_nothing(apply, tree):
    before = texts(tree)
    run = apply([PATCH, change("f.txt", "ONE", "UNO")], "--dry-run")
    assert (run.code, texts(tree)) == (0, before)
    assert "-one\n+UNO\n" in run.out


@pytest.mark.slow
def test_second_run_is_a_failure(apply):
    runs = [apply([PATCH]) for _ in range(2)]
    assert [(run.code, run.out.split()[0]) for run in runs] == [(0, "clean"), (1, "already-applied")]


def test_failure_shows_the_nearest_place_without_steering_the_terminal(apply, tree):
    write(tree / "f.txt", "the value is one \x1b[2J\n")
    run = apply([change("f.txt", "the value is one")])
    assert "f.txt: hunk 1 does not fit; the nearest place is line 1" in run.out
    assert "+the value is one \\x1b[2J" in run.out


def test_level_is_suggested_and_taken(apply, tree):
    create = "--- /dev/null\n+++ b/new/NEW\n@@ -0,0 +1 @@\n+new\n"
    assert "it applies with -p 1" in apply([create]).out
    assert (apply([create], "-p", 1).code, texts(tree)["new/NEW"]) == (0, "new\n")


def test_nothing_is_written_through_a_link(apply, tree, tmp_path):
    outside = write_folder(tmp_path / "outside", {"f.txt": "one\n"})
    (tree / "out").symlink_to("../outside")
    (tree / "file").symlink_to(outside / "f.txt")
    run = apply([change("out/f.txt"), change("file"), change("../outside/f.txt")], "-p", 1, "--format", "json")
    assert [patch["verdict"] for patch in run.json["patches"]] == ["failed"] * 3
    assert texts(outside) == {"f.txt": "one\n"}


def test_full_disk_changes_nothing(ebmend, tree, tmp_path):
    before = texts(tree)
    patch = write(tmp_path / "a.patch", f"{PATCH}--- /dev/null\n+++ b/new/n\n@@ -0,0 +1 @@\n+{'n' * 100_000}\n")
    run = ebmend("patch", "apply", patch, "-d", tree, largest_file=90_000)
    assert (run.code, texts(tree), (tree / "new").exists()) == (2, before, False)
    assert "nothing was changed" in run.err


def test_unreadable_patch_stops_before_any_change(apply, tree):
    run = apply([PATCH], "absent.patch")
    assert (run.code, texts(tree)["f.txt"]) == (2, "one\n")
    assert "absent.patch" in run.err


def test_patch_that_cannot_be_tried_is_exit_2(apply):
    assert apply([PATCH], "--opts", "-o out").code == 2


def test_file_that_another_command_changed_meanwhile_is_not_overwritten(tree):
    outcome = apply_in_memory(parse_patch(PATCH.encode()), Tree(EditedFolder(tree)))
    write(tree / "f.txt", "theirs\n")
    with pytest.raises(EbmendError, match="changed while"):
        write_changes(outcome.tree, tree)
    assert texts(tree)["f.txt"] == "theirs\n"
