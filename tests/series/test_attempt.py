"""`opts`, the older diff formats, and compressed patches."""

import bz2
import gzip
import lzma

import pytest

from ebmend import proc
from ebmend.errors import EbmendError
from ebmend.patch.apply import ApplyOptions
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import TreeEntry
from ebmend.series.attempt import attempt, load_patch
from support.recipes import PATCH, write
from support.trees import tree_of, write_folder

HEAD = "--- a/f.txt\n+++ b/f.txt\n"
WIDE = HEAD + "@@ -1,7 +1,7 @@\n a\n b\n c\n-one\n+ONE\n d\n e\n f\n"
ED = "Index: b/f.txt\n1c\nONE\n.\n"


def tried(patch, text="one\n", opts="", level=None):
    return attempt(parse_patch(patch.encode()), tree_of({"f.txt": text}), ApplyOptions(level=level), opts)


@pytest.fixture
def no_programs(monkeypatch):
    monkeypatch.setattr(proc, "run", lambda command, **options: pytest.fail(f"{command} was run"))


@pytest.mark.parametrize("opts", ["-l", "--ignore-whitespace", "-Nlb", "-l -F 1 --backup"])
def test_option_that_the_engine_does_not_model_goes_to_gnu_patch(opts):
    patch, text = HEAD + "@@ -1 +1 @@\n-one two\n+ONE\n", "zero\none\ttwo\n"
    assert tried(patch, text).verdict == "failed"
    outcome = tried(patch, text, opts)
    assert (outcome.verdict, outcome.level) == ("offset", 1)
    assert [(hunk.file, hunk.line, hunk.offset) for hunk in outcome.hunks] == [("f.txt", 2, 1)]
    assert outcome.tree.changes == {"f.txt": TreeEntry("file", 0o644, b"zero\nONE\n")}


def test_gnu_patch_reverses_creates_and_deletes():
    patch = PATCH + "--- a/new/g.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-g\n--- /dev/null\n+++ b/h.txt\n@@ -0,0 +1 @@\n+h\n"
    outcome = attempt(parse_patch(patch.encode()), tree_of({"f.txt": "ONE\n", "h.txt": "h\n"}), ApplyOptions(), "-R")
    changes = {path: entry and entry.data for path, entry in outcome.tree.changes.items()}
    assert changes == {"f.txt": b"one\n", "new/g.txt": b"g\n", "h.txt": None}


@pytest.mark.parametrize(("text", "verdict"), [("two\n", "failed"), ("ONE\n", "already-applied")])
def test_failure_in_gnu_patch_changes_nothing(text, verdict):
    outcome = tried(PATCH, text, "-l")
    assert (outcome.verdict, outcome.tree.changes) == (verdict, {})


def test_file_that_gnu_patch_misses_may_be_in_other_sources():
    assert tried(PATCH.replace("f.txt", "g.txt"), opts="-l", level=1).lacks_files


def test_gnu_patch_does_not_write_through_a_link(tmp_path):
    outside = write_folder(tmp_path, {"f.txt": "one\n"})
    patch = PATCH.replace("f.txt", "out") + PATCH.replace("f.txt", "out/f.txt")
    tree = tree_of({"out": TreeEntry("link", None, bytes(outside))})
    assert attempt(parse_patch(patch.encode()), tree, ApplyOptions(level=1), "-l").verdict == "failed"
    assert (outside / "f.txt").read_text() == "one\n"


def test_missing_gnu_patch_leaves_the_patch_unchecked(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = tried(PATCH, opts="-l")
    assert (outcome.verdict, outcome.problems[0].hint) == ("unchecked", "install GNU patch")


@pytest.mark.usefixtures("no_programs")
class TestWithoutGnuPatch:
    @pytest.mark.parametrize(
        "opts", ["-o out", "-d ..", "--directory=..", "-i other", "-e", "-le", "-g1", "--follow-symlinks", "; ls", "'"]
    )
    def test_option_that_could_reach_outside_is_refused(self, opts):
        assert tried(PATCH, opts=opts).verdict == "unchecked"

    @pytest.mark.parametrize(("opts", "verdict"), [("", "failed"), ("-F3", "fuzz"), ("--fuzz 3", "fuzz")])
    def test_fuzz_can_be_raised(self, opts, verdict):
        assert tried(WIDE, "a\nb\nX\none\nd\ne\nf\n", opts).verdict == verdict

    def test_fuzz_can_be_forbidden(self):
        assert tried(WIDE, "X\nb\nc\none\nd\ne\nf\n", "-F0").verdict == "failed"

    def test_level_in_opts_overrides_the_guess(self):
        assert tried(PATCH, opts="-p0").verdict == "failed"

    def test_binary_keeps_carriage_returns(self):
        patch = PATCH.replace("\n", "\r\n")
        assert tried(patch, "one\r\n").verdict == "failed"
        assert tried(patch, "one\r\n", "--binary").tree.read("f.txt") == b"ONE\r\n"

    @pytest.mark.parametrize(
        "patch",
        [
            "*** a/f.txt\n--- b/f.txt\n***************\n*** 1,2 ****\n! one\n  two\n--- 1,2 ----\n! ONE\n  two\n",
            "Index: b/f.txt\n1c1\n< one\n---\n> ONE\n",
        ],
        ids=["context", "normal"],
    )
    def test_older_format_applies_once_it_has_a_level(self, patch):
        assert "`+++` lines" in tried(patch, "one\ntwo\n").problems[0].message
        assert tried(patch, "one\ntwo\n", level=1).tree.read("f.txt") == b"ONE\ntwo\n"

    @pytest.mark.parametrize("opts", ["", "-l"])
    @pytest.mark.parametrize("before", ["", PATCH, "Prereq: one\n", "*** a/f.txt\n***************\n*** odd\n"])
    def test_ed_script_is_never_run(self, before, opts):
        outcome = tried(before + ED, opts=opts, level=1)
        assert outcome.verdict == "unchecked"
        assert "ed script" in outcome.problems[0].message

    def test_ed_script_behind_a_broken_hunk_is_never_run(self):
        assert not tried(HEAD + "@@ -x @@\n" + ED, opts="-l", level=1).applied


@pytest.mark.parametrize(("prereq", "verdict"), [("one", "clean"), ("nine", "failed")])
def test_prerequisite_is_left_to_gnu_patch(prereq, verdict):
    assert tried(f"Prereq: {prereq}\n{PATCH}").verdict == verdict


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_patch_is_read_unless_it_is_cut_off(ending, module, tmp_path):
    data = module.compress(PATCH.encode())
    assert load_patch(write(tmp_path / f"a.patch.{ending}", data)).patch.data == PATCH.encode()
    with pytest.raises(EbmendError, match="cannot be read"):
        load_patch(write(tmp_path / f"b.patch.{ending}", data[:-9]))


def test_compressed_patch_under_another_name_fails_as_it_does_in_eb(tmp_path):
    assert ".patch.gz" in load_patch(write(tmp_path / "a.diff.gz", gzip.compress(PATCH.encode()))).patch.error.hint


def test_plain_patch_with_a_compressed_name_is_refused(tmp_path):
    with pytest.raises(EbmendError, match="not compressed"):
        load_patch(write(tmp_path / "a.patch.gz", PATCH))


@pytest.mark.slow
def test_patch_that_unpacks_without_bound_is_refused(tmp_path):
    with pytest.raises(EbmendError, match="limit of 64 MiB"):
        load_patch(write(tmp_path / "a.patch.gz", gzip.compress(bytes(1 << 20)) * 65))
