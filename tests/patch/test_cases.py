"""Small trees and patches, with the results that EasyBuild 5.4.1 and GNU patch 2.7.6 gave."""

import json
from pathlib import Path

import pytest

from ebmend.patch.apply import ApplyOptions
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.patch.write import diff_trees
from ebmend.series.attempt import attempt
from ebmend.sources.folder import FolderFiles, write_changes
from support.trees import gnu_patch, read_folder, tree_of, write_folder

CASES = json.loads(Path(__file__).with_name("patch-cases.json").read_text())


def entries(files):
    return {
        name: TreeEntry("link", None, file["link"].encode())
        if "link" in file
        else TreeEntry("file", 0o755 if file.get("executable") else 0o644, file["text"].encode("latin-1"))
        for name, file in files.items()
    }


def patch_of(case):
    return parse_patch(case["patch"].encode("latin-1"))


@pytest.mark.parametrize("name", CASES)
def test_result_is_that_of_easybuild(name, tmp_path):
    case = CASES[name]
    write_folder(tmp_path, entries(case["before"]))
    outcome = attempt(patch_of(case), Tree(FolderFiles(tmp_path)), ApplyOptions())
    write_changes(outcome.tree, tmp_path)
    if case["applies"]:
        verdict = "fuzz" if case["fuzz"] else "offset" if case["offset"] else "clean"
        fuzz = max((hunk.fuzz for hunk in outcome.hunks), default=0)
        assert (outcome.verdict, outcome.level, fuzz) == (verdict, case["level"], case["fuzz"])
    else:
        assert outcome.verdict in ("failed", "already-applied")
        assert outcome.problems or any(hunk.status != "applied" for hunk in outcome.hunks)
    assert read_folder(tmp_path) == entries(case.get("after", case["before"]))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["applies"]])
def test_diff_of_the_result_makes_the_same_change(name, tmp_path):
    case = CASES[name]
    before = tree_of(entries(case["before"]))
    diff = diff_trees(before, attempt(patch_of(case), before, ApplyOptions()).tree)
    verdict, said = gnu_patch(diff, write_folder(tmp_path, entries(case["before"])), 1)
    assert verdict == "clean", said
    assert read_folder(tmp_path) == entries(case.get("after", case["before"]))
