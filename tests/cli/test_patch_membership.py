"""`patch add`, `patch remove` and `patch list`."""

import json

import pytest

from support.recipes import PATCH, sha256, write, write_recipe
from support.trees import read_folder

BODY = f"sources = ['s.tar']\nchecksums = [\n    {{'s.tar': '{'5' * 64}'}},\n]\n"


@pytest.fixture
def patch(tmp_path):
    return write(tmp_path / "outside/fix.patch", PATCH)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipes", "patches"),
    [("easyconfigs/d/demo", "patches/d/demo"), ("easybuild/easyconfigs/d/demo",) * 2, ("my recipes",) * 2],
)
def test_a_patch_goes_into_several_recipes_and_where_the_repository_keeps_patches(
    tmp_path, ebmend, patch, recipes, patches
):
    root = tmp_path / "repo"
    (root / patches.partition("/")[0]).mkdir(parents=True)
    paths = [write_recipe(root / recipes, BODY, version=version) for version in "12"]
    before = read_folder(root)
    assert f"+    {{'fix.patch': '{sha256(PATCH)}'}}," in ebmend("patch", "add", patch, *paths, "--dry-run").out
    assert read_folder(root) == before

    assert ebmend("patch", "add", patch, *paths).code == 0
    assert (root / patches / "fix.patch").read_text() == PATCH
    assert ebmend("lint", root, "--strict").code == 0
    [listed] = ebmend("patch", "list", root, "--format", "json").json["patches"]
    assert (len(listed["recipes"]), listed["files"], listed["description"]) == (2, ["f.txt"], "Shout.")

    assert "demo-2.eb still uses it" in ebmend("patch", "remove", "fix.patch", paths[0], "--delete").out
    assert ebmend("patch", "remove", "fix.patch", paths[1], "--delete").code == 0
    assert read_folder(root) == before


def test_if_one_recipe_is_refused_nothing_is_written(tmp_path, ebmend, patch):
    write_recipe(tmp_path, BODY, version="1")
    write_recipe(tmp_path, BODY + "patches = [x for x in ()]", version="2")
    before = read_folder(tmp_path)
    run = ebmend("patch", "add", patch, "demo-1.eb", "demo-2.eb")
    assert (run.code, read_folder(tmp_path)) == (2, before)
    assert f"add 'fix.patch' to `patches`, and {{'fix.patch': '{sha256(PATCH)}'}} to `checksums` as item 2" in run.err


@pytest.mark.slow
def test_an_extension_is_chosen_by_name_and_adding_twice_changes_nothing(tmp_path, ebmend, patch):
    path = write_recipe(tmp_path, "exts_list = [('numpy', '1', {'checksums': [None]})]", easyblock="PythonBundle")
    assert "--part" in ebmend("patch", "add", patch, path).err
    assert "did you mean numpy?" in ebmend("patch", "add", patch, path, "--part", "nunpy").err
    arguments = ("patch", "add", patch, path, "--part", "numpy", "-p", "1", "--format", "json")
    assert ebmend(*arguments).json["changed"] == ["demo-1.0.eb", "fix.patch"]
    assert "'patches': [('fix.patch', 1)]" in path.read_text()
    assert ebmend(*arguments).json["changed"] == []


def test_a_recipe_that_keeps_its_checksums_in_json_gets_it_there(tmp_path, ebmend, patch):
    path = write_recipe(tmp_path, "sources = ['s.tar']\n")
    sums = write(tmp_path / "checksums.json", before := '{\n    "s.tar": "%s"\n}\n' % ("5" * 64))
    ebmend("patch", "add", patch, path)
    assert json.loads(sums.read_text())["fix.patch"] == sha256(PATCH)
    ebmend("patch", "remove", "fix.patch", path)
    assert sums.read_text() == before


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("fix.patch", "Other.\n" + PATCH, "another patch of the same name"),
        ("x.patch", "prose\n", "not a usable patch"),
        ("my fix.patch", PATCH, "eb cannot use"),
        ("x.diff", PATCH, "eb cannot use"),
    ],
)
def test_a_patch_that_would_not_work_is_refused(tmp_path, ebmend, name, content, said):
    path = write_recipe(tmp_path / "repo", BODY)
    write(tmp_path / "repo/fix.patch", PATCH)
    run = ebmend("patch", "add", write(tmp_path / name, content), path)
    assert (run.code, said in run.err, "patches" in path.read_text()) == (2, True, False)


def test_list_can_be_narrowed_to_a_file_and_shows_unused_patches(tmp_path, ebmend):
    write(tmp_path / "a.patch", PATCH)
    write(tmp_path / "b.patch", PATCH.replace("f.txt", "dir/g.txt"))
    write_recipe(tmp_path, "patches = ['a.patch']")
    assert (
        ebmend("patch", "list", "--touching", "g.txt").out
        == "b.patch  +1 -1\n  Shout.\n  used by no recipe\n  touches dir/g.txt\n"
    )
    assert "used by demo-1.0.eb" in ebmend("patch", "list", "demo-1.0.eb").out


def test_a_patch_and_a_recipe_in_each_others_place_are_called_that(tmp_path, ebmend, patch):
    path = write_recipe(tmp_path, BODY)
    added, removed = ebmend("patch", "add", path, patch), ebmend("patch", "remove", path, patch)
    assert (added.code, "name the patch first" in added.err) == (2, True)
    assert (removed.code, "fix.patch:1: not a recipe" in removed.err) == (2, True)


@pytest.mark.parametrize(
    ("body", "neighbour", "hint"),
    [
        ("patches = ['first.patch']", "frist.patch", "did you mean first.patch?"),
        ("patches = ['first.patch', 'b.patch']", "zzz", "name one of first.patch, b.patch, or leave"),
        ("", "first.patch", "there is no patch yet"),
        ("exts_list = [('e', '1', {'patches': ['e.patch']})]", "e.patch", "--part e"),
    ],
)
def test_an_unknown_neighbour_gets_a_hint(tmp_path, ebmend, patch, body, neighbour, hint):
    run = ebmend("patch", "add", patch, write_recipe(tmp_path, "sources = ['s']\n" + body), "--after", neighbour)
    assert run.code == 2 and hint in run.err


def test_a_neighbour_may_be_named_by_its_path(tmp_path, ebmend, patch):
    path = write_recipe(tmp_path, "sources = ['s']\npatches = ['a.patch', 'b.patch']")
    ebmend("patch", "add", patch, path, "--after", "patches/d/demo/a.patch")
    assert "['a.patch', 'fix.patch', 'b.patch']" in path.read_text()


@pytest.mark.slow
def test_each_command_says_that_eb_cannot_read_the_recipe(tmp_path, ebmend, patch):
    path = write_recipe(tmp_path, BODY)
    path.write_bytes(before := path.read_text().encode("utf-8-sig"))
    for arguments in (("show",), ("patch", "add", patch), ("patch", "remove", patch)):
        run = ebmend(*arguments, path)
        assert run.code == 0 and "byte order mark, which eb refuses" in run.out + run.err
    assert path.read_bytes() == before


@pytest.mark.slow
def test_a_full_disk_leaves_every_file_as_it_was(tmp_path, ebmend, patch):
    paths = [write_recipe(tmp_path / "repo", BODY + "#" * size, version=str(size)) for size in (1, 9000)]
    ebmend("show", *paths)  # so that eb has been asked already
    before = read_folder(tmp_path)
    run = ebmend("patch", "add", patch, *paths, largest_file=4096)
    assert (run.code, "nothing was changed" in run.err, read_folder(tmp_path)) == (2, True, before)
