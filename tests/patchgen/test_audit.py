"""`patch audit` without a build."""

import pytest

from ebmend import api
from support.porting import diff
from support.porting import write as write_files
from support.recipes import write, write_recipe
from support.shared import public_input

TESTS = """\
import unittest

class TestGradients(unittest.TestCase):
    def test_twice(self):
        self.assertTrue(1)

    @unittest.skip("upstream")
    def test_off(self):
        pass

    def test_twice(self):
        self.assertTrue(2)

class TestFwd(TestGradients):
    def test_forward(self):
        self.assertTrue(TEST_MKL)
"""
ENTRY = """\
        DecorateInfo(
            unittest.skip("why"),
            "{}",
            "{}",
        ),
"""
OPS = "op_db = [\n    OpInfo('det', skips=(\n" + ENTRY.format("TestFwd", "test_off") + "    )),\n]\n"
FILES = {"test/test_it.py": TESTS, "ops.py": OPS, "test/test_slow.py": "a = 1\n", "test/test_base.py": "a = 1\n"}
FILES["test/test_user.py"] = "from test_base import a\n"
FIRST, SKIP = "skips=(\n", '    @unittest.skip("ours")\n'
CASES = {
    "moved": ("ops.py", FIRST, FIRST + ENTRY.format("TestGradients", "test_forward"), "TestFwd::test_forward"),
    "no-class": ("ops.py", FIRST, FIRST + ENTRY.format("TestGone", "test_off"), "no class TestGone"),
    "inherited": ("ops.py", FIRST, FIRST + ENTRY.format("TestFwd", "test_twice"), None),
    "retargeted": ("ops.py", '"test_off"', '"test_gone"', None),
    "replaced": ("test/test_it.py", "True(1)", "True(3)", "again at line 11"),
    "replacing": ("test/test_it.py", "True(2)", "True(3)", None),
    "second-skip": ("test/test_it.py", "    def test_off", SKIP + "    def test_off", "already"),
    "skip": ("test/test_it.py", "    def test_forward", SKIP + "    def test_forward", None),
    "import": ("test/test_it.py", "import unittest\n", "import unittest\nfrom a import TEST_MKL\n", None),
    "excluded": ("test/test_slow.py", "1", "2", "excluded_tests"),
    "excluded-but-imported": ("test/test_base.py", "1", "2", None),
}
BODY = """
sources = ['demo.tar']
patches = ['a.patch']
runtest = 'run_test.py %(excluded_tests)s'
excluded_tests = {'': ['test_slow', 'test_base']}
"""


def recipe_with(folder, case):
    path, old, new, _ = CASES[case]
    write(folder / "a.patch", diff(FILES[path], FILES[path].replace(old, new), path))
    return write_recipe(folder, BODY), write_files(folder / "demo", FILES)


@pytest.mark.parametrize("case", CASES)
def test_a_patch_is_dead_only_if_none_of_its_changes_can_act(tmp_path, case):
    recipe, source = recipe_with(tmp_path, case)
    [patch], said = api.audit(recipe, source=source), CASES[case][-1]
    assert patch.verdict == ("dead" if said else "unknown")
    assert (said or "only a build") in patch.evidence


@pytest.mark.slow
def test_the_command_says_how_to_drop_a_dead_patch_and_does_not_judge_a_missing_one(tmp_path, ebmend):
    recipe, source = recipe_with(tmp_path, "moved")
    assert "ebmend patch remove a.patch" in ebmend("patch", "audit", recipe, "--source", source).out
    (tmp_path / "a.patch").unlink()
    [patch] = ebmend("patch", "audit", recipe, "--source", source, "--format", "json").json["patches"]
    assert (patch["verdict"], "missing" in patch["evidence"]) == ("unknown", True)


@pytest.mark.torch
def test_the_public_pytorch_recipe_has_one_dead_skip():
    recipe = public_input("recipes") / "p/PyTorch/PyTorch-2.6.0-foss-2024a.eb"
    audited = api.audit(recipe, source=public_input("pytorch-2.6.0.gz"))
    assert [patch.name for patch in audited if patch.verdict == "dead"] == [
        "PyTorch-1.13.1_skip-failing-singular-grad-test.patch"
    ]
