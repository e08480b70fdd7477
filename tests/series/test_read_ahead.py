"""Another process takes a new archive into the cache."""

import pytest

from ebmend.progress import SILENT
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.series import read_ahead
from ebmend.series.check import check_series
from ebmend.series.scope import CheckScope
from ebmend.sources import archive
from support.archives import settled, write_archive
from support.checking import change, verdicts_of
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
