import os

import pytest

from ebmend import cache
from ebmend.cache import load
from ebmend.lint.run import Linter
from support.recipes import PATCH, sha256, write, write_recipe


@pytest.fixture
def repository(tmp_path, monkeypatch, lint):
    """A repository whose clean result is in the cache."""
    monkeypatch.setattr(cache, "TOO_RECENT_NS", 0)
    root = tmp_path / "repo"
    write(root / "patches/d/demo/a.patch", PATCH)
    body = f"sources = ['s.tar']\npatches = ['a.patch']\nchecksums = [None, '{sha256(PATCH)}']"
    write_recipe(root / "easyconfigs/d/demo", body)
    assert lint(root) == []
    return root


def test_an_unchanged_recipe_is_not_read_again(repository, lint, monkeypatch):
    monkeypatch.delattr(Linter, "examine")
    assert lint(repository) == []


def rewrite_keeping_size_and_time(path, old, new):
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda root: rewrite_keeping_size_and_time(root / "patches/d/demo/a.patch", "ONE", "UNO"), "wrong-checksum"),
        (
            lambda root: rewrite_keeping_size_and_time(root / "easyconfigs/d/demo/demo-1.0.eb", "1.0", "1.1"),
            "file-name",
        ),
        (lambda root: (root / "patches/d/demo/a.patch").unlink(), "missing-patch"),
        (lambda root: write(root / "easyconfigs/demo/a.patch", "Other.\n" + PATCH), "shadowed-patch"),
        (lambda root: write(root / "easyconfigs/d/demo/checksums.json", '{"s.tar": "short"}'), "wrong-checksum"),
    ],
)
def test_any_change_that_matters_is_seen(repository, lint, change, rule):
    change(repository)
    assert rule in [finding.rule for finding in lint(repository)]


def test_a_damaged_cache_is_passed_over(repository, lint, settings):
    [file] = (settings.cache_dir / "lint").glob("*.json")
    file.write_bytes(file.read_bytes().replace(b"[[], ", b"[[7], "))
    assert b"[[7], " in file.read_bytes()
    assert lint(repository) == []


@pytest.mark.parametrize("content", [b"", b"\xff" * 9, b"[]", b'{"site": 1}', b"1\n[]"])
def test_a_cache_of_something_else_is_passed_over(repository, lint, settings, content):
    [file] = (settings.cache_dir / "lint").glob("*.json")
    file.write_bytes(content)
    assert lint(repository) == []
    assert load(file)


def test_results_for_files_that_are_gone_are_dropped(repository, lint, settings):
    (repository / "easyconfigs/d/demo/demo-1.0.eb").rename(repository / "easyconfigs/d/demo/other.eb")
    lint(repository)
    [file] = (settings.cache_dir / "lint").glob("*.json")
    assert b"other.eb" in file.read_bytes() and b'/demo-1.0.eb"' not in file.read_bytes()


def test_a_recipe_that_is_listed_as_a_patch_has_both_results(repository, lint):
    write_recipe(repository / "easyconfigs/d/demo", "patches = [('demo-1.0.eb', 1)]", version="2")
    assert lint(repository) == lint(repository)
