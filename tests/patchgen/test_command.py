"""`ebmend patch generate`"""

import pytest

from ebmend.patch.write import diff_file
from ebmend.patchgen.engine import generate
from ebmend.patchgen.rules import rule_names
from ebmend.progress import Progress
from ebmend.series.source_tree import open_source
from support.archives import write_archive
from support.recipes import sha256, write, write_recipe
from support.trees import read_folder

pytestmark = pytest.mark.slow

TEST = b"import unittest\n\nclass TestA(unittest.TestCase):\n    def test_one(self):\n        pass\n"
SKIP = ("patch", "generate", "skip-test", "--test", "TestA.test_one", "--reason", "It hangs")
NAME = "demo-1.0_skip-test_one.patch"


def recipe(folder, version="1.0", *, text=TEST, patched=None, suffix=""):
    archive = folder / f"demo-{version}.tar.gz"
    if not archive.exists():
        write_archive(archive, {f"demo-{version}/test/test_it.py": text, f"demo-{version}/README": b""})
    patches = [write(folder / "first.patch", diff_file("test/test_it.py", text, patched))] if patched else []
    sums = [{file.name: sha256(file)} for file in (archive, *patches)]
    body = f"sources = [{archive.name!r}]\npatches = {[file.name for file in patches]}\nchecksums = {sums}\n"
    path = write_recipe(folder, body, version=version)
    return path.rename(path.with_stem(path.stem + suffix))


def verdicts(ebmend, *args):
    result = ebmend("check", *args, "--format", "json").json
    assert not [finding for finding in result["findings"] if "checksum" in finding["rule"]]
    return [{patch["name"]: patch["verdict"] for patch in one["patches"]} for one in result["recipes"]]


def test_a_patch_goes_on_top_of_the_series_with_its_checksum_and_author(tmp_path, ebmend):
    path = recipe(tmp_path, patched=TEST.replace(b"pass", b"assert 1"))
    before = read_folder(tmp_path)
    assert "++    @unittest.skip" in ebmend(*SKIP, "--recipe", path, "--dry-run").out
    assert read_folder(tmp_path) == before
    config = write(tmp_path / "gitconfig", "[user]\nname = A Group\nemail = group@example.org\n")
    run = ebmend(*SKIP, "--recipe", path, "--link", "https://example.org/1", env={"GIT_CONFIG_GLOBAL": config})
    assert run.code == 0
    head = "Skip TestA.test_one.\n\nReason: It hangs\nSee: https://example.org/1\nAuthor: A Group <group@example.org>\n"
    assert (tmp_path / NAME).read_text().startswith(head)
    assert verdicts(ebmend, path) == [{"first.patch": "clean", NAME: "clean"}]
    repeated = ebmend(*SKIP, "--recipe", path, "--format", "json")
    assert (repeated.code, repeated.json["changed"]) == (1, [])


def test_recipes_share_a_patch_only_where_it_fits_without_fuzz(tmp_path, ebmend):
    paths = [recipe(tmp_path, suffix="-a"), recipe(tmp_path, suffix="-b")]
    paths.append(recipe(tmp_path, patched=TEST.replace(b"pass", b"assert 1"), suffix="-c"))
    assert ebmend(*SKIP, *(word for path in paths for word in ("--recipe", path))).code == 0
    other = NAME.replace(".patch", "-2.patch")
    assert verdicts(ebmend, *paths) == [{NAME: "clean"}] * 2 + [{"first.patch": "clean", other: "clean"}]


def test_nothing_is_written_if_one_recipe_has_no_match(tmp_path, ebmend):
    paths = recipe(tmp_path), recipe(tmp_path, "2.0", text=TEST.replace(b"_one", b"_ones"))
    before = read_folder(tmp_path)
    run = ebmend(*SKIP, "--recipe", paths[0], "--recipe", paths[1])
    assert (run.code, read_folder(tmp_path)) == (1, before)
    assert "close: TestA.test_ones" in run.err


def test_a_patch_is_made_again_for_another_version_from_a_stand_in_source(tmp_path, ebmend):
    recipe(tmp_path)
    ebmend(*SKIP, "--source", "demo-1.0.tar.gz", "--output", ".", "--topic", "no hang", "--on-arch", "ppc64le")
    path = recipe(tmp_path, "2.0")
    (tmp_path / "demo-2.0.tar.gz").unlink()
    again = ("patch", "generate", "again", "demo-1.0_no-hang.patch", "--recipe", path)
    assert ebmend(*again).code == 2
    write(tmp_path / "src/tests/test_moved.py", TEST)
    write(tmp_path / "src/README", "")
    assert ebmend(*again, "--source", "src").code == 0
    assert verdicts(ebmend, path, "--source", "src") == [{"demo-2.0_no-hang.patch": "clean"}]
    assert 'machine() == "ppc64le", "It hangs"' in (tmp_path / "demo-2.0_no-hang.patch").read_text()


def test_an_archive_is_read_once(tmp_path, settings):
    class Scans(Progress):
        count = 0

        def status(self, text, done=None, total=None):
            self.count += bool(text)

    files = {f"x/a/b/test_{n}.py": b"self.assertRaisesRegexWithHighlight(E, 'p', 't')\n" for n in range(5)}
    with open_source(write_archive(tmp_path / "x.tar.gz", files), settings, scans := Scans()) as sources:
        assert len(generate("highlight-to-regex", {}, sources).files) == 5
    assert scans.count == 1


def test_a_path_with_a_space_gets_its_level(project):
    project.write(TEST, "my tests/test_it.py")
    assert project.mend("skip-test", test="TestA.test_one").level == 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (SKIP, "give --recipe"),
        (("patch", "generate", "skip-tests"), "did you mean skip-test?"),
        ((*SKIP, "--source", "note.txt", "-o", "x.patch"), "is not a tar"),
        (("patch", "generate", "again", "note.txt", "--source", ".", "--dry-run"), "was not generated by a rule"),
        (("patch", "generate", "tolerance", "--log", "gone.log", "--source", ".", "--dry-run"), "cannot read gone.log"),
    ],
)
def test_bad_input_ends_with_a_message(tmp_path, ebmend, args, message):
    write(tmp_path / "note.txt", "Only words.\n")
    run = ebmend(*args)
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize("name", [*rule_names(), "again"])
def test_help_has_an_example(ebmend, name):
    assert f"ebmend patch generate {name} " in ebmend("patch", "generate", name, "--help").out.partition("Example")[2]


def test_output_replaces_only_a_generated_patch(tmp_path, ebmend):
    path = recipe(tmp_path)
    before, generate = read_folder(tmp_path), (*SKIP, "--source", "demo-1.0.tar.gz", "--output")
    run = ebmend(*generate, path)
    assert (run.code, "is not a generated patch" in run.err, read_folder(tmp_path)) == (2, True, before)
    assert [ebmend(*generate, "a.patch", "--on-arch", arch).code for arch in ("aarch64", "ppc64le")] == [0, 0]
    assert "ppc64le" in (tmp_path / "a.patch").read_text()


def test_an_output_that_ends_in_a_slash_is_a_folder(tmp_path, ebmend):
    recipe(tmp_path)
    assert ebmend(*SKIP, "--source", "demo-1.0.tar.gz", "--output", "new/", "--topic", "hang").code == 0
    assert (tmp_path / "new/demo-1.0_hang.patch").is_file()
