import json

import pytest

from ebmend.errors import EbmendError
from ebmend.patch.write import diff_file
from ebmend.patchgen.engine import generate
from ebmend.port.model import OriginalPatch, PortResult, Versions
from ebmend.port.series import port_series, ported_name
from ebmend.series.source_tree import open_source
from support.porting import BASE, FIXED, SKIPPED, VERSIONS, WRAPPED, diff, gnu, write
from support.shared import public_input


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ("import sys\n" + BASE, "kept"),
        (BASE.replace("'numbers'", "'figures'"), "refreshed"),
        (WRAPPED, "merged"),
    ],
)
def test_certain_cases_have_no_note(port, new, verdict):
    result, text = port(FIXED, new)
    assert (result.verdict, result.review, text) == (verdict, (), new.replace("start=0", "start=1"))
    assert [(hunk.file, hunk.line, hunk.verdict) for hunk in result.hunks] == [("t.py", 7, verdict)]
    assert (result.data == diff(BASE, FIXED)) == (verdict == "kept")


@pytest.mark.parametrize(
    ("patched", "new"),
    [
        (FIXED, FIXED),
        (FIXED, WRAPPED.replace("start=0", "start=1")),
        (FIXED, FIXED.replace("compute_total", "add_up")),
        (SKIPPED, SKIPPED.replace("'", '"')),
        (BASE.replace("import os\n", "import os\nimport re\n"), "import re\n" + BASE),
        (BASE.replace("test_sum", "test_total"), "import re\n" + BASE.replace("test_sum", "test_total")),
    ],
)
def test_upstream(port, patched, new):
    result, _ = port(patched, new)
    assert (result.verdict, result.review) == ("upstream", ())


def test_a_change_of_indentation_is_not_taken_for_upstream(port):
    old = "for item in all_items:\n    handle_one(item)\n    finish_everything()\n"
    result, text = port(old.replace("    finish", "finish"), old.replace("all_items", "some_items"), old)
    assert result.verdict == "refreshed"
    assert text.endswith("\nfinish_everything()\n")


def test_what_went_upstream_is_taken_out(port):
    result, text = port(FIXED.replace("width=10", "width=20"), FIXED)
    assert (result.verdict, text) == ("merged", FIXED.replace("width=10", "width=20"))
    assert [hunk.verdict for hunk in result.hunks] == ["upstream", "refreshed"]
    assert "is the rest still needed" in result.review[0]


def test_an_edit_on_the_same_line_is_merged_with_a_note(port):
    result, text = port(FIXED, BASE.replace("compute_total", "add_up"))
    assert (result.verdict, text) == ("merged", FIXED.replace("compute_total", "add_up"))
    assert "same lines" in result.review[0]


@pytest.mark.parametrize(
    ("patched", "new"),
    [
        (FIXED, BASE.replace("start=0", "start=2")),
        (BASE.replace("1e-7", "5e-7"), BASE.replace("1e-7", "1e-9")),
        (BASE.replace("'six'", "'six apples'"), BASE.replace("'six'", "'about six'")),
    ],
)
def test_conflict(port, patched, new):
    result, _ = port(patched, new)
    assert result.verdict == "conflict"
    assert result.review
    assert [title.split()[0] for title in result.conflict.splitlines()[1].split("|")] == ["old,", "new,", "old"]


def test_a_tolerance_that_upstream_raised_further(port):
    result, _ = port(BASE.replace("1e-7", "5e-7"), BASE.replace("1e-7", "1e-5"))
    assert result.verdict == "obsolete"
    assert "same limit" in result.review[0]


def test_a_removed_test_is_surely_obsolete(port):
    result, _ = port(SKIPPED, BASE[: BASE.index("    def test_sum")] + BASE[BASE.index("    def test_other") :])
    assert (result.verdict, result.review) == ("obsolete", ())


def test_a_removed_file_is_obsolete_with_a_note(port):
    result, _ = port(FIXED, {"other.py": "pass\n"})
    assert result.verdict == "obsolete"
    assert "file is gone" in result.review[0]


def test_a_moved_file(port):
    result, text = port(FIXED, {"new place/u.py": BASE}, read="new place/u.py")
    assert (result.verdict, result.review, result.level, text) == ("merged", (), 1, FIXED)


def test_a_function_that_moved_to_another_file(port):
    new = {"t.py": "import os\n", "u.py": BASE.replace("TestMath", "TestSums")}
    result, text = port(SKIPPED, new, read="u.py")
    assert (result.verdict, text) == ("merged", SKIPPED.replace("TestMath", "TestSums"))
    assert "TestSums.test_sum in u.py" in result.review[0]


def test_it_applies_in_another_scope(port):
    result, _ = port(BASE.replace("width=10", "width=20"), BASE.replace("TestMath", "TestSums"))
    assert result.verdict == "kept"
    assert "TestSums.test_other" in result.review[0]


def test_it_applies_in_another_c_function(port):
    body = "{\n  first_step(1);\n  second_step(2);\n  third_step(3);\n  fourth_step(4);\n}\n"
    old = "void start(int a)\n" + body
    result, _ = port(old.replace("(4)", "(5)"), {"a.c": old.replace("start", "stop")}, old, "a.c")
    assert "was in start and lands in stop" in result.review[0]


def test_the_old_version_number(port):
    result, _ = port(BASE + "FOLDER = 'demo-1.0'\n", BASE)
    assert (result.verdict, result.review) == ("kept", ("t.py:14: it writes the old version number 1.0",))


def test_a_version_that_it_sets_is_updated(port):
    result, text = port(BASE + "version = '1.0'\n", BASE)
    assert (result.verdict, text) == ("merged", BASE + "version = '2.0'\n")
    assert result.review


@pytest.mark.parametrize(("moved", "verdict"), [(False, "kept"), (True, "conflict")])
def test_a_doubled_definition(port, moved, verdict):
    new = BASE + "\n\ndef helper(path):\n    return read_all_lines(path)\n"
    patched = BASE.replace("class Test", "def helper():\n    return 1\n\n\nclass Test")
    result, _ = port(patched, {"u.py" if moved else "t.py": new})
    assert result.verdict == verdict
    assert "helper" in result.review[0]


def test_it_names_a_test_that_moved(port):
    result, _ = port(BASE.replace("os\n", "os\nSKIP = ['test_other']\n"), BASE.replace("test_other", "test_view"))
    assert "TestMath.test_other, which is gone" in result.review[0]


def test_a_merge_that_breaks_the_syntax_is_a_conflict(port):
    old = "call_something(\n    first_argument,\n    second_argument,\n)\n"
    new = old.replace(")\n", "    other_argument,\n)\n")
    result, _ = port(old.replace(")\n", "    third=3,\n)\n"), new, old)
    assert result.verdict == "conflict"
    assert "no longer parse" in result.review[0]


def test_crlf_and_latin_1(port):
    def dos(text):
        return ("# coding: latin-1\n# caf\xe9\n" + text).replace("\n", "\r\n")

    result, text = port(dos(FIXED), dos(WRAPPED), dos(BASE))
    assert (result.verdict, text) == ("merged", dos(WRAPPED.replace("start=0", "start=1")))


def test_patches_stack_and_create_files(tmp_path, settings):
    second = FIXED.replace("start=1", "start=5")
    patches = [diff(BASE, FIXED), diff(FIXED, second), diff(None, "x = 1\n", "n.py")]
    old, new = write(tmp_path / "old", BASE), write(tmp_path / "new", WRAPPED)
    results = port_series([OriginalPatch("p", data) for data in patches], old, new, VERSIONS, settings)
    assert [result.verdict for result in results] == ["merged", "merged", "kept"]
    for result in results:
        gnu(result.data, new)
    assert (new / "t.py").read_text() == WRAPPED.replace("start=0", "start=5")


def test_a_patch_that_does_not_fit_the_old_sources_has_a_note(tmp_path, settings):
    old, new = write(tmp_path / "old", "pass\n"), write(tmp_path / "new", BASE)
    (result,) = port_series([OriginalPatch("p", diff(BASE, FIXED))], old, new, VERSIONS, settings)
    assert result.verdict == "kept"
    assert "does not apply to the old sources" in result.review[0]


def test_a_generated_patch_is_made_again(tmp_path, settings):
    text = "class T:\n  def test_a(self):\n    with self.assertRaisesRegexWithHighlight(E, 'x', 'y'):\n      f()\n"
    old, new = write(tmp_path / "old", text), write(tmp_path / "new", text.replace("'x'", "'z'"))
    with open_source(old, settings) as sources:
        made = generate("highlight-to-regex", {}, sources)
    (result,) = port_series([OriginalPatch(made.name, made.data)], old, new, VERSIONS, settings)
    assert (result.verdict, result.review) == ("refreshed", ())
    gnu(result.data, new)
    assert "assertRaisesRegex(E, 'z')" in (new / "t.py").read_text()


def test_a_subfolder_outside_the_sources_is_refused(tmp_path, settings):
    tree = write(tmp_path / "old", BASE)
    with pytest.raises(EbmendError, match="outside"):
        port_series([OriginalPatch("p", diff(BASE, FIXED), folder="../x")], tree, tree, VERSIONS, settings)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Demo-0.9.1_fix-gcc-12.patch", "Demo-2.0_fix-gcc-12.patch"),
        ("demo-1.0-mkl.patch.gz", "demo-2.0-mkl.patch"),
        ("demo_fix.patch", "demo-2.0_fix.patch"),
    ],
)
def test_names(name, expected):
    assert ported_name(PortResult(name, "merged"), VERSIONS) == expected
    assert ported_name(PortResult(name, "kept"), VERSIONS) == name


@pytest.mark.slow
def test_the_command(tmp_path, ebmend):
    write(tmp_path / "old", BASE), write(tmp_path / "new", WRAPPED)
    (tmp_path / "demo-1.0_a.patch").write_bytes(diff(BASE, FIXED))
    args = "patch", "port", "demo-1.0_a.patch", "--old-source=old", "--new-source=new", "--new-version=2.0"
    assert ebmend(*args, "--output=out", "--dry-run").code == 0
    assert not (tmp_path / "out").exists()
    (entry,) = json.loads(ebmend(*args, "--output=out", "--format=json").out)["patches"]
    assert (entry["verdict"], entry["output"], entry["review"]) == ("merged", "out/demo-2.0_a.patch", [])
    (tmp_path / entry["output"]).write_text("mine")
    assert ebmend(*args, "--output=out").code == 2
    assert (tmp_path / entry["output"]).read_text() == "mine"
    write(tmp_path / "new", BASE.replace("start=0", "start=2"))
    assert ebmend(*args, "--dry-run").code == 1


@pytest.mark.slow
def test_the_highlight_patch_crosses_the_reformat_of_pytorch(settings):
    old, new, name = public_input("pytorch-1.13.1.gz"), public_input("pytorch-2.6.0.gz"), "test/jit/test_builtins.py"
    with open_source(old, settings) as sources:
        text = sources.read(name)
    patched = text.replace(b'WithHighlight(RuntimeError, "undefined value", "a")', b'(RuntimeError, "undefined value")')
    patch = OriginalPatch("highlight.patch", diff_file(name, text, patched))
    (result,) = port_series([patch], old, new, Versions("1.13.1", "2.6.0"), settings)
    assert (result.verdict, result.review) == ("merged", ())
    added = [line for line in result.data.splitlines() if line.startswith(b"+ ")]
    assert b"".join(added).count(b"assertRaisesRegex(") == patched.count(b'(RuntimeError, "undefined value")') > 0
