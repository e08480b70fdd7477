import random

import pytest

from ebmend.patch import align
from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import TreeEntry
from ebmend.patch.write import diff_file, diff_trees
from support.trees import contents, gnu_patch, read_folder, tree_of, write_folder


@pytest.mark.parametrize("variety", [2, 30, 10_000])
def test_diff_turns_the_old_file_into_the_new(variety, monkeypatch):
    monkeypatch.setattr(align, "_SMALL", 5)
    monkeypatch.setattr(align, "_WINDOW", 20)
    for seed in range(100):
        rng = random.Random(seed)
        old = [b"%d\n" % rng.randrange(variety) for _ in range(rng.randrange(1, 120))]
        new = list(old)
        for _ in range(rng.randrange(1, 6)):
            at = rng.randrange(len(new) + 1)
            new[at : at + rng.randrange(9)] = rng.choices([*old, b"new\n"], k=rng.randrange(9))
        before, after = b"".join(old), b"".join(new)[: rng.choice([None, -1])]
        outcome = apply(parse_patch(diff_file("f", before, after)), tree_of({"f": before}), ApplyOptions(level=1))
        assert (outcome.verdict, outcome.tree.read("f")) == ("clean", after), seed


def test_diff_of_a_file_whose_lines_repeat_has_only_the_changes():
    old = [b"0,\n"] * 10_000
    new = [b"1,\n" if number % 1000 == 500 else line for number, line in enumerate(old)]
    lines = diff_file("f", b"".join(old), b"".join(new)).splitlines()[2:]
    assert sum(line.startswith((b"-", b"+")) for line in lines) == 20


def test_gnu_patch_applies_the_diff_of_odd_names_and_kinds(tmp_path):
    files = {"line\nbreak": "one\n", "a space": "one\n", "empty": "", "link": TreeEntry("link", None, b"empty")}
    two = TreeEntry("file", 0o644, b"two\n")
    old = tree_of(files)
    new = old.changed({"line\nbreak": two, "a space": two, "empty": None, "link": two})
    assert gnu_patch(diff_trees(old, new), write_folder(tmp_path, files), 1)[0] == "clean"
    assert read_folder(tmp_path) == contents(new)
