"""Large and repetitive patches: applied with bounded work, or refused."""

import gzip
import random

import pytest

from ebmend.errors import EbmendError
from ebmend.patch import effort, text
from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.parse import MOST_BYTES, MOST_LINES, MOST_SECTIONS, parse_patch
from support.recipes import write
from support.trees import tree_of

HEAD = b"--- a/f\n+++ b/f\n"
CHANGE = HEAD + b"@@ -1 +1 @@\n-one\n+two\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("a.patch", lambda: b"\n" * (MOST_LINES + 1), "500,000 lines"),
        ("a.patch", lambda: CHANGE * (MOST_SECTIONS + 1), "20,000 sections"),
        ("a.patch.gz", lambda: gzip.compress(bytes(1 << 20)) * (MOST_BYTES >> 19), "64 MiB"),
        ("a.patch", lambda: b"".join(b"+++ %s%d\n" % (b"d/" * 1000, n) for n in range(50)) + CHANGE, "steps"),
        ("a.patch", lambda: (CHANGE + HEAD + b"@@ -1 +1 @@\n-two\n+one\n") * 40, "512 MiB"),
    ],
    ids=["lines", "sections", "unpacked", "deep-names", "opened"],
)
def test_patch_past_a_limit_is_refused(name, make, words, ebmend, tmp_path):
    file = write(tmp_path / "tree/f", b"one\n" + b"x" * (16 << 20))
    run = ebmend("patch", "apply", write(tmp_path / name, make()), "-d", file.parent, capped=True)
    assert (run.code, file.read_bytes()[:4]) == (2, b"one\n")
    assert words in run.out + run.err


@pytest.mark.slow
def test_failing_hunk_in_the_largest_file_of_empty_lines_fits_in_memory(ebmend, tmp_path):
    file = write(tmp_path / "tree/f", b"\n" * (32 << 20))
    run = ebmend("patch", "apply", write(tmp_path / "a.patch", CHANGE), "-d", file.parent, capped=True)
    assert (run.code, "does not fit" in run.out) == (1, True)


def fuzzy_hunks(lines):
    hunk = b"@@ -%d,3 +%d,3 @@\n gone\n-%s+new\n %s"
    return HEAD + b"".join(hunk % (at + 1, at + 1, *lines[at + 1 : at + 3]) for at in range(0, len(lines) - 3, 20))


@pytest.mark.parametrize("line", [lambda n: b"same\n", lambda n: b"line %d\n" % n], ids=["same", "unique"])
def test_hunks_that_need_fuzz_do_not_each_search_the_whole_file(line, monkeypatch):
    lines = list(map(line, range(10_000)))
    data = b"".join(lines)
    monkeypatch.setattr(effort, "MOST_SEARCHED", 30 * len(data))
    assert apply(parse_patch(fuzzy_hunks(lines)), tree_of({"f": data})).verdict == "fuzz"


def test_search_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(effort, "MOST_SEARCHED", 1000)
    with pytest.raises(EbmendError, match="takes a search"):
        apply(parse_patch(CHANGE), tree_of({"f": b"same\n" * 1000}), ApplyOptions(level=1))


@pytest.mark.parametrize("searches", [-1, 1000], ids=["index", "scan"])
def test_search_finds_the_closest_place(searches, monkeypatch):
    monkeypatch.setattr(text, "_SEARCHES_BEFORE_INDEX", searches)
    for seed in range(500):
        rng = random.Random(seed)
        lines = rng.choices([b"a\n", b"b\n", b"ab\n", b"\n"], k=rng.randrange(1, 40))
        wanted, guess, lowest = rng.choices(lines, k=rng.randrange(1, 4)), rng.randrange(45), rng.randrange(10)
        starts = [at for at in range(lowest, len(lines)) if lines[at : at + len(wanted)] == wanted]
        expected = min(starts, key=lambda at: (abs(at - guess), -at), default=None)
        assert text.FileLines(b"".join(lines), effort.WorkBudget()).closest(wanted, guess, lowest) == expected, seed
