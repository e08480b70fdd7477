import pytest

from ebmend.patchgen.engine import again
from ebmend.patchgen.rule import NoMatchError
from ebmend.series.source_tree import open_source

CALL = "self.assertRaisesRegexWithHighlight"
TWO = f"""
class TestA(Case):
    def test_one(self):
        with {CALL}(E, "undefined value", "a"):
            pass
        with {CALL}(E, "undefined value", "a"):
            pass

    def test_two(self):
        with {CALL}(E, r"no \\w+", "x[0]"):
            pass
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('(E, "p", "t")', '(E, "p")'),
        ('(E, ("p"), ("t"),)', '(E, ("p"),)'),
        ('(E,\n  "p",\n  "t")', '(E,\n  "p")'),
        ('(\n  E,\n  "p",  # (a, b)\n  "t"\n  "u",\n)', '(\n  E,\n  "p",  # (a, b)\n)'),
        ('(E, "p",  # kept\n  "t")', '(E, "p",  # kept\n  )'),
        ('(E, highlight=f(1, 2), regex="p")', '(E, expected_regex="p")'),
        ('(E, "é→", "ü")  # ß', '(E, "é→")  # ß'),
    ],
)
def test_only_the_name_and_the_token_change(project, before, after):
    project.write(f"x = 'é'; {CALL}{before}\n".encode())
    project.mend("highlight-to-regex")
    assert project.read() == f"x = 'é'; self.assertRaisesRegex{after}\n"


@pytest.mark.parametrize(
    ("head", "encoding", "newline"),
    [
        ("", "utf-8-sig", "\r\n"),
        ("# coding: latin-1\n", "latin-1", "\n"),
        ("", "latin-1", "\r\n"),
        ("\f\n", "utf-8", "\n"),
    ],
)
def test_encodings_and_line_endings_are_kept(project, head, encoding, newline):
    def data(call):
        return f"{head}if 'é':\n\tf('é', {call})\n# end".replace("\n", newline).encode(encoding)

    project.write(data(f"{CALL}(\n\t\tE,\n\t\t'ü',\n\t\t'ß',\n\t)"))
    project.mend("highlight-to-regex")
    assert (project.root / "test/test_it.py").read_bytes() == data("self.assertRaisesRegex(\n\t\tE,\n\t\t'ü',\n\t)")


def test_files_and_tests_can_be_chosen(project):
    project.write(TWO)
    project.write(TWO.replace("TestA", "TestB"), "other/test_b.py")
    assert project.generate("highlight-to-regex", file=["other"]).files == ("other/test_b.py",)
    assert project.mend("highlight-to-regex", test=["TestA.test_two"]).tests == ("test/test_it.py::TestA::test_two",)
    assert project.read().count(CALL) == 2
    with pytest.raises(NoMatchError) as error:
        project.generate("highlight-to-regex", test=["TestA.test_two"])
    assert "TestA::test_one" in error.value.hint


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("RuntimeError: undefined value a:", '"undefined value a")'),
        ("RuntimeError: undefined value abc:", '"undefined value")'),
        ("undefined value b, not a", '"undefined value")'),
        ("no item x[0] here", r'r"no \w+ x\[0\]")'),
    ],
)
def test_the_token_is_appended_only_where_the_message_shows_it(project, log, expected):
    project.write(TWO)
    project.mend("highlight-to-regex", log=log)
    assert expected in project.read()


def test_a_traceback_vouches_for_its_own_call_also_when_the_patch_is_made_again(project):
    project.write(TWO)
    log = f'undefined value a:\n  File "/b/test/test_it.py", line 5, in test_one\n    {TWO.splitlines()[5].strip()}\n'
    first = project.generate("highlight-to-regex", log=log)
    project.write("import os\n" + TWO)
    with open_source(project.root, project.settings) as sources:
        project.apply(again(first.data, sources))
    assert ['value a"' in line for line in project.read().splitlines() if "undefined" in line] == [False, True]


def test_what_cannot_be_rewritten_is_named(project):
    project.write(TWO + f"{CALL}(*args)\n")
    project.write(f"print '{CALL}'\n", "old.py")
    notes = project.generate("highlight-to-regex").notes
    assert "old.py:1 cannot be parsed" in notes[0]
    assert "not spelt out" in notes[1]
