"""The PyTorch recipes in `easyconfigs/`. They are checked, not compiled."""

import os
import subprocess

import pytest

from ebmend.patchgen.engine import again
from ebmend.patchgen.header import read_header
from ebmend.series.source_tree import open_source
from support.builds import modules_cache, modules_tool  # noqa: F401
from support.shared import ROOT, public_input

RECIPES = sorted((ROOT / "easyconfigs/p/PyTorch").glob("*.eb"))
PATCHES = sorted((ROOT / "patches/p/PyTorch").glob("*.patch"))
NO_DOWNLOADS = """
import sys

def start_hook():
    for name, module in list(sys.modules.items()):
        if name.startswith("easybuild") and hasattr(module, "download_file"):
            module.download_file = lambda *args, **kwargs: None
"""


@pytest.fixture
def plain_eb(tmp_path, modules_tool):  # noqa: F811
    (tmp_path / "hooks.py").write_text(NO_DOWNLOADS)

    def run(*words):
        options = ["--hooks", tmp_path / "hooks.py", "--prefix", tmp_path, "--tmpdir", tmp_path, "--ignore-osdeps"]
        env = os.environ | modules_tool.env
        done = subprocess.run(["eb", *words, *options], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_plain_eb_parses_them_and_finds_their_patches(plain_eb, tmp_path):
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources/pytorch-v2.6.0.tar.gz").touch()
    log = plain_eb(*RECIPES, "--fetch", "--ignore-checksums", "--logtostdout", "--robot-paths", ROOT / "patches")
    assert len(RECIPES) == 2
    assert [patch.name for patch in PATCHES if log.count(str(patch)) < 2] == []


def test_the_public_collection_has_every_dependency(ebmend):
    paths = ("--robot-paths", public_input("recipes"))
    run = ebmend("lint", *RECIPES, "--select", "missing-dependency", "--strict", *paths)
    assert run.code == 0, run.out + run.err


@pytest.mark.slow
def test_every_patch_applies_to_the_real_sources_as_it_stands(ebmend):
    run = ebmend("check", *RECIPES, "--source", public_input("pytorch-2.6.0.gz"), "--format", "json")
    verdicts = [patch["verdict"] for recipe in run.json["recipes"] for patch in recipe["patches"]]
    assert (run.code, verdicts) == (0, ["clean"] * 2 * len(PATCHES))


@pytest.mark.slow
def test_the_rules_still_make_the_same_changes(settings):
    generated = [data for data in (patch.read_bytes() for patch in PATCHES) if read_header(data)]
    assert len(generated) == len(PATCHES) - 1
    with open_source(public_input("pytorch-2.6.0.gz"), settings) as sources:
        for data in generated:
            assert again(data, sources).data.partition(b"\n--- ")[2] == data.partition(b"\n--- ")[2]
