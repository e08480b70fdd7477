import pytest

from ebmend.patchgen.rule import NoMatchError

MARKED = """
import unittest

class TestA(unittest.TestCase):
    @unittest.expectedFailure  # until it is mended
    def test_one(self):
        pass

    def test_two(self):
        pass
"""


def test_an_unexpected_success_becomes_a_pass(project):
    project.write(MARKED)
    assert project.run()["TestA.test_one"] == "xpassed"
    project.mend("unmark-xfail", test=next(line for line in project.log.splitlines() if "UNEXPECTED" in line))
    assert set(project.run().values()) == {"passed"}


def test_an_unmarked_test_is_told_of_the_marked_ones(project):
    project.write(MARKED)
    with pytest.raises(NoMatchError) as error:
        project.generate("unmark-xfail", test="TestA.test_two")
    assert "TestA::test_one" in error.value.hint


def test_pytests_mark_on_several_variants_goes_only_when_asked(project):
    project.write(
        """
        import pytest

        @pytest.mark.xfail(
            strict=True,
        )
        @pytest.mark.parametrize("n", [1, 2])
        def test_n(n): pass
        """
    )
    with pytest.raises(NoMatchError, match="also covers other tests"):
        project.generate("unmark-xfail", test="test_it.py::test_n[1]")
    project.mend("unmark-xfail", test="test_it.py::test_n[1]", all_variants=True)
    assert set(project.pytest().values()) == {"PASSED"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{ENTRY}", "set()"),
        ("(skip('b'), ENTRY)", "(skip('b'),)"),
        ("[ENTRY, skip('b')]", "[skip('b')]"),
        ("(ENTRY,)", "()"),
    ],
)
def test_a_table_keeps_its_type_when_an_entry_goes(project, before, after):
    text = "class TestA(Case):\n    @skipOps(TABLE)\n    def test_it(self, device, op): pass\n"
    project.write(text.replace("TABLE", before.replace("ENTRY", "xfail('a.b', device_type='cpu')")))
    project.mend("unmark-xfail", test="TestACPU.test_it_a_b_cpu")
    assert project.read() == text.replace("TABLE", after)
