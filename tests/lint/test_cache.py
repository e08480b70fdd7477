import os

import pytest

from ebmend.lint import cache
from ebmend.lint.recipe import RecipeLinter
from support.recipes import PATCH, sha256, write, write_recipe


@pytest.fixture
def repository(tmp_path, monkeypatch, lint):
    """A repository whose clean result is in the cache."""
    monkeypatch.setattr(cache, "_TOO_RECENT_NS", 0)
    root = tmp_path / "repo"
    write(root / "patches/d/demo/a.patch", PATCH)
    body = f"sources = ['s.tar']\npatches = ['a.patch']\nchecksums = [None, '{sha256(PATCH)}']"
    write_recipe(root / "easyconfigs/d/demo", body)
    assert lint(root) == []
    return root


def test_an_unchanged_recipe_is_not_read_again(repository, lint, monkeypatch):
    monkeypatch.delattr(RecipeLinter, "examine")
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
    [file] = (settings.cache_dir / "lint").iterdir()
    file.write_bytes(file.read_bytes().replace(b'"findings": []', b'"findings": [7]'))
    assert lint(repository) == []
