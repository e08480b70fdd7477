import gzip
from pathlib import Path

import pytest

from support.recipes import PATCH, sha256, write, write_recipe

SOURCE = "5" * 64
OTHER = PATCH.replace("ONE", "UNO")


def summary(findings):
    return [(Path(finding.path).name, finding.rule) for finding in findings]


def recipe_with(folder, names, sums=None, **head):
    """A recipe with these patches, and by default their right checksums."""
    sums = sums or [{"s.tar": SOURCE}, *({name: sha256(folder / name)} for name in names)]
    lines = "".join(f"    {item!r},\n" for item in sums)
    return write_recipe(folder, f"sources = ['s.tar']\npatches = {names!r}\nchecksums = [\n{lines}]\n", **head)


@pytest.fixture
def two(tmp_path):
    write(tmp_path / "a.patch", PATCH)
    write(tmp_path / "b.patch", OTHER)
    return ["a.patch", "b.patch"]


def test_a_missing_patch_gets_a_suggestion(tmp_path, lint):
    write(tmp_path / "fix-build.patch", PATCH)
    recipe_with(tmp_path, ["fix_build.patch"], [SOURCE, None])
    [finding] = lint(only=("missing-patch",))
    assert (finding.line, finding.severity, finding.hint) == (8, "error", "did you mean fix-build.patch?")


def test_files_that_are_downloaded_are_not_missing(tmp_path, lint):
    body = "source_urls = ['https://example.org']\nsources = ['s.tar']\nchecksums = [None] * 3\n"
    write_recipe(tmp_path, body + "patches = ['https://example.org/a.patch.gz', ('data.tgz', '.')]")
    assert lint() == []


def test_a_patch_that_is_listed_twice_goes_with_its_checksum(tmp_path, lint, two):
    expected = recipe_with(tmp_path, two).read_bytes()
    path = recipe_with(tmp_path, [*two, "a.patch"])
    assert summary(lint()) == [("demo-1.0.eb", "duplicate-patch")]
    assert (lint(fix=True), path.read_bytes()) == ([], expected)


def test_a_patch_beside_the_recipe_shadows_a_different_one_in_patches(tmp_path, lint):
    folder = tmp_path / "easyconfigs/d/demo"
    write(folder / "a.patch", PATCH)
    recipe_with(folder, ["a.patch"])
    write(tmp_path / "patches/d/demo/a.patch", PATCH)
    assert lint(folder) == []
    write(tmp_path / "patches/d/demo/a.patch", OTHER)
    assert summary(lint(folder)) == [("demo-1.0.eb", "shadowed-patch")]


def test_a_patch_is_unused_only_if_no_recipe_of_the_repository_has_it_on_any_architecture(tmp_path, lint):
    for number, name in enumerate(("idle", "borrowed", "arm")):
        write(tmp_path / f"patches/d/demo/{name}.patch", PATCH.replace("ONE", str(number)))
    write_recipe(
        tmp_path / "easyconfigs/d/demo", "# idle.patch\nif ARCH == 'riscv64':\n  patches = ['%s.patch' % 'arm']"
    )
    body = "patches = [{'name': 'borrowed.patch', 'alt_location': 'demo'}]"
    write_recipe(tmp_path / "easyconfigs/o/other", body, name="other")
    assert summary(lint(tmp_path / "patches")) == [("idle.patch", "unused-patch")]


def test_patches_that_differ_only_in_the_git_footer_have_the_same_hunks(tmp_path, lint):
    for name, version in (("a", "2.39.0"), ("b", "2.43.0"), ("c", "2.39.0")):
        write(tmp_path / f"{name}.patch", f"{PATCH}-- \n{version}\n")
    messages = [finding.message for finding in lint()]
    assert messages == [
        f"it makes the same changes as a.patch ({how})" for how in ("same hunks, other bytes", "the same bytes")
    ]


@pytest.mark.parametrize(
    ("content", "rule", "line"),
    [
        (PATCH.replace("Shout.\n", "Author: A Maintainer\n\n"), "undescribed-patch", 1),
        (PATCH.replace("-1 +1", "-1,2 +1"), "malformed-patch", 4),
        ("<html>Not found</html>\n", "malformed-patch", 1),
        ("", "malformed-patch", 1),
        ("Logo.\ndiff --git a/x.png b/x.png\nindex 1..2\nGIT binary patch\nliteral 0\n", "malformed-patch", 2),
        (PATCH + "--- a/g\n+++ b/g\n-one\n+two\n", "dead-patch-section", 8),
        (PATCH + "\n@@ -5 +5 @@\n-five\n+FIVE\n", "dead-patch-section", 8),
    ],
)
def test_faults_of_a_patch_are_reported_on_the_patch_once(tmp_path, lint, content, rule, line):
    write(tmp_path / "a.patch", content)
    recipes = [recipe_with(tmp_path, ["a.patch"], version=version) for version in "12"]
    assert [(Path(f.path).name, f.rule, f.line) for f in lint(*recipes)] == [("a.patch", rule, line)]


def test_a_compressed_patch_is_linted_by_its_content(tmp_path, lint):
    write(tmp_path / "a.patch.gz", gzip.compress(PATCH.removeprefix("Shout.\n").encode()))
    recipe_with(tmp_path, ["a.patch.gz"])
    assert summary(lint()) == [("a.patch.gz", "undescribed-patch")]


def test_the_dead_section_that_gives_eb_its_level_is_kept(tmp_path, lint):
    content = "Add g.\n--- a/f.txt\n+++ b/f.txt\n-x\n--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+new\n"
    patch = write(tmp_path / "a.patch", content)
    [finding] = lint(fix=True)
    assert "level" in finding.hint
    assert patch.read_text() == content


def test_an_edited_patch_is_flagged_and_fixed_in_every_recipe_that_uses_it(tmp_path, lint, two):
    recipes = [recipe_with(tmp_path, two, version=version) for version in "12"]
    recipes.append(recipe_with(tmp_path, two, [SOURCE, sha256(PATCH), sha256(OTHER)], version="3"))
    before = [path.read_text() for path in recipes]
    patch = write(tmp_path / "a.patch", "More words.\n" + PATCH)
    assert summary(lint(patch)) == [(path.name, "wrong-checksum") for path in recipes]
    assert lint(recipes[0], fix=True) == []
    assert [path.read_text() for path in recipes] == [text.replace(sha256(PATCH), sha256(patch)) for text in before]


def test_the_checksum_of_a_source_or_a_downloaded_patch_is_never_replaced(tmp_path, lint, eb_info):
    write(Path(eb_info.site.source_paths[0], "f/fetched/remote.patch"), PATCH)
    write(tmp_path / "s.tar", "changed upstream")
    path = recipe_with(tmp_path, ["remote.patch"], [SOURCE, "0" * 64], name="fetched")
    before = path.read_bytes()
    assert [(finding.rule, finding.fixable) for finding in lint(fix=True)] == [("wrong-checksum", False)]
    assert path.read_bytes() == before


def test_a_bare_checksum_in_a_list_of_the_wrong_length_is_not_overwritten(tmp_path, lint, two):
    path = recipe_with(tmp_path, two, [SOURCE, "6" * 64])
    before = path.read_bytes()
    assert "wrong-checksum" in [finding.rule for finding in lint(only=("wrong-checksum",), fix=True)]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("order", "rule"),
    [
        ("sba", "misplaced-checksum"),
        ("bas", "misplaced-checksum"),
        ("sb", "misplaced-checksum"),
        ("sxab", "misplaced-checksum"),
        ("sabx", "misplaced-checksum"),
        ("sa", "missing-checksum"),
        ("s", "missing-checksum"),
    ],
)
def test_checksums_that_are_out_of_step_are_put_in_order(tmp_path, lint, two, order, rule):
    sums = {
        "s": {"s.tar": SOURCE},
        "a": {"a.patch": sha256(PATCH)},
        "b": {"b.patch": sha256(OTHER)},
        "x": {"gone.patch": SOURCE},
    }
    expected = recipe_with(tmp_path, two).read_bytes()
    path = recipe_with(tmp_path, two, [sums[letter] for letter in order])
    assert summary(lint()) == [("demo-1.0.eb", rule)]
    assert (lint(fix=True), path.read_bytes()) == ([], expected)


def test_bare_checksums_that_are_swapped_are_moved_and_not_rewritten(tmp_path, lint, two):
    path = recipe_with(tmp_path, two, [sha256(PATCH), SOURCE, sha256(OTHER)])
    assert lint(fix=True) == []
    assert path.read_text().index(SOURCE) < path.read_text().index(sha256(PATCH))


def test_a_post_install_patch_gets_its_checksum_after_the_patches(tmp_path, lint, two):
    body = f"sources = ['s.tar']\npostinstallpatches = ['b.patch']\npatches = ['a.patch']\nchecksums = ['{SOURCE}']\n"
    path = write_recipe(tmp_path, body)
    assert lint(fix=True) == []
    assert path.read_text().index(sha256(PATCH)) < path.read_text().index(sha256(OTHER))


def test_the_patch_that_the_python_easyblock_adds_is_no_extra_checksum(tmp_path, lint, two):
    sums = [SOURCE, sha256(PATCH), sha256(OTHER)]
    body = f"sources = ['s.tar']\npatches = ['a.patch']\npatch_ctypes_ld_library_path = 'b.patch'\nchecksums = {sums}"
    write_recipe(tmp_path, body, easyblock="EB_Python")
    assert lint() == []


@pytest.mark.parametrize("checksums", ["checksums = [None]", ""])
def test_no_checksum_is_asked_or_made_for_a_git_source(tmp_path, lint, checksums):
    config = {"url": "https://example.org", "repo_name": "demo", "tag": "v1"}
    path = write_recipe(tmp_path, f"sources = [{{'filename': 's.tar.gz', 'git_config': {config}}}]\n{checksums}")
    write(tmp_path / "s.tar.gz", "a clone")
    before = path.read_bytes()
    assert (lint(fix=True), path.read_bytes()) == ([], before)


def test_a_cut_off_checksum_is_wrong_even_without_the_file(tmp_path, lint):
    write_recipe(tmp_path, f"sources = ['s.tar']\nchecksums = ['{SOURCE[:-1]}']")
    assert "63 characters" in lint()[0].message
