from collections import Counter

import pytest

from support.archives import tar_bytes, write_archive
from support.checking import change
from support.recipes import PATCH, sha256, write, write_recipe
from support.server import serving
from support.shared import public_input

ARCHIVE = tar_bytes({"demo-1.0/f.txt": "one\n", "demo-1.0/g.txt": "a\none\nb\n"}, compression="gz")
FUZZY = "Shout.\n--- a/g.txt\n+++ b/g.txt\n@@ -1,3 +1,3 @@\n z\n-one\n+ONE\n b\n"


@pytest.fixture
def recipe(tmp_path):
    write(tmp_path / "demo.tar.gz", ARCHIVE)

    def write_with(*patches, name="demo", source="demo.tar.gz", more=""):
        paths = [write(tmp_path / f"{name}-1.0_{number}.patch", text) for number, text in enumerate(patches)]
        sums = [{source: sha256(ARCHIVE)}, *({path.name: sha256(path)} for path in paths)]
        body = f"sources = [{source!r}]\npatches = {[path.name for path in paths]}\nchecksums = {sums}\n{more}"
        return write_recipe(tmp_path, body, name=name)

    return write_with


def verdicts(run):
    return [[patch["verdict"] for patch in recipe["patches"]] for recipe in run.json["recipes"]]


def errors(run):
    return [finding["rule"] for finding in run.json["findings"] if finding["severity"] == "error"]


def test_json_has_the_fields_of_the_contract(ebmend, recipe):
    run = ebmend("check", recipe(PATCH, FUZZY), "--format", "json")
    assert (run.code, errors(run)) == (0, [])
    patch = run.json["recipes"][0]["patches"][1]
    expected = {"name": "demo-1.0_1.patch", "part": None, "verdict": "fuzz", "level": 1, "fuzz": 1}
    assert {key: patch[key] for key in expected} == expected
    assert patch["hunks"][0]["file"] == "g.txt"


def test_hunks_of_two_sections_for_one_file_are_told_apart(ebmend, recipe):
    path = recipe(change("f.txt", "ones") + change("f.txt", "twos"))
    hunks = ebmend("check", path, "--format", "json").json["recipes"][0]["patches"][0]["hunks"]
    assert [hunk["number"] for hunk in hunks] == [1, 1]
    for output_format in ("text", "github"):
        out = ebmend("check", path, "--format", output_format).out
        assert all(f"f.txt: hunk 1 (line {hunk['patch_line']} of the patch) does not fit" in out for hunk in hunks)


def test_text_sums_up_and_shows_only_what_needs_attention(ebmend, recipe):
    run = ebmend("check", recipe(change("f.txt", "ones"), PATCH, FUZZY))
    assert run.code == 1
    assert run.out.startswith("demo-1.0.eb: 2 of 3 patches apply (1 with fuzz)\n")
    assert "failed  demo-1.0_0.patch\n        f.txt: hunk 1 does not fit; the nearest place is line 1" in run.out
    assert "clean" not in run.out


@pytest.mark.slow
@pytest.mark.parametrize("patch", [FUZZY, PATCH + "+dropped\n"], ids=["fuzz", "warning"])
def test_strict_fails_on_what_is_otherwise_let_pass(ebmend, recipe, patch):
    path = recipe(patch)
    assert [ebmend("check", path, *options).code for options in ([], ["--strict"])] == [0, 1]


def test_absent_source_is_exit_2_and_is_explained_once(ebmend, recipe):
    run = ebmend("check", recipe(PATCH, FUZZY, source="absent.tar.gz"))
    assert (run.code, run.out.count("--offline forbids")) == (2, 1)
    assert "(2 unchecked)" in run.out


def test_missing_patch_is_a_verdict_and_a_finding(ebmend, recipe, tmp_path):
    path = recipe(FUZZY, PATCH)
    (tmp_path / "demo-1.0_0.patch").unlink()
    run = ebmend("check", path, "--format", "json")
    assert (run.code, verdicts(run), errors(run)) == (1, [["missing", "clean"]], ["missing-patch"])


@pytest.mark.slow
def test_changed_source_is_a_finding_unless_it_is_given_as_a_stand_in(ebmend, recipe, tmp_path):
    path = recipe(PATCH)
    assert ebmend("check", path).code == 0
    archive = write_archive(tmp_path / "demo.tar.gz", {"demo-1.1/f.txt": "zero\none\n"})
    run = ebmend("check", path, "--format", "json")
    assert (run.code, verdicts(run), errors(run)) == (1, [["offset"]], ["wrong-checksum"])
    assert ebmend("check", path, "--source", archive).code == 0


@pytest.mark.slow
def test_damaged_source_leaves_its_patches_unchecked(ebmend, recipe, tmp_path):
    run = ebmend("check", recipe(PATCH), "--source", write(tmp_path / "cut.tar.gz", ARCHIVE[:-20]))
    assert run.code == 2
    assert "cut.tar.gz cannot be read: it is cut off" in run.out


def test_broken_patch_of_an_extension_fails_with_its_name(ebmend, recipe, tmp_path):
    write(tmp_path / "ext.patch", change("f.txt", "two"))
    path = recipe(PATCH, more="exts_list = [('plug', '2', {'sources': ['demo.tar.gz'], 'patches': ['ext.patch']})]\n")
    run = ebmend("check", path)
    assert run.code == 1
    assert "failed  ext.patch (plug)" in run.out


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 3])
def test_recipes_share_no_state_and_keep_their_order(ebmend, recipe, tmp_path, jobs):
    recipe(PATCH, change("g.txt", "two"), name="a")
    recipe(PATCH, name="b")
    write_recipe(tmp_path, "patches = [\n", name="c")
    recipe(change("f.txt", "ONE", "UNO"), name="d")
    recipe(PATCH, name="e", source="absent.tar.gz")
    run = ebmend("check", tmp_path, "--jobs", jobs, "--format", "json")
    assert (run.code, verdicts(run)) == (1, [["clean", "failed"], ["clean"], [], ["failed"], ["unchecked"]])


@pytest.mark.slow
def test_parallel_checks_download_a_shared_source_once(ebmend, recipe, tmp_path, monkeypatch):
    with serving(monkeypatch) as server:
        url = server.answer("/far.tar.gz", ARCHIVE)
        path = recipe(PATCH, source="far.tar.gz", more=f"source_urls = [{url.rpartition('/')[0]!r}]\n")
        for number in range(3):
            write(tmp_path / f"demo-1.0-{number}.eb", path.read_text() + f"versionsuffix = '-{number}'\n")
        options = ["--jobs", 4, "--sourcepath", tmp_path / "sources", "--format", "json"]
        run = ebmend("check", tmp_path, *options, env={"EBMEND_OFFLINE": 0})
    assert (verdicts(run), server.paths) == ([["clean"]] * 4, ["/far.tar.gz"])
    assert [path.name for path in (tmp_path / "sources/d/demo").iterdir()] == ["far.tar.gz"]


@pytest.mark.slow
def test_real_pytorch_series_gets_the_verdicts_of_gnu_patch(ebmend):
    recipe = public_input("recipes") / "p/PyTorch/PyTorch-2.6.0-foss-2024a.eb"
    options = ["--source", public_input("pytorch-2.6.0.gz"), "--format", "json"]
    cold, warm = (ebmend("check", recipe, *options) for _ in range(2))
    assert (cold.code, cold.json) == (1, warm.json)
    count = Counter(verdicts(cold)[0])
    assert (count["clean"] + count["offset"], count["fuzz"], count["failed"]) == (41, 6, 4)
    # This archive comes without the git submodules.
    failed = [patch for patch in cold.json["recipes"][0]["patches"] if patch["verdict"] == "failed"]
    assert any("submodules" in (problem["hint"] or "") for patch in failed for problem in patch["problems"])
