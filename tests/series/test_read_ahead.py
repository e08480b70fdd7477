"""Another process takes a new archive into the cache."""

import os

import pytest

from ebmend.lint.check import check_recipe
from ebmend.progress import SILENT
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.requirements.reading import NeedReader
from ebmend.series import read_ahead
from ebmend.series.check import check_series
from ebmend.series.scope import CheckScope
from ebmend.sources import archive
from support.archives import settled, write_archive
from support.checking import change, verdicts_of
from support.collections import add_recipe, add_toolchains
from support.recipes import write, write_recipe

RENAME = "Move it.\ndiff --git a/src/old.txt b/src/new.txt\nrename from src/old.txt\nrename to src/new.txt\n"


@pytest.fixture
def finder(tmp_path, eb_info, settings, monkeypatch):
    monkeypatch.setattr(read_ahead, "_LEAST_BYTES", 0)
    monkeypatch.setattr(read_ahead, "cpu_count", lambda: 2)
    files = {"demo/README": "", "demo/src/f.txt": "one\n", "demo/src/old.txt": "old\n"}
    settled(write_archive(tmp_path / "demo.tar.gz", files))
    write(tmp_path / "a.patch", change("src/f.txt"))
    write(tmp_path / "b.patch", RENAME)
    path = write_recipe(tmp_path, "sources = ['demo.tar.gz']\npatches = ['a.patch', ('b.patch', 1)]\n")
    return FileFinder(read_recipe(path, eb_info.vocabulary), eb_info.site, settings)


def reads_ahead(finder, settings):
    folder = finder.recipe.path.parent
    names = read_ahead.files_named_by([*folder.glob("*.patch"), folder / "absent.patch"])
    with read_ahead.ReadAhead(folder / "demo.tar.gz", lambda: names, settings, SILENT) as reading:
        return reading.is_reading


def test_what_was_read_ahead_is_not_read_again(finder, settings, monkeypatch):
    assert reads_ahead(finder, settings)
    monkeypatch.delattr(archive, "members")
    assert verdicts_of(check_series(finder, settings, CheckScope())) == ["clean", "clean"]
    assert not reads_ahead(finder, settings)


def test_a_damaged_archive_is_reported_by_the_check_itself(finder, settings, tmp_path):
    source = tmp_path / "demo.tar.gz"
    source.write_bytes(source.read_bytes()[:-20])
    assert reads_ahead(finder, settings)
    patches = check_series(finder, settings, CheckScope()).patches
    assert [patch.verdict for patch in patches] == ["unchecked", "unchecked"]
    assert "cannot be read" in patches[0].problems[0].message


@pytest.mark.usefixtures("finder")
@pytest.mark.parametrize("other_process", ["reads", "fails"])
def test_a_first_check_finds_the_requirements_that_a_patch_adds(
    tmp_path, eb_info, settings, monkeypatch, other_process
):
    root, python = add_toolchains(tmp_path / "repo"), ("Python", "3.12.3")
    add_recipe(root, *python, "GCCcore/13.3.0")
    path = add_recipe(
        root, "demo", "1", "GCCcore/13.3.0", [python], body="sources = ['d.tar.gz']\npatches = ['a.patch']\n"
    )
    path.write_text(path.read_text().replace("'Bundle'", "'PythonPackage'"))
    write(path.with_name("a.patch"), change("setup.py", "setup()", "setup(install_requires=['rare'])"))
    settled(write_archive(path.with_name("d.tar.gz"), {"demo/setup.py": "setup()\n"}))
    read, readers, main = NeedReader._read, tmp_path / "readers", os.getpid()

    def noting_the_process(self, part):
        assert other_process == "reads" or os.getpid() == main
        with readers.open("a") as file:
            file.write("main\n" if os.getpid() == main else "other\n")
        return read(self, part)

    monkeypatch.setattr(NeedReader, "_read", noting_the_process)
    checked = check_recipe(path, eb_info, settings, CheckScope())
    assert verdicts_of(checked.series) == ["clean"]
    assert ["rare" in found.message for found in checked.findings if found.rule == "unmet-requirement"] == [True]
    assert readers.read_text() == ("other\n" if other_process == "reads" else "main\n")
