"""`port --toolchain` gives a recipe the wheels for its new Python."""

import json

import pytest

from support.collections import add_recipe
from support.package_index import OLD, PYTHON
from support.recipes import sha256, write

pytestmark = pytest.mark.slow


def wheel(python, arch="x86_64", platform="manylinux2014"):
    return f"lib-1.0-cp{python}-cp{python}-{platform}_{arch}.whl"


@pytest.fixture
def move(site, ebmend):
    def run(source, checksum, published, *options):
        files = [{"url": f"/files/{name}", "hashes": {"sha256": sha256(name)}} for name in published]
        site.server.answer("/simple/lib/", json.dumps({"files": files}).encode())
        body = f"exts_list = [('lib', '1.0', {{\n    'sources': [{source!r}],\n    'checksums': [{checksum!r}],\n}})]"
        path = add_recipe(site.root, "app", "1", OLD, [PYTHON[OLD]], body=f"# Zoë\n{body}")
        write(path, path.read_text().replace("'Bundle'", "'PythonBundle'"))
        [moved] = site.run(ebmend, "port", path, "--toolchain=2025a", *options).json["moves"]
        assert not any(asked.endswith(".whl") for asked in site.server.paths)
        return path.with_name("app-1-GCCcore-14.2.0.eb").read_text(), " ".join(moved["review"])

    return run


def test_the_name_keeps_its_templates_and_each_architecture_gets_its_checksum(move):
    old, new = ([wheel(python, arch) for arch in ("x86_64", "aarch64")] for python in (312, 313))
    template = wheel(312, "%(arch)s").replace("1.0", "%(version)s")
    text, review = move(template, {name: sha256(name) for name in old}, old + new)
    assert template.replace("312", "313") in text and "cp312" not in text and "pip's index lists" in review
    assert all(name in text and sha256(name) in text for name in new)


def test_without_the_index_the_old_checksum_goes(move):
    text, review = move(wheel(312), "a" * 64, [], "--offline")
    assert wheel(313) in text and "'checksums': [None]" in text and "--inject-checksums" in review


def test_a_wheel_stays_if_the_index_has_none_of_the_new_name(move):
    other = wheel(313, platform="manylinux_2_28")
    text, review = move(wheel(312), "a" * 64, [wheel(312), other])
    assert wheel(312) in text and "a" * 64 in text and review.endswith(f"but it has {other}")


def test_a_wheel_for_the_stable_interface_stays(move):
    text, review = move(name := "lib-1.0-cp39-abi3-manylinux2014_x86_64.whl", "a" * 64, [])
    assert name in text and not review


def test_a_wheel_that_is_downloaded_under_another_name_is_not_just_renamed(move):
    text, review = move({"filename": wheel(312), "download_filename": f"get/{wheel(312)}"}, "a" * 64, [], "--offline")
    assert "cp313" not in text and "a" * 64 in text and "stays" in review
