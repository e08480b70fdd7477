"""The searches through a release, which other processes may have prepared."""

import contextlib

import pytest

from ebmend.patch.tree import TreeEntry
from ebmend.port import release
from ebmend.port.line_index import LineIndex
from ebmend.port.tokens import line_key
from ebmend.series.source_tree import open_source
from support.archives import settled, write_archive

ONE = "def one():\n    return 'first'\n"
FILES = {"demo/a.py": ONE, "demo/b.py": "class Two:\n    pass\n", "demo/c.txt": ONE}
KEY = line_key('return  "first"')
OTHER = release.document("other.py", b'return "first"\n')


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
                found.line_index((".py",)).expect(lambda: [KEY])
                found.line_index((".py",)).prepare(stack)
        if request.param == "prepared":
            monkeypatch.setattr(type(found.sources), "searched", None)
        yield found


def test_searches_find_the_same_however_they_were_prepared(sources):
    view = sources.view("")
    assert (view.defining("one"), view.defining("Two"), view.defining("three")) == (["a.py"], ["b.py"], [])
    assert view.holders({KEY}, OTHER)[KEY] == ["a.py"]


def test_searches_see_the_patches_so_far(sources):
    assert sources.view("").defining("one") == ["a.py"]
    sources.view("").keep({"a.py": None, "new.py": TreeEntry("file", None, ONE.encode())})
    assert sources.view("").defining("one") == sources.view("").holders({KEY}, OTHER)[KEY] == ["new.py"]


def test_only_an_unforeseen_line_costs_another_pass():
    passes = []

    def files():
        passes.append(1)
        return [("a", b"expected_line\nsought_first\n"), ("b", b"  sought_first\nunforeseen_line\nits_neighbour\n")]

    index = LineIndex(files)
    index.expect(lambda: ["expected_line"])
    assert index.holders({"sought_first"}, [], {}) == {"sought_first": ["a", "b"]}
    assert (index.holders({"expected_line"}, [], {}), len(passes)) == ({"expected_line": ["a"]}, 1)
    patched = {"a": b"its_neighbour\n"}
    assert index.holders({"expected_line"}, [], patched) == {"expected_line": []}
    assert index.holders({"unforeseen_line"}, ["its_neighbour"], patched) == {"unforeseen_line": ["b"]}
    assert (index.holders({"its_neighbour"}, [], patched), len(passes)) == ({"its_neighbour": ["b", "a"]}, 2)
