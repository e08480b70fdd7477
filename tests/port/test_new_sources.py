"""The names and checksums of a new release's sources, and the patches of sibling recipes."""

import pytest

from ebmend import api
from support.archives import tar_bytes, write_archive
from support.collections import add_recipe, add_toolchains
from support.porting import diff
from support.recipes import sha256, write, write_recipe
from support.server import serving

A, B = "a" * 64, "b" * 64
BY_NAME = f"checksums = [{{'demo-1.0-x86_64.tar': '{A}', 'demo-1.0-aarch64.tar': '{B}'}}]\n"


def release(folder, name):
    return sha256(write_archive(folder / name, {"demo/f": name}))


@pytest.mark.parametrize(
    "body",
    [
        "sources = ['demo-%(version)s-%(mapped_arch)s.tar']\n" + BY_NAME,
        "sources = ['demo-%(version)s-%(arch)s.tar']\n" + BY_NAME,
        f"sources = ['demo-%%(version)s-%s.tar' % ARCH]\nchecksums = [{{'x86_64': '{A}', 'aarch64': '{B}'}}[ARCH]]\n",
    ],
)
@pytest.mark.parametrize("has_both", [True, False])
def test_each_architecture_gets_its_checksum_or_is_marked_as_missing(tmp_path, body, has_both):
    own, other = release(tmp_path, "demo-2.0-x86_64.tar"), has_both and release(tmp_path, "demo-2.0-aarch64.tar")
    ported = api.port(write_recipe(tmp_path, body), to="2.0", options=api.Options(arch="x86_64"))
    text = " ".join(ported.recipes[0].read_text().split())
    assert f"'demo-2.0-x86_64.tar': '{own}'" in text and f"'demo-2.0-aarch64.tar': {other or None!r}" in text
    assert any("demo-2.0-aarch64.tar has no checksum" in note for note in ported.notes) != has_both


@pytest.mark.parametrize(
    ("easyblock", "body", "part", "written"),
    [
        ("PythonPackage", f"sources = [SOURCE_TAR_GZ]\nchecksums = ['{A}']", None, "sources = ['my_demo-%(version)s"),
        (
            "PythonBundle",
            f"exts_list = [('My-Demo', '1.0', {{'checksums': ['{A}']}})]",
            "My-Demo",
            "'source_tmpl': 'my_",
        ),
    ],
)
def test_an_archive_gets_the_name_that_the_index_has(tmp_path, monkeypatch, easyblock, body, part, written):
    recipe = write_recipe(tmp_path, body + "\n", name="My-Demo", easyblock=easyblock)
    data = tar_bytes({"my_demo-2.0/f": ""}, compression="gz")
    monkeypatch.delenv("EBMEND_OFFLINE")
    with serving(monkeypatch) as server:
        server.answer("/simple/my-demo/", f"<a href='{server.answer('/my_demo-2.0.tar.gz', data)}'>".encode())
        [new] = api.port(recipe, to="2.0", part=part, options=api.Options(sourcepath=tmp_path / "sources")).recipes
    assert written in new.read_text()
    assert [(file.name, file.sha256) for file in api.read_recipe(new).sources] == [("my_demo-2.0.tar.gz", sha256(data))]


TEXT = "".join(f"line {number}\n" for number in range(40))


def with_patches(root, version, toolchain, **lines):
    names = [f"demo-{version}_{topic}.patch" for topic in lines]
    path = add_recipe(root, "demo", version, toolchain, body=f"sources = [SOURCE_TAR_GZ]\npatches = {names}")
    for name, line in zip(names, lines.values(), strict=True):
        old = TEXT if line else "other\n"
        write(path.with_name(name), diff(old, old.replace(f"line {line}\n" if line else "other", "NEW\n"), "f"))
    return path


@pytest.mark.slow
def test_patches_of_the_new_generations_recipes_are_offered_if_they_apply(tmp_path, ebmend):
    root = add_toolchains(tmp_path / "repo")
    recipe = with_patches(root, "1.0", "foss/2024a", own=5)
    with_patches(root, "3.0", "foss/2025a", own=35, python=20, unrelated=0)
    with_patches(root, "0.5", "foss/2024a", ancient=30)
    assert "demo-3.0_python.patch" in api.port(recipe, toolchain="2025a", dry_run=True).notes[-1]
    write_archive(recipe.with_name("demo-1.0.tar.gz"), {"demo-1.0/f": TEXT})
    [offered] = api.port(recipe, toolchain="2025a", dry_run=True).offered_patches
    said = ebmend("port", recipe, "--toolchain", "2025a").out
    [command] = [line.split()[1:] for line in said.splitlines() if "ebmend patch add" in line]
    assert offered.name == "demo-3.0_python.patch" and command[2].endswith(offered.name) and ebmend(*command).code == 0
    assert [patch.verdict for patch in api.check(tmp_path / command[3]).patches] == ["clean", "clean"]


@pytest.mark.slow
def test_a_dry_run_tries_siblings_on_top_of_the_ported_patches(tmp_path, ebmend):
    root = add_toolchains(tmp_path / "repo")
    recipe = with_patches(root, "1.0", "foss/2024a", own=5)
    with_patches(root, "2.0", "foss/2025a", same_line=5, new=20)
    for version, text in (("1.0", TEXT), ("2.0", TEXT.replace("line 8\n", "changed\n"))):
        write_archive(recipe.with_name(f"demo-{version}.tar.gz"), {f"demo-{version}/f": text})
    ported = ebmend("port", recipe, "--to=2.0", "--dry-run", "--format=json").json
    assert ported["patches"][0]["verdict"] == "refreshed"
    assert [patch["name"] for patch in ported["offered_patches"]] == ["demo-2.0_new.patch"]
