"""The searches through a release, which other processes may have prepared."""

import contextlib

import pytest

from ebmend.patch.tree import TreeEntry
from ebmend.port import release
from ebmend.series.source_tree import open_source
from support.archives import settled, write_archive

FILES = {"demo/a.py": "def one():\n    return 'first'\n", "demo/b.py": "class Two:\n    pass\n", "demo/c.txt": "first"}


@pytest.fixture(params=["unprepared", "prepared", "failed to prepare"])
def sources(request, tmp_path, settings, monkeypatch):
    archive = write_archive(tmp_path / "demo-1.0.tar.gz", FILES)
    settled(archive)
    with contextlib.ExitStack() as stack:
        found = release.Release(stack.enter_context(open_source(archive, settings)))
        with monkeypatch.context() as only_in_the_forks:
            if request.param == "failed to prepare":
                only_in_the_forks.setattr(type(found.sources), "searched", None)
            if request.param != "unprepared":
                found.prepare_defining(stack)
                found.prepare_containing((".py",), stack)
        if request.param == "prepared":
            monkeypatch.setattr(type(found.sources), "searched", None)
        yield found


def test_searches_find_the_same_however_they_were_prepared(sources):
    view = sources.view("")
    assert (view.defining("one"), view.defining("Two"), view.defining("three")) == (["a.py"], ["b.py"], [])
    assert view.containing(b"first", "other.py") == ["a.py"]


def test_searches_see_the_patches_so_far(sources):
    assert sources.view("").defining("one") == ["a.py"]
    sources.view("").keep({"a.py": None, "new.py": TreeEntry("file", None, b"def one():\n    return 'first'\n")})
    assert sources.view("").defining("one") == sources.view("").containing(b"first", "other.py") == ["new.py"]
