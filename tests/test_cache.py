"""The cache stays within its bounds, and a damaged entry is not believed."""

import os

from ebmend import cache, fs
from support.recipes import write


class TestShelf:
    def filled(self, shelf, root, ages):
        for name, age in ages.items():
            path = shelf.entry(root, name)
            write(path / "file" if name == "folder" else path, bytes(10_000))
            os.utime(path, (path.stat().st_mtime - age,) * 2)

    def names(self, root):
        return sorted(path.name for path in (root / "shelf").glob("[!.]*"))

    def test_entries_that_were_used_longest_ago_go(self, tmp_path):
        shelf = cache.CacheArea("shelf", 35_000)
        self.filled(shelf, tmp_path, {"used": 900, "folder": 800, "old": 700, "young": 100, "new": 0})
        shelf.entry(tmp_path, "used")
        shelf.trim(shelf.entry(tmp_path, "new"))
        assert self.names(tmp_path) == ["new", "used", "young"]

    def test_new_entry_and_those_that_may_be_in_use_stay(self, tmp_path):
        shelf = cache.CacheArea("shelf", 0, spared=500)
        self.filled(shelf, tmp_path, {"old": 700, "young": 100, "new": 900})
        shelf.trim(tmp_path / "shelf/new")
        assert self.names(tmp_path) == ["new", "young"]

    def test_what_a_kill_left_long_ago_goes(self, tmp_path):
        shelf = cache.CacheArea("shelf", 1 << 30)
        old, running = (fs.partial_name(tmp_path / "entry").name for _ in range(2))
        self.filled(shelf, tmp_path, {old: 200_000, running: 10, "new": 0})
        shelf.trim(tmp_path / "shelf/new")
        assert [path.name for path in (tmp_path / "shelf").glob("*.part")] == [running]

    def test_what_is_long_unused_goes_even_if_there_is_room(self, tmp_path):
        shelf = cache.CacheArea("shelf", 1 << 30, kept=500)
        self.filled(shelf, tmp_path, {"used": 900, "old": 700, "young": 100})
        shelf.entry(tmp_path, "used")
        shelf.save(shelf.entry(tmp_path, "new"), 1)
        assert self.names(tmp_path) == ["new", "used", "young"]


def test_entry_is_read_back_as_it_was_or_not_at_all(tmp_path):
    cache.store(path := tmp_path / "entry", {"a": [1, "two"]})
    assert cache.load(path) == {"a": [1, "two"]}
    data = path.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            assert cache.load(write(path, damaged)) is None
