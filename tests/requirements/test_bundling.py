"""A single Python package becomes a bundle when it needs a package that no recipe has."""

import re

import pytest

from ebmend import api
from support.collections import add_recipe
from support.package_index import OLD, PYTHON, project
from support.recipes import sha256, write


def single_package(site, more="", name="app", files=None):
    site.publish("helper", "2.0")
    site.publish("app", "1.0", (files or project("helper")) | {"a": "a\n"})
    archive = write(site.root / "app-1.0.tar.gz", site.archives["app", "1.0"])
    patch = write(site.root / "app-1.0_a.patch", "Why\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n")
    body = f"sources = [{archive.name!r}]\npatches = [{patch.name!r}]\nchecksums = {[sha256(archive), sha256(patch)]}\n"
    path = add_recipe(site.root, name, "1.0", OLD, [PYTHON[OLD]], body=body + more)
    for file in (archive, patch):
        file.rename(path.with_name(file.name))
    return write(path, path.read_text().replace("'Bundle'", "'PythonPackage'"))


@pytest.mark.slow
def test_fix_makes_a_bundle_in_which_the_software_keeps_its_own_options(site, ebmend):
    more = "use_pip = True\n# for the old compiler\npreinstallopts = 'A=1 '\noptions = {'modulename': 'other'}\n"
    path = single_package(site, more + "sanity_check_commands = ['app -h']")
    before = api.read_recipe(path).sources
    assert "makes this one a bundle" in site.run(ebmend, "check", path, output="text").out
    done = site.run(ebmend, "check", path, "--fix")
    assert (done.code, done.json["refused"]) == (0, []), done.out
    assert "took the easyblock PythonBundle and added the extension helper 2.0" in done.json["fixed"][0]
    text, [added, own] = path.read_text(), api.read_recipe(path).sources
    assert (added.name, own.name, own.sha256) == ("helper-2.0.tar.gz", before[0].name, before[0].sha256)
    assert "        # for the old compiler\n        'preinstallopts': 'A=1 ',\n" in text and text.count("#") == 1
    assert "'modulename': 'other'" in text and "'patches': ['app-1.0_a.patch']" in text
    assert "\nsanity_check_commands = ['app -h']" in text and "\n\n\n" not in text


@pytest.mark.slow
def test_what_moves_keeps_the_recipes_line_endings(site, ebmend):
    path = single_package(site, "# why\npreinstallopts = (\n    'A=1 '\n)\n")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert site.run(ebmend, "check", path, "--fix").code == 0
    data = path.read_bytes()
    assert (data.count(b"\r"), data.count(b"\r\n"), data.count(b"# why")) == (data.count(b"\n"),) * 2 + (1,)


@pytest.mark.slow
def test_the_extension_is_named_as_pip_knows_it(site, ebmend):
    path = single_package(site, "source_urls = ['https://pypi.org/packages/source/a/app']", name="app-python")
    assert site.run(ebmend, "check", path, "--fix").code == 0
    assert "('app', version, {\n        'modulename': 'app_python'," in path.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "more",
    [
        "runtest = 'pytest %(builddir)s/app-1.0'",
        "unpack_options = '-v'",
        "source_urls = ['https://a.invalid']",
        "postinstallcmds = ['cp -r examples %(installdir)s']",
    ],
)
def test_a_recipe_that_would_build_otherwise_as_a_bundle_is_left_alone(site, ebmend, more):
    before = (path := single_package(site, more)).read_text()
    done = site.run(ebmend, "check", path, "--fix", output="text")
    assert (done.code, path.read_text()) == (1, before)
    assert "in a bundle made by hand, since " in done.out and "cannot make it a bundle, to add helper: " in done.out


@pytest.mark.slow
def test_no_comment_is_lost_and_one_that_names_a_file_labels_its_checksum(site, ebmend):
    path = single_package(site, "preinstallopts = 'A=1 '  # for the old compiler\n# no name\noptions = {}\n")
    checksums = "checksums = [\n    # as published\n    \\1,  # app-1.0.tar.gz\n    \\2,\n]"
    write(path, re.sub(r"checksums = \[(.*), (.*)\]", checksums, path.read_text()))
    assert site.run(ebmend, "check", path, "--fix").code == 0
    text = path.read_text()
    assert re.findall("        #(.*)", text) == [" no name", " for the old compiler", " as published"]
    assert "compiler\n        'preinstallopts'" in text and "{'app-1.0.tar.gz':" in text


@pytest.mark.slow
def test_a_backend_that_no_recipe_has_makes_a_bundle_too(site, ebmend):
    site.publish("flit_core", "3.12")
    path = single_package(site, files=project(backend=("flit_core.buildapi", "flit_core")))
    done = site.run(ebmend, "check", path, "--fix")
    assert done.code == 0 and "PythonBundle and added the extension flit_core 3.12" in done.json["fixed"][0], done.out
