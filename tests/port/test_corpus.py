"""Searching many files at once."""

import random

from ebmend.port import corpus


def test_a_search_finds_the_files_that_hold_the_text_and_no_match_across_two(monkeypatch):
    monkeypatch.setattr(corpus, "_BATCH", 40)
    chance = random.Random(1)
    files = {str(n): bytes(chance.choices(b"ab", k=chance.randrange(12))) for n in range(200)}
    searched = corpus.Corpus()
    searched.batches = searched.fill(files.items())
    for needle in (b"a", b"abb", b"ababa", b"bbbbbbbb", b"c"):
        assert searched.containing(needle) == [path for path, data in files.items() if needle in data]
