"""Where files go in the target repository, and what the pull request is called."""

import dataclasses
import json

import pytest

from ebmend.errors import EbmendError
from ebmend.progress import SILENT
from ebmend.pulls import titles
from ebmend.pulls.layout import place, read_proposed_files
from support.recipes import HEAD, PATCH, write, write_recipe

PATCHES = "patches = ['fix.patch']\n"
USER = HEAD.format(name="other", version="1.0", easyblock="Tarball") + PATCHES


@pytest.fixture
def put(tmp_path, eb_info, settings):
    def run(target, *files, remove=(), robot_paths=None):
        for name, content in target.items():
            write(tmp_path / "target" / name, content)
        offer = read_proposed_files([str(file) for file in files], remove, eb_info)
        return place(
            offer, tmp_path / "target", eb_info, dataclasses.replace(settings, robot_paths=robot_paths), SILENT
        )

    return run


@pytest.fixture
def mine(tmp_path):
    return write(tmp_path / "mine/fix.patch", PATCH).parent


def paths(changes):
    return [change.path for change in changes]


@pytest.mark.parametrize(
    ("has", "recipes", "patches"),
    [
        (["easybuild/easyconfigs/o/other/o.eb", "test/a.eb"], "easybuild/easyconfigs/d/demo/", None),
        (["easyconfigs/o/other/o.eb", "patches/o/other/o.patch"], "easyconfigs/d/demo/", "patches/d/demo/"),
        (["easyconfigs/README.md"], "easyconfigs/d/demo/", None),
        (["easyconfigs/o.eb"], "easyconfigs/", None),
        (["recipes/o/other/other-1.eb"], "recipes/d/demo/", None),
        (["o.eb"], "", None),
        (["README.md"], "", None),
    ],
)
def test_files_go_where_the_repository_keeps_such_files(put, mine, has, recipes, patches):
    changes = put(dict.fromkeys(has, ""), write_recipe(mine, PATCHES))
    assert paths(changes) == [f"{recipes}demo-1.0.eb", f"{patches or recipes}fix.patch"]


def test_a_recipe_gets_the_name_that_eb_looks_for(put, mine):
    assert paths(put({"README.md": ""}, write_recipe(mine).rename(mine / "try.eb"))) == ["demo-1.0.eb"]


def test_patches_of_extensions_other_folders_and_other_architectures_come_along(put, mine):
    for name in ("arm.patch", "ext.patch", "s/shared/shared.patch"):
        write(mine / name, PATCH)
    body = """
        patches = [{'name': 'shared.patch', 'alt_location': 'shared'}] + (['arm.patch'] if ARCH == 'riscv64' else [])
        exts_list = [('ext', '1.0', {'patches': ['ext.patch']})]
    """
    found = paths(put({"easyconfigs/o/other/o.eb": ""}, write_recipe(mine, body)))
    expected = ["d/demo/arm.patch", "d/demo/demo-1.0.eb", "d/demo/ext.patch", "s/shared/shared.patch"]
    assert sorted(found) == [f"easyconfigs/{name}" for name in expected]


@pytest.mark.parametrize("has", [None, '{\n  "old.tar.gz": "0",\n  "fix.patch": "1"\n}\n'])
def test_the_recipes_own_entries_of_checksums_json_join_the_repositorys(put, mine, tmp_path, has):
    write(mine / "checksums.json", json.dumps({"fix.patch": "a" * 64, "unrelated.tar.gz": "b" * 64}))
    recipes = [write_recipe(mine, PATCHES, version=version) for version in ("1.0", "2.0")]
    changes = put({"o.eb": "", **({"checksums.json": has} if has else {})}, *recipes)
    assert [change[:2] for change in changes if "json" in change.path] == [
        ("checksums.json", "changed" if has else "added")
    ]
    text = (tmp_path / "target/checksums.json").read_text()
    assert text == has.replace('"1"', f'"{"a" * 64}"') if has else json.loads(text) == {"fix.patch": "a" * 64}
    assert titles.commit_message(changes).endswith(" checksums.json")
    assert put({}, *recipes) == []


def test_a_sites_copy_of_a_patch_does_not_replace_the_repositorys(put, mine, tmp_path):
    recipe = write_recipe(tmp_path / "elsewhere", PATCHES)
    assert paths(put({"fix.patch": "Newer.\n" + PATCH}, recipe, robot_paths=str(mine))) == ["demo-1.0.eb"]


@pytest.mark.parametrize(("more", "action"), [({}, "added"), ({"easyconfigs/o/other/fix.patch": ""}, "changed")])
def test_a_patch_alone_goes_to_the_recipe_that_uses_it(put, mine, more, action):
    changes = put({"easyconfigs/o/other/other-1.0.eb": USER, **more}, mine / "fix.patch")
    assert [change[:2] for change in changes] == [("easyconfigs/o/other/fix.patch", action)]
    assert titles.title_of(changes).endswith("ing patches: fix.patch")


def test_a_patch_that_nothing_uses_is_refused(put, mine):
    with pytest.raises(EbmendError, match="no recipe, here or in the repository, uses"):
        put({"o.eb": ""}, mine / "fix.patch")


def test_two_files_for_one_place_are_refused(put, mine):
    with pytest.raises(EbmendError, match="both would become"):
        put({"o.eb": ""}, write_recipe(mine), write_recipe(mine / "copy", "# edited\n"))


@pytest.mark.parametrize(("name", "message"), [("a.eb", "several files"), ("../mine/fix.patch", "has no")])
def test_only_one_file_of_the_repository_can_be_removed(put, mine, name, message):
    with pytest.raises(EbmendError, match=message):
        put({"x/a.eb": "", "y/a.eb": ""}, remove=[name])
    assert paths(put({}, remove=["x/a.eb"])) == ["x/a.eb"]


def test_nothing_is_written_through_a_link_that_leaves_the_repository(put, mine, tmp_path):
    write(tmp_path / "target/easyconfigs/o/other/o.eb", "")
    (tmp_path / "target/easyconfigs/d").symlink_to(mine)
    with pytest.raises(EbmendError, match="outside the repository"):
        put({}, write_recipe(mine))
    assert not (mine / "demo").exists()


def test_the_title_names_the_commonest_class_and_toolchain(put, mine):
    foss = "toolchain = {'name': 'foss', 'version': '2024a'}\nmoduleclass = 'ai'\n"
    cuda = "versionsuffix = '-CUDA-%(cudaver)s'\ndependencies = [('CUDA', '12.6.0', '', SYSTEM)]\n"
    recipes = [write_recipe(mine, body, name=n) for n, body in zip("abcd", (foss + cuda, foss, foss, ""), strict=True)]
    changes = put({"README.md": ""}, *recipes)
    assert titles.title_of(changes) == "{ai}[foss/2024a] a v1.0, b v1.0, c v1.0, ... w/ CUDA 12.6.0"
    assert titles.title_of(changes[2:]) == "{ai,base}[foss/2024a,system/system] c v1.0, d v1.0"
    assert titles.branch_name(changes) == "add-a-1.0-foss-2024a-CUDA-12.6.0"
