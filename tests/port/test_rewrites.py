"""Upstream has rewritten, reordered or moved what is around the patch's lines."""

import random

import pytest

from support.porting import BASE, SKIPPED

NEEDS = 'needs = [\n  "numpy>=1.21",\n  "paramiko~=3.0",\n  "psutil~=5.6",\n  "tabulate~=0.8",\n]\n'
CHECKED = "import os\nimport sys\n\n\ndef test_it():\n    check_the_result(os.sep)\n"


def without(text, line):
    return text.replace(line, "", 1)


def test_a_line_that_upstream_moved_is_still_removed(port):
    line = '  "paramiko~=3.0",\n'
    new = without(NEEDS, line).replace("]", line + "]")
    result, text = port(without(NEEDS, line), {"p.toml": new}, NEEDS, "p.toml")
    assert (result.verdict, text) == ("merged", without(NEEDS, line))
    assert "moved what it removes" in result.review[0]


def test_a_line_that_upstream_moved_and_edited_is_not_surely_gone(port):
    line = '  "paramiko~=3.0",\n'
    new = without(NEEDS, line).replace("]", line.replace("3.0", "3.1") + "]")
    result, _ = port(without(NEEDS, line), {"p.toml": new}, NEEDS, "p.toml")
    assert "may live on at p.toml:5" in result.review[0]


def test_edited_lines_are_followed_one_by_one(port):
    old = "CXX = g++\nCXXFLAGS = -fopenmp -Wall -O3\nall: program\n"
    new = "CXX = g++\nOPENMP ?= -fopenmp\nCXXFLAGS = $(OPENMP) -Wall -O3\nall: program\n"
    result, text = port(old.replace(" = ", " ?= "), {"Makefile": new}, old, "Makefile")
    assert (result.verdict, text) == ("merged", new.replace(" = ", " ?= "))
    assert result.review


def test_lines_are_commented_out_as_upstream_has_them(port):
    line = "    assert(is_missing(name) == False)\n"
    old = f"def test_it():\n    prepare_the_file()\n{line}    remove_the_file()\n"
    new = old.replace(line, "    assert is_missing(name) == False\n")
    result, text = port(old.replace(line, "#" + line), new, old)
    assert (result.verdict, text) == ("merged", new.replace("    assert", "#    assert"))
    assert result.review


@pytest.mark.parametrize(
    ("patched", "new", "is_sure"),
    [
        ('glob(a.h "vsx/vectors.h" z.h)', 'glob(b.h a.h "vsx/vectors.h" "sve/vectors.h" y.h)', True),
        ("glob(a.h QUIET z.h)", "glob(a.h QUIET\n  SORTED y.h)", False),
    ],
)
def test_edits_are_found_in_a_rewritten_line(port, patched, new, is_sure):
    result, _ = port(patched + "\n", {"a.cmake": new + "\n"}, "glob(a.h z.h)\n", "a.cmake")
    assert (result.verdict, not result.review) == ("upstream", is_sure)


@pytest.mark.parametrize(("body", "is_sure"), [("assert len(os.sep) == 1", True), ("assert len(os.sep) < 2", False)])
def test_a_function_that_upstream_added_elsewhere_is_not_doubled(port, body, is_sure):
    new = CHECKED.replace("def test_it", f"def test_length():\n    {body}\n\n\ndef test_it")
    result, _ = port(CHECKED + "\n\ndef test_length():\n    assert len(os.sep) == 1\n", new, CHECKED)
    assert (result.verdict, not result.review) == ("upstream", is_sure)


@pytest.mark.parametrize(("decorator", "is_sure"), [("@slow_test", True), ("@skip_on_arm", False)])
def test_a_skip_is_certain_unless_upstream_added_one(port, decorator, is_sure):
    old = BASE.replace("    def test_sum", "    @with_numbers\n    def test_sum")
    patched = old.replace("    def test_sum", "    @skip('broken')\n    def test_sum")
    result, text = port(patched, old.replace("@with_numbers", decorator), old)
    assert (text, not result.review) == (patched.replace("@with_numbers", decorator), is_sure)


def test_an_import_goes_where_its_user_needs_it(port):
    patched = CHECKED.replace("import sys", "import platform\nimport sys").replace("os.sep", "platform.machine()")
    new = "from __future__ import annotations\nfrom a import (\n    b,\n)\n" + CHECKED[CHECKED.index("\n\n\n") + 1 :]
    result, text = port(patched, new, CHECKED)
    assert (result.verdict, result.review) == ("refreshed", ())
    assert text.startswith("from __future__ import annotations\nimport platform\nfrom a")


def test_an_import_goes_when_its_user_does(port):
    patched = SKIPPED.replace("import os\n", "import os\nfrom unittest import skip\n")
    result, _ = port(patched, BASE[: BASE.index("    def test_sum")] + BASE[BASE.index("    def test_other") :])
    assert (result.verdict, result.review) == ("obsolete", ())


def test_lines_follow_the_assignment_that_they_amend(port):
    line, function = "SEARCH_PATH = [default_folder()]\n", "def search_folders():\n    return list_of_folders()\n"
    old, added = f"import os\n{line}{function}", "SEARCH_PATH += site_folders()\n"
    result, text = port(old.replace(line, line + added), f"import os\n{function}{line}", old)
    assert (text, bool(result.review)) == (f"import os\n{function}{line}{added}", True)


def test_a_patch_that_is_mostly_upstream_is_dropped_with_a_note(port):
    old = "".join(f"setting_number_{n} = 1\nuntouched_number_{n} = 0\n" for n in range(4))
    patched = old.replace("= 1", "= 2")
    result, _ = port(patched, patched.replace("3 = 2", "3 = 7"), old)
    assert result.verdict == "upstream"
    assert "3 of its 4 changes are upstream" in result.review[0]
    assert "setting_number_3 = 7" in result.conflict


def test_lines_between_neighbours_that_were_indented_apart_get_a_note(port):
    old = "from wheel import WheelFile\nfrom tools import everything\n"
    new = "if building():\n    from wheel import WheelFile\nfrom tools import everything\n"
    result, _ = port(old.replace("from tools", "register_plugins()\nfrom tools"), new, old)
    assert result.carried
    assert result.review


@pytest.mark.parametrize(("added", "written"), [("'LIBS'", '"LIBS"'), ("""'a "b"'""", """'a "b"'""")])
def test_added_strings_get_the_quotes_that_upstream_changed_to(port, added, written):
    old = "for name in ['SYSTEMROOT', 'PATH']:\n    copy_the_variable(name)\n"
    new = old.replace("'", '"')
    result, text = port(old.replace("]", f", {added}]"), new, old)
    assert (result.review, text) == ((), new.replace("]", f", {written}]"))


def test_a_blank_line_that_upstream_added_in_a_reformat_is_not_doubled(port):
    old = "prepare_everything('a')\nfinish_everything(1, 2)\n"
    result, _ = port(old.replace("fin", "\nfin"), 'prepare_everything(\n    "a"\n)\n\nfinish_everything(1, 2)\n', old)
    assert (result.verdict, result.review) == ("upstream", ())


def test_half_of_a_comment_is_not_carried(port):
    gone = "void first_function();\nvoid second_function();\n"
    old = f"{gone}int the_middle_value;\nint the_last_value;\n"
    patched = old.replace("void second", "/*\nvoid second").replace("int the_last", "*/\nint the_last")
    result, _ = port(patched, {"a.c": without(old, gone)}, old, "a.c")
    assert result.verdict == "conflict"


@pytest.mark.parametrize("seed", range(60))
def test_what_has_no_note_is_right(port, seed):
    """Lines keep their number through upstream's edits, which tells what the result must be."""
    rng = random.Random(seed)
    old = [f"option_{rng.getrandbits(48):x}_{number} = value({number})\n" for number in range(12)]
    at = rng.randrange(len(old))
    line, written = old[at], rng.choice([[], [old[at].replace("value", "other")], ["added_by_patch = 1\n", old[at]]])
    new = list(old)
    for step in range(rng.randrange(1, 4)):
        place = min(max(at + rng.randint(-2, 2), 0), len(new) - 1)
        moved = new.pop(place)
        if rng.random() < 0.6:
            new.insert(rng.randrange(len(new)), moved)
        elif moved == line or rng.random() < 0.5:
            new[place:place] = [moved, f"added_by_upstream_{step} = 1\n"]
    result, text = port("".join(old[:at] + written + old[at + 1 :]), "".join(new), "".join(old))
    expected = [item for one in new for item in (written if one == line else [one])]
    assert result.review or sorted((text or "").splitlines(keepends=True)) == sorted(expected)
