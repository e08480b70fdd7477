"""Seeded random patches, on which the engine must agree with GNU patch byte for byte.

EBMEND_TEST_ROUNDS raises the number of rounds for a longer run.
"""

import difflib
import os
import random
import shutil

import pytest

from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import TreeEntry
from ebmend.series.attempt import attempt
from support.trees import contents, gnu_patch, read_folder, tree_of, write_folder

ROUNDS = int(os.environ.get("EBMEND_TEST_ROUNDS", "250"))
NAMES = ["f", "long-name", "d/f", "d/other", "d/e/g"]
EPOCH = "\t1970-01-01 00:00:00.000000000 +0000"


def some_line(rng):
    return rng.choice(["\n", "}\n", "-- x\n", "\ty\n"]) if rng.random() < 0.4 else f"step {rng.randrange(8)}\n"


def some_lines(rng, least=0, most=30):
    return [some_line(rng) for _ in range(rng.randrange(least, most))]


def edited(rng, lines, edits):
    lines = list(lines)
    for _ in range(edits):
        at = rng.randrange(len(lines) + 1)
        lines[at : at + rng.randrange(3)] = some_lines(rng, 0, 3)
    return lines


def cut_newline(rng, lines):
    return [*lines[:-1], lines[-1][:-1] or "z"] if lines and rng.random() < 0.4 else lines


def diff(old, new, before="a/f", after="b/f", context=3, form=difflib.unified_diff):
    lines = form(old, new, before, after, n=context)
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)


def drifted(rng):
    old = some_lines(rng, 1, 50)
    patch = diff(old, edited(rng, old, rng.randrange(1, 6)), context=rng.choice([0, 1, 2, 3, 3, 3, 5]))
    return {"f": "".join(edited(rng, old, rng.randrange(6)))}, patch


def far_off(rng):
    old = some_lines(rng, 10, 60)
    patch = diff(old, edited(rng, old, 4), context=rng.choice([0, 1, 2, 3]))
    cut = rng.randrange(len(old))
    return {"f": "".join(rng.choice([old[cut:] + old[:cut], old[cut:], old[:cut] + old, old + old[cut:]]))}, patch


def without_newlines(rng):
    old = some_lines(rng, 0, 8)
    patch = diff(cut_newline(rng, old), cut_newline(rng, edited(rng, old, 2)), context=rng.randrange(4))
    return {"f": "".join(cut_newline(rng, edited(rng, old, rng.randrange(2))))}, patch


def context_form(rng):
    old = some_lines(rng)
    patch = diff(old, edited(rng, old, 3), context=rng.randrange(1, 4), form=difflib.context_diff)
    return {"f": "".join(edited(rng, old, rng.randrange(3)))}, patch


def damaged(rng):
    old = some_lines(rng, 5, 40)
    lines = diff(old, edited(rng, old, 3), context=rng.randrange(1, 4)).splitlines(keepends=True) or ["x\n"]
    for _ in range(rng.randrange(1, 3)):
        at = rng.randrange(len(lines))
        lines[at : at + 1] = rng.choice(
            [
                [],
                [lines[at]] * 2,
                [lines[at], rng.choice(["\n", "# note\n", "text\n", "\\ No newline\n", "+more\n", "Index: b/f\n"])],
                [lines[at].lstrip(" ")],
                [lines[at].replace("\n", "\r\n")],
            ]
        )
        lines = lines or ["x\n"]
    patch = "".join(lines)
    patch = rng.choice([patch] * 5 + [patch[:-1], patch.replace("\n", "\r\n"), "".join("  " + line for line in lines)])
    return {"f": "".join(old)}, patch


def shuffled(rng):
    old = some_lines(rng, 20, 50)
    head, *hunks = diff(old, edited(rng, old, 4), context=rng.randrange(4)).split("@@ -")
    if hunks:
        hunks.insert(rng.randrange(len(hunks)), rng.choice(hunks) if rng.random() < 0.3 else hunks.pop()) if hunks[
            1:
        ] else 0
    return {"f": "".join(edited(rng, old, rng.randrange(3)))}, "@@ -".join([head, *hunks])


def several_files(rng):
    """Files that are changed, made, deleted, renamed and copied, by patches that do not always fit."""
    state = {name: some_lines(rng, 0, 5) for name in rng.sample(NAMES, 3)}
    files = {name: "".join(lines) for name, lines in state.items()}
    if rng.random() < 0.1:
        files["link"] = TreeEntry("link", None, b"d")
    git, patch = rng.random() < 0.6, ""
    for _ in range(rng.randrange(1, 4)):
        name = other = rng.choice([*state, *state, *NAMES, "link/f"])
        old = state.get(name, [])
        action = rng.choice(["edit", "edit", "create", "delete", "other", *(["rename", "copy", "mode"] if git else [])])
        new, details = edited(rng, old, rng.randrange(action == "edit", 2)), ""
        if action in ("create", "rename", "copy", "other"):
            other = rng.choice([*NAMES, *((set(NAMES) - set(state) and sorted(set(NAMES) - set(state)) * 3) or [])])
        before, after = f"a/{name}", f"b/{other}"
        if action == "create":
            name, old, new, details = other, [], some_lines(rng, 0, 3), f"new file mode 100{rng.choice([644, 755])}\n"
            before = "/dev/null" if git else rng.choice(["/dev/null", f"a/{name}", f"a/{name}{EPOCH}"])
            details += "index 0000000..e69de29\n" * (not new)
        elif action == "delete":
            new, details = [], "deleted file mode 100644\n" + "index e69de29..0000000\n" * (not old)
            after = "/dev/null" if git else rng.choice(["/dev/null", after, after + EPOCH])
        elif action in ("rename", "copy"):
            details = f"{action} from {name}\n{action} to {other}\n"
        elif action == "mode":
            details = "old mode 100644\nnew mode 100755\n"
        patch += f"diff --git a/{name} b/{other}\n{details}" * git + diff(old, new, before, after)
        if action in ("delete", "rename"):
            state.pop(name, None)
        if action != "delete":
            state[other] = new
    return files, patch


def normal_form(rng):
    old = some_lines(rng, 1, 10)
    new, patch = edited(rng, old, 2), "--- a/f\n+++ b/f\n"
    for verb, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if verb != "equal":
            before, after = (f"{start + 1},{end}" if end - start > 1 else end for start, end in ((a, b), (c, d)))
            letter = {"replace": "c", "insert": "a", "delete": "d"}[verb]
            patch += f"{before}{letter}{after}\n"
            patch += "".join(f"< {line}" for line in old[a:b]) + "---\n" * (verb == "replace")
            patch += "".join(f"> {line}" for line in new[c:d])
    return {"f": "".join(edited(rng, old, rng.randrange(2)))}, patch


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [drifted, far_off, without_newlines, context_form, normal_form, damaged, shuffled, several_files]
)
def test_engine_agrees_with_gnu_patch(make, tmp_path):
    applied = 0
    for seed in range(ROUNDS):
        files, text = make(random.Random(seed))
        patch = parse_patch(text.encode())
        if patch.unmodelled:
            continue
        root = write_folder(tmp_path / "tree", files)
        expected, output = gnu_patch(patch.data, root, 1)
        outcome = apply(patch, tree_of(files), ApplyOptions(level=1))
        case = f"seed {seed}\n{files}\n{text}\n{output.decode()}\n{outcome.hunks}\n{outcome.problems}"
        assert outcome.verdict.replace("already-applied", "failed") == expected, case
        assert contents(outcome.tree) == (read_folder(root) if outcome.applied else contents(tree_of(files))), case
        applied += outcome.applied
        shutil.rmtree(root)
    assert ROUNDS / 10 < applied < ROUNDS


@pytest.mark.parametrize(
    "text",
    [
        "--- a/f\n1c1\n---\n> x\n2a3\n> y\n",
        "--- a/f\n1,a2\n> x\n2d2\n< two\n",
        "--- a/f\n 1c1\n< one\n---\n> x\n",
        "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-one\n+x\n- --- a/f\n@@ -2 +2 @@\n-two\n+y\n",
        "*** a/f\n--- b/f\n***************\n*** 1,5 ****\n--- 1,3 ----\n  one\n+ x\n  two\n",
        "*** a/f\n--- b/f\n***************\n*** 1,2 ****\n  one\n! two\n--- 1 ----\n",
        "--- /dev/null\n--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+x\n",
        "diff --git a/g b/g\nindex 0000000..e69de29\n",
        "diff --git a/f b/g/\ncopy from f\ncopy to g\n",
        f"--- /dev/null\n+++ b/{'n' * 256}\n@@ -0,0 +1 @@\n+x\n",
    ],
    ids=range(10),
)
def test_rare_form_gets_the_result_of_gnu_patch(text, tmp_path):
    files = {"f": "one\ntwo\n"}
    expected, _ = gnu_patch(text.encode(), write_folder(tmp_path, files), 1)
    outcome = attempt(parse_patch(text.encode()), tree_of(files), ApplyOptions(level=1))
    assert outcome.verdict.replace("already-applied", "failed") == expected
    assert not outcome.applied or contents(outcome.tree) == read_folder(tmp_path)
