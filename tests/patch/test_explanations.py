"""What the engine says about a patch that fails, or that does less than it seems to."""

import gzip

import pytest

from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import TreeEntry
from support.trees import contents, gnu_patch, read_folder, tree_of, write_folder

WORDS = ["amber", "basalt", "chalk", "dolomite", "emery", "flint", "granite", "halite", "jasper", "kaolin", "lava"]
TEXT = "".join(f"stone = {word}\n" for word in WORDS)
HEAD = "--- a/f.txt\n+++ b/f.txt\n"
HUNK = (
    "@@ -2,7 +2,7 @@\n stone = basalt\n stone = chalk\n stone = dolomite\n"
    "-stone = emery\n+stone = EMERY\n stone = flint\n stone = granite\n stone = halite\n"
)
LAST = "@@ -11 +11 @@\n-stone = lava\n+stone = LAVA\n"


def change(name):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-one\n+ONE\n"


def create(name):
    return f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+new\n"


def tried(patch, files=None, **how):
    data = patch.encode() if isinstance(patch, str) else patch
    return apply(parse_patch(data), tree_of(files or {"f.txt": TEXT}), ApplyOptions(**how))


def test_failed_hunk_is_shown_at_its_nearest_place():
    outcome = tried(HEAD + HUNK, {"f.txt": "filler\n" * 500 + TEXT.replace("emery", "emerald")})
    (hunk,) = outcome.hunks
    assert (outcome.verdict, hunk.status, hunk.patch_line, hunk.nearest.line) == ("failed", "failed", 3, 502)
    assert hunk.nearest.differences == (" stone = dolomite", "-stone = emery", "+stone = emerald", " stone = flint")


def test_nearest_place_takes_in_lines_that_were_added():
    (hunk,) = tried(HEAD + HUNK, {"f.txt": TEXT.replace("emery\n", "emery\nsand\nsilt\n")}).hunks
    assert [line for line in hunk.nearest.differences if line[0] != " "] == ["+sand", "+silt"]


def test_unrelated_file_has_no_nearest_place():
    assert tried(HEAD + HUNK, {"f.txt": "0123456789\n" * 20}).hunks[0].nearest is None


@pytest.mark.parametrize(
    ("patch", "text", "remark"),
    [
        (HUNK, TEXT.replace(" = ", "\t=\t"), "only whitespace differs"),
        (HUNK, TEXT.replace("\n", "\r\n"), "the file has CRLF"),
        (HUNK.replace("\n", "\r\n"), TEXT, "the hunk has CRLF"),
        (LAST, TEXT[:-1], "only the newline at the end"),
        (LAST + HUNK, TEXT, "out of order"),
    ],
)
def test_difference_that_cannot_be_seen_is_named(patch, text, remark):
    assert remark in tried(HEAD + patch, {"f.txt": text}).hunks[-1].nearest.remark


def test_failed_patch_leaves_the_tree_untouched():
    outcome = tried(HEAD + HUNK + change("g.txt"), {"f.txt": TEXT, "g.txt": "two\n"})
    assert [hunk.status for hunk in outcome.hunks] == ["applied", "failed"]
    assert not outcome.tree.changes


def test_patch_that_is_in_the_sources_is_already_applied():
    assert tried(HEAD + HUNK, {"f.txt": TEXT.replace("emery", "EMERY")}).verdict == "already-applied"


def test_patch_that_is_half_in_the_sources_fails():
    outcome = tried(HEAD + HUNK + LAST, {"f.txt": TEXT.replace("emery", "EMERY")})
    assert outcome.verdict == "failed"
    assert [hunk.status for hunk in outcome.hunks] == ["already-applied", "applied"]


@pytest.mark.parametrize(
    ("patch", "line", "words"),
    [
        (HEAD + HUNK + "\n" + LAST, 13, "drops this hunk"),
        (HEAD + HUNK + "+stone = extra\n", 12, "counts too few lines"),
        (HEAD + HUNK + "--- a/g.txt\n+++ b/g.txt\n-one\n+ONE\n", 13, "has no `@@"),
        (
            HEAD + HUNK + "diff --git a/g.txt b/g.txt\nindex 1111111..2222222 100644\n"
            "Binary files a/g.txt and b/g.txt differ\n",
            14,
            "binary file",
        ),
    ],
)
def test_what_gnu_patch_drops_in_silence_gets_a_warning(patch, line, words, tmp_path):
    files = {"f.txt": TEXT, "g.txt": "one\n"}
    outcome = tried(patch, files)
    assert outcome.verdict == gnu_patch(patch.encode(), write_folder(tmp_path, files), 1)[0] == "clean"
    assert contents(outcome.tree) == read_folder(tmp_path)
    (warning,) = outcome.warnings
    assert warning.line == line
    assert words in warning.message


@pytest.mark.parametrize("tail", ["-- \n2.43.0\n\n", "\n", "\nThanks for reading.\n", "Only in b: build\n"])
def test_harmless_text_after_the_last_hunk_gets_no_warning(tail):
    outcome = tried("Why:\n- a reason\n- another\n\n" + HEAD + HUNK + tail)
    assert (outcome.verdict, outcome.warnings) == ("clean", ())


def test_last_line_without_a_newline_is_named_as_the_cause_of_fuzz():
    outcome = tried(HEAD + HUNK[:-1])
    assert (outcome.verdict, outcome.warnings[0].line, outcome.warnings[0].hint) == ("fuzz", 11, "add the newline")


@pytest.mark.parametrize(("level", "verdict"), [(None, "failed"), (1, "clean")])
def test_empty_patch_is_called_empty(level, verdict):
    outcome = tried("", level=level)
    (notice,) = (*outcome.problems, *outcome.warnings)
    assert outcome.verdict == verdict
    assert notice.message.startswith("the patch is empty")
    assert "level" not in f"{notice.message} {notice.hint}"


def test_patch_that_only_creates_files_has_no_level_and_one_is_suggested():
    outcome = tried(create("NEW"))
    (problem,) = outcome.problems
    assert (outcome.verdict, outcome.level, problem.hint) == ("failed", None, "it applies at level 1")
    assert "only creates or deletes" in problem.message
    assert tried(create("NEW"), level=1).verdict == "clean"


def test_level_that_rests_on_another_file_of_that_name_is_explained():
    (problem,) = tried(change("third_party/x/f.txt"), {"f.txt": TEXT, "third_party/README": ""}).problems
    assert problem.message == "third_party/x/f.txt is not in the sources, so eb would try ./f.txt instead"
    assert "submodules" in problem.hint


def test_patch_that_goes_into_another_file_of_that_name_applies_with_a_warning():
    outcome = tried(change("src/old/f.txt"), {"f.txt": "one\n", "src/README": ""})
    assert (outcome.verdict, outcome.level) == ("clean", 3)
    assert "would try ./f.txt" in outcome.warnings[0].message


def test_level_that_rests_on_the_description_is_explained():
    (problem,) = tried("See the line\n+++ f.txt\nbelow.\n\n" + HEAD + HUNK).problems
    assert "in the description" in problem.message
    assert problem.hint == "it applies at level 1"


def test_wrong_level_is_answered_with_one_that_works():
    assert tried(HEAD + HUNK, level=0).problems[0].hint == "it applies at level 1"


def test_file_that_has_moved_is_pointed_to():
    (problem,) = tried(change("src/g.txt"), {"lib/g.txt": "one\n"}).problems
    assert problem.hint == "it may have moved to lib/g.txt"


def test_name_with_a_space_is_explained():
    (problem,) = tried(change("my file.txt\t"), {"my file.txt": "one\n"}).problems
    assert "at its space" in problem.message


def test_carriage_return_inside_a_line_is_kept():
    outcome = tried(HEAD + "@@ -1 +1 @@\n-x\ry\n+a\rb\n", {"f.txt": "x\ry\n"})
    assert outcome.tree.read("f.txt") == b"a\rb\n"


def test_binary_git_diff_is_reported_as_such():
    binary = (
        "diff --git a/i.png b/i.png\nnew file mode 100644\nindex 0000000..1234567\nGIT binary patch\nliteral 1\nIc\n\n"
    )
    outcome = tried(HEAD + HUNK + binary)
    assert (outcome.verdict, outcome.problems[0].kind) == ("failed", "binary")


@pytest.mark.parametrize("name", ["../out", "sub/../../out", "up/out", "root/out"])
def test_name_that_leaves_the_tree_is_refused(name):
    files = {"sub/f": "", "up": TreeEntry("link", None, b".."), "root": TreeEntry("link", None, b"/nonexistent")}
    outcome = tried(create(name), files, level=1)
    assert outcome.verdict == "failed"
    assert "does not stay inside" in outcome.problems[0].message


def test_link_that_leads_to_itself_ends_the_search():
    assert tried(change("loop/f"), {"loop": TreeEntry("link", None, b"loop")}).verdict == "failed"


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        ((HEAD + HUNK).encode("utf-16"), "UTF-8"),
        (gzip.compress((HEAD + HUNK).encode()), "compressed"),
        ((HEAD + HUNK).replace("\n", "\r"), "carriage return"),
        ("".join(f"\x1b[1m{line}\x1b[m\n" for line in (HEAD + HUNK).splitlines()), "colour"),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", "web page"),
        (HEAD + HUNK.replace("+2,7", "+2,9"), "counts"),
        (HEAD + "@@ -x +y @@\n", "write it as"),
    ],
)
def test_patch_that_cannot_be_read_fails_with_the_cause(data, hint):
    outcome = tried(data)
    assert outcome.verdict == "failed"
    assert hint in outcome.problems[0].hint


def test_patch_that_is_cut_off_anywhere_gets_a_verdict():
    patch = "diff --git a/f.txt b/f.txt\nold mode 100644\nnew mode 100755\n" + HEAD + HUNK + LAST + create("NEW")
    assert {tried(patch[:end], level=1).verdict for end in range(len(patch))} == {"clean", "fuzz", "failed"}
