"""Skips of tests that are copied or made as their file is loaded, in the ways that PyTorch's test files use."""

import pytest

from ebmend.patchgen.engine import again, generate
from ebmend.patchgen.header import PatchMetadata
from ebmend.patchgen.logs import FailedTest
from ebmend.patchgen.rule import NoMatchError
from ebmend.series.source_tree import open_source

ORIGINALS = """
import unittest

def make_test(function):
    def test(self):
        function(1, 2)
    return test

class FunctionTests(unittest.TestCase):
    @make_test
    def test_add(a, b):
        return a + b

    def test_plain(self):
        pass

class TestNN(unittest.TestCase):
    def test_written(self):
        pass

for name in ("Conv2d_groups", "Conv2d_strided"):
    setattr(TestNN, f"test_{name}", lambda self: None)

class TestFixed(unittest.TestCase):
    def test_one(self):
        pass

if __name__ == "__main__":
    unittest.main()
"""
COPIES = """
import test_it

def copied(cls, prefix="", suffix="", test_suffix=""):
    members = {name + test_suffix: getattr(cls, name) for name in dir(cls) if name.startswith("test_")}
    return type(prefix + cls.__name__ + suffix, (cls.__base__,), {**members, "setUp": cls.setUp})

for original in [test_it.FunctionTests]:
    for prefix, suffix in (("DynamicShapes", "_dynamic_shapes"), ("NonStrictExport", "_non_strict")):
        globals()[prefix + original.__name__] = copied(original, prefix, test_suffix=suffix)
del original

FunctionTestsWithCompiled = copied(test_it.FunctionTests, suffix="WithCompiled")
TestNNWithCompiled = copied(test_it.TestNN, suffix="WithCompiled")
"""


@pytest.fixture(autouse=True)
def files(project):
    project.write(ORIGINALS)
    project.write(COPIES, "test/test_copies.py")


def not_passed(project):
    outcomes = project.run() | project.run("test_copies")
    assert len(outcomes) == 15
    return {test: state for test, state in outcomes.items() if state != "passed"}


@pytest.mark.parametrize(
    "test",
    [
        "test_copies.py::DynamicShapesFunctionTests::test_add_dynamic_shapes",
        "test_copies.py::FunctionTestsWithCompiled::test_plain",
        "FunctionTestsWithCompiled::test_add",
        "NonStrictExportFunctionTests::test_plain_non_strict",
        "TestNN::test_Conv2d_groups",
        "FunctionTests::test_add",
        "FunctionTests::test_plain",
    ],
)
def test_a_test_is_skipped_and_none_of_its_copies_or_originals(project, test):
    project.mend("skip-test", test=test)
    assert not_passed(project) == {".".join(test.split("::")[-2:]): "skipped: it is broken"}


@pytest.mark.slow
def test_skips_by_id_hold_under_pytest_and_each_can_be_dropped(project):
    project.mend("skip-test", test="TestNN.test_Conv2d_groups", on_platform="linux")
    second = project.mend("skip-test", test=["TestNN.test_Conv2d_strided", "TestNN.test_on_another_machine"])
    assert b"+def _skip_by_id(" in second.data
    skipped = [test for test, state in project.pytest().items() if state != "PASSED"]
    assert skipped == ["TestNN::test_Conv2d_groups", "TestNN::test_Conv2d_strided"]


def test_a_name_that_cannot_be_confirmed_gets_a_note_and_one_that_cannot_exist_is_refused(project):
    assert "compare that with a log" in project.generate("skip-test", test="TestNN.test_Conv2d_groups").notes[0]
    with pytest.raises(NoMatchError):
        project.generate("skip-test", test="TestFixed.test_two")
    with open_source(project.root, project.settings) as sources:
        seen = [FailedTest("TestFixed.test_two")]
        assert not generate("skip-test", {}, sources, PatchMetadata("why"), failures=seen).notes


def test_making_a_patch_again_does_not_hide_that_its_test_is_gone(project):
    hidden, written = (project.generate("skip-test", test=f"TestNN.test_{n}") for n in ("Conv2d_groups", "written"))
    project.write(ORIGINALS.replace("test_written", "test_other"))
    with open_source(project.root, project.settings) as sources:
        assert again(hidden.data, sources).data == hidden.data
        with pytest.raises(NoMatchError):
            again(written.data, sources)
