"""Verdicts come from the cache only while nothing that went into them has changed."""

import pytest

from ebmend.series.check import SeriesChecker
from support.archives import settled, write_archive
from support.checking import change, series_of, verdicts_of
from support.recipes import write, write_recipe

BODY = "sources = ['demo.tar.gz']\npatches = [('a.patch', {level}), ('b.patch', 1)]\n"


@pytest.fixture
def recipe(tmp_path):
    write_archive(tmp_path / "demo.tar.gz", {"demo/f.txt": "one\n", "demo/src/f.txt": "two words\n"})
    write(tmp_path / "a.patch", change("f.txt"))
    settled(write(tmp_path / "b.patch", change("src/f.txt", "two word")))
    return write_recipe(tmp_path, BODY.format(level=1))


def test_second_check_gives_the_same_result_and_tries_no_patch(recipe, eb_info, settings, monkeypatch):
    first = series_of(recipe, eb_info, settings)
    assert verdicts_of(first) == ["clean", "failed"]
    assert first.patches[1].hunks[0].nearest
    monkeypatch.delattr(SeriesChecker, "try_item")
    assert series_of(recipe, eb_info, settings) == first


CHANGES = {
    "patch": lambda folder: write(folder / "a.patch", change("f.txt", "eno")),
    "archive": lambda folder: write_archive(folder / "demo.tar.gz", {"demo/f.txt": "eno\n"}),
    "level": lambda folder: write_recipe(folder, BODY.format(level=0)),
}


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_is_seen(recipe, eb_info, settings, what):
    assert verdicts_of(series_of(recipe, eb_info, settings))[0] == "clean"
    settled(CHANGES[what](recipe.parent))
    assert verdicts_of(series_of(recipe, eb_info, settings))[0] == "failed"


def test_a_source_that_is_gone_leaves_the_patches_unchecked(recipe, eb_info, settings):
    series_of(recipe, eb_info, settings)
    (recipe.parent / "demo.tar.gz").unlink()
    assert verdicts_of(series_of(recipe, eb_info, settings)) == ["unchecked", "unchecked"]


def test_a_folder_of_sources_is_read_each_time(recipe, eb_info, settings, tmp_path):
    for text, verdict in (("one\n", "clean"), ("eno\n", "failed")):
        write(tmp_path / "demo/f.txt", text)
        assert verdicts_of(series_of(recipe, eb_info, settings, source=tmp_path / "demo"))[0] == verdict
