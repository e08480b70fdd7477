"""`patch refresh`."""

import random

import pytest

from support.archives import write_archive
from support.recipes import sha256, write, write_recipe
from support.series import FILES, ONE, PATCHES, TEXT, THREE, TWO, shout
from support.trees import gnu_patch, read_folder, write_folder


def refreshed(project, *args, recipe=None):
    patches = project.run("patch", "refresh", recipe or project.recipe, "--format=json", *args).json["patches"]
    return [patch["name"] for patch in patches if patch["action"] == "refreshed"]


def test_offset_and_fuzz_go_and_all_else_stays(project, ebmend):
    project.make()
    before = read_folder(project.repo)
    assert "+@@ -17,7 +17,7 @@" in ebmend("patch", "refresh", project.recipe, "--dry-run").out
    assert read_folder(project.repo) == before
    assert refreshed(project) == [TWO, THREE]
    assert {name: (project.repo / name).read_text() for name in PATCHES} == {
        ONE: PATCHES[ONE],
        TWO: shout("g.txt", 20, "# Shout twenty.\n# Author: Test Author\n"),
        THREE: shout("f.txt", 30, "Shout thirty.\n"),
    }
    assert {patch["verdict"] for patch in project.checked()} == {"clean"}
    assert refreshed(project) == []


def test_names_and_fuzz_only_narrow_it_down(project):
    project.make()
    assert refreshed(project, "--fuzz-only", "--dry-run") == [THREE]
    assert refreshed(project, ONE, project.repo / TWO) == [TWO]
    assert f"did you mean {TWO}" in project.run("patch", "refresh", project.recipe, TWO[:-1], code=2).err


def test_a_patch_that_fails_stops_it_with_nothing_written(project):
    project.make({TWO: PATCHES[TWO], "bad.patch": shout("gone.txt", 1, "Bad.\n"), THREE: PATCHES[THREE]})
    before = read_folder(project.repo)
    report = project.run("patch", "refresh", project.recipe, "--format=json", code=1).json
    assert ([patch["name"] for patch in report["failed"]], report["changed"]) == (["bad.patch"], [])
    assert read_folder(project.repo) == before
    assert refreshed(project, TWO) == [TWO]


def test_sister_recipes_come_to_share_the_refreshed_patch(project):
    project.make()
    write_recipe(project.repo, project.body, version="0.9")
    sister = write(project.repo / "demo-1.0-CUDA.eb", project.recipe.read_bytes())
    assert refreshed(project, TWO) == refreshed(project, TWO, recipe=sister) == ["demo-1.0_two-2.patch"]
    assert (project.repo / TWO).read_text() == PATCHES[TWO]


def test_in_place_gives_every_user_the_checksum(project):
    project.make()
    other = write_recipe(project.repo, project.body, version="0.9")
    assert refreshed(project, "--in-place") == [TWO, THREE]
    assert sha256(project.repo / TWO) in other.read_text()
    project.checked(other)


def test_extensions_are_refreshed_too(project):
    project.make({THREE: PATCHES[THREE]})
    write_archive(project.repo / "inner-2.tar.gz", {f"inner-2/{name}": data for name, data in FILES.items()})
    write(project.repo / TWO, PATCHES[TWO])
    write_recipe(project.repo, project.body + f"exts_list = [('inner', '2', {{'patches': ['{TWO}']}})]")
    assert refreshed(project, "--part", "inner", "--dry-run") == [TWO]
    assert refreshed(project) == [THREE, TWO]


@pytest.mark.slow
def test_gnu_patch_gives_the_same_files_cleanly_however_the_sources_have_drifted(project, tmp_path):
    chance, patches, files = random.Random(1), {}, {}
    for number in range(80):
        lines = TEXT.splitlines(True)
        for _ in range(chance.randint(1, 4)):
            at = chance.choice([0, len(lines) - 1, chance.randrange(len(lines))])
            lines[at : at + chance.randint(0, 1)] = ["drift\n"] * chance.randint(0, 2)
        file = {f"{number}.txt": "".join(lines).removesuffix(chance.choice(["", "", "\n"]))}
        first, second = chance.sample([1, 2, 3, 12, 20, 38, 39, 40], 2)
        patch = shout(*file, first, "First.\n") + shout(*file, second, "Second.\n")
        if gnu_patch(patch.encode(), write_folder(tmp_path / "try", file), 1)[0] != "failed":
            patches[f"{number}.patch"], files = patch, files | file
    project.make(patches, files)
    assert len(refreshed(project)) > 20
    old, new = (write_folder(tmp_path / name, files) for name in ("old", "new"))
    for name, patch in patches.items():
        gnu_patch(patch.encode(), old, 1)
        assert gnu_patch((project.repo / name).read_bytes(), new, 1)[0] == "clean"
        assert "Second.\n" in (project.repo / name).read_text()
    assert read_folder(old) == read_folder(new)
