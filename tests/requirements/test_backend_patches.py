"""`check --fix` patches out of pyproject.toml the metadata that the recipe's backend is too old for."""

import subprocess
import tomllib

import pytest

from ebmend import api
from support.collections import add_recipe
from support.package_index import OLD, PYTHON, project
from support.recipes import sha256, write

pytestmark = pytest.mark.slow

PYTHONS = [f"Programming Language :: Python :: 3.{minor}" for minor in (13, 14, 15)]


def patched(folder, files, patch):
    path = write(folder / "sources" / "pyproject.toml", files["pyproject.toml"])
    subprocess.run(["patch", "-p1", "-F0", "-i", patch], cwd=path.parent, check=True, capture_output=True)
    return tomllib.loads(path.read_text())


@pytest.mark.parametrize("listed", [repr(PYTHONS), "[\n" + "".join(f'  "{one}",  # too\n' for one in PYTHONS) + "]"])
def test_only_the_classifiers_that_the_backend_does_not_know_are_removed(site, ebmend, tmp_path, listed):
    site.provider("hatchling", "1.18", OLD, {"trove_classifiers": "2023.10.18", "hatchling": "1.18"})
    site.publish(
        "app", "1.0", files := project(backend=("hatchling.build", "hatchling"), more=f"classifiers = {listed}\n")
    )
    path = site.bundle("app", "1.0", build=[("hatchling", "1.18")])
    dry = site.run(ebmend, "check", path, "--fix", "--dry-run").json
    assert any("3.14` in pyproject.toml" in finding["message"] for finding in dry["findings"])
    assert not list(site.root.rglob("*.patch"))
    done = site.run(ebmend, "check", path, "--fix")
    assert done.code == 0 and len(done.json["fixed"]) == 1, done.out
    [patch] = site.root.rglob("app-1.0_unknown-classifier.patch")
    assert patched(tmp_path, files, patch)["project"]["classifiers"] == PYTHONS[:1]


def test_a_license_gets_its_old_form_if_no_newer_backend_can_be_had(site, ebmend, tmp_path):
    files = project(more="license = 'MIT'  # why\nlicense-files = [\n  'a]',  # b\n]\n")
    files["pyproject.toml"] = "[tool.other]\nlicense = 'stays'\n" + files["pyproject.toml"]
    site.publish("app", "1.0", files)
    archive = write(tmp_path / "app-1.0.tar.gz", site.archives["app", "1.0"])
    body = f"sources = [SOURCE_TAR_GZ]\nchecksums = ['{sha256(archive)}']"
    path = add_recipe(site.root, "app", "1.0", OLD, [PYTHON[OLD]], body=body)
    write(path, path.read_text().replace("'Bundle'", "'PythonPackage'"))
    done = site.run(ebmend, "check", path, "--fix")
    assert done.code == 0, done.out
    [patch] = site.root.rglob("app-1.0_old-license-syntax.patch")
    expected = {"tool": {"other": {"license": "stays"}}, "project": {"dependencies": [], "license": {"text": "MIT"}}}
    assert patched(tmp_path, files, patch) == expected


@pytest.mark.parametrize(
    ("path", "mark", "options"),
    [("python/pyproject.toml", "", {"start_dir": "python"}), ("pyproject.toml", "\ufeff", {})],
)
def test_the_patch_is_for_the_file_that_pip_reads(site, ebmend, tmp_path, path, mark, options):
    text = mark + project(backend=("hatchling.build", "hatchling"), more=f"classifiers = {PYTHONS}\n")["pyproject.toml"]
    site.provider("hatchling", "1.18", OLD, {"trove_classifiers": "2023.10.18", "hatchling": "1.18"})
    site.publish("lib", "1.0", {"pyproject.toml": "# another package\n", path: text})
    site.publish("app", "2.0")
    recipe = site.bundle("app", "2.0", [("lib", "1.0", options)], build=[("hatchling", "1.18")])
    done = site.run(ebmend, "check", recipe, "--fix")
    assert (done.code, done.json["refused"]) == (0, []), done.out
    [patch], file = site.root.rglob("lib-1.0_unknown-classifier.patch"), write(tmp_path / "tree" / path, text)
    subprocess.run(["patch", "-p1", "-F0", "-i", patch], cwd=tmp_path / "tree", check=True, capture_output=True)
    assert tomllib.loads(file.read_text())["project"]["classifiers"] == PYTHONS[:1]


@pytest.mark.parametrize(
    ("script", "code"), [(r"s/^license = \(.*\)/license = {text = \1}/", 1), ("/^license-files/d", 0)]
)
def test_no_patch_is_added_that_would_mislead_the_recipes_sed(site, ebmend, tmp_path, script, code):
    site.publish("app", "1.0", project(more="license = 'MIT'\nlicense-files = ['a']\n"))
    write(tmp_path / "sources" / "app-1.0.tar.gz", site.archives["app", "1.0"])
    command = f"sed -i '{script}' pyproject.toml && "
    body = f"sources = [SOURCE_TAR_GZ]\npreinstallopts = {command!r}"
    path = add_recipe(site.root, "app", "1.0", OLD, [PYTHON[OLD]], body=body)
    write(path, path.read_text().replace("'Bundle'", "'PythonPackage'"))
    done = site.run(ebmend, "check", path, "--fix")
    assert (done.code, len(done.json["refused"]), len(list(site.root.rglob("*.patch")))) == (code, code, 1 - code)
    assert ["by hand" in finding["hint"] for finding in done.json["findings"] if "77" in finding["message"]] == [
        True
    ] * code


@pytest.mark.parametrize(
    ("encoding", "more", "said"),
    [
        ("utf-8-sig", "", ["no byte order mark"]),
        ("latin-1", "", ["in UTF-8"]),
        ("utf-8", "", []),
        ("utf-8-sig", "preinstallopts = 'sed -i 1d pyproject.toml && '", []),
    ],
)
def test_a_pyproject_toml_that_pip_cannot_decode_is_an_error(site, ebmend, encoding, more, said):
    site.publish("app", "1.0", {"pyproject.toml": "# Zoë\n[project]\n".encode(encoding)})
    done = site.run(ebmend, "check", site.bundle("app", "1.0", more=more), "--all-sources")
    assert done.code == len(said) and all(words in done.json["findings"][0]["message"] for words in said), done.out


@pytest.mark.parametrize(
    ("more", "old", "new"),
    [
        ("license = 'MIT'\nlicense-files = [\n  'a',\n]\n", "", ""),
        (f"classifiers = {PYTHONS}\n", "", ""),
        ("classifiers = [\n" + "".join(f"  {one!r},\n" for one in PYTHONS) + "]\n", "", ""),
        ("license = 'MIT'\n", "Give the license", "Mine. Give the license"),
        ("license = 'MIT'\n", "text = 'MIT'", "file = 'COPYING'"),
        ("license = 'MIT'\n", "'MIT'}\n", "'MIT'}\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-one\n+two\n"),
        (f"classifiers = {PYTHONS}\n", "3.13', ]", "3.12', ]"),
    ],
)
def test_a_patch_is_dropped_for_a_new_release_only_if_all_of_it_is_ebmends(site, ebmend, more, old, new):
    site.provider("hatchling", "1.18", OLD, {"trove_classifiers": "2023.10.18", "hatchling": "1.18"})
    for version in ("1.0", "2.0"):
        site.publish("lib", version, project(more=more) | {"a.py": "one\n"})
        site.publish("app", version, project("lib"))
    path = site.bundle("app", "1.0", [("lib", "1.0")], build=[("hatchling", "1.18")])
    site.run(ebmend, "check", path, "--fix")
    [patch] = site.root.rglob("*.patch")
    assert old in patch.read_text()
    write(patch, patch.read_text().replace(old, new))
    [ported] = site.run(ebmend, "port", path, "--to=2.0", "--update-packages").json["recipes"]
    assert [entry.name for entry in api.read_recipe(ported["new"]).patches] == ([patch.name] if old else [])
