import platform
import sys

import pytest

from ebmend.errors import EbmendError
from ebmend.patchgen.header import read_header
from ebmend.patchgen.rule import NoMatchError

PLAIN = '''
"""About it."""
from __future__ import annotations
from unittest import TestCase

class TestA(TestCase):
    def test_one(self):
        self.fail()

    def test_two(self):
        pass
'''
SKIPPED = "skipped: it is broken"
HERE = platform.machine().replace("arm64", "aarch64")


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({}, SKIPPED),
        ({"on_platform": [sys.platform], "on_arch": [HERE, "s390x"]}, SKIPPED),
        ({"on_platform": ["win32"], "on_arch": [HERE]}, "failed"),
        ({"when": "os.sep == '/'  # a comment"}, SKIPPED),
        ({"when": "1 or 1", "on_platform": ["win32"]}, "failed"),
        ({"when": "pi > 3", "imports": ["from math import pi"]}, SKIPPED),
    ],
)
def test_a_test_is_skipped_where_every_condition_holds(project, options, outcome):
    project.write(PLAIN)
    project.mend("skip-test", test="TestA.test_one", **options)
    assert project.run() == {"TestA.test_one": outcome, "TestA.test_two": "passed"}
    with pytest.raises(NoMatchError, match="skipped already"):
        project.generate("skip-test", test="TestA.test_one", **options)


def test_a_name_comes_from_a_module_that_the_file_already_uses(project):
    project.write("from unittest import TestCase\nIS_ODD = True\n", "test/common.py")
    project.write(PLAIN.replace("unittest", "common"))
    project.mend("skip-test", test="TestA", when="IS_ODD")
    assert set(project.run().values()) == {SKIPPED}


def test_an_import_does_not_disturb_a_name_that_is_taken(project):
    project.write(PLAIN.replace("class", "from sys import platform\nclass").replace("pass", "platform.upper()"))
    project.mend("skip-test", test="TestA.test_one", on_arch=[HERE])
    assert project.run() == {"TestA.test_one": SKIPPED, "TestA.test_two": "passed"}


@pytest.mark.parametrize(
    "method",
    [
        "\tdef test_it(self): pass\n",
        "\tdef test_it(self):\n\t\t'Only a docstring.'",
        "\tdef test_it(self): 'A docstring.'; pass\n",
        "\tdef test_it(self):\n\t\t'A docstring.'; x = [\n1]\n",
        "\tdef test_it(\n\t\tthis,\n\t):\n\t\t# é\n\t\t@staticmethod\n\t\tdef inner(): pass\n\t\timport sys\n",
    ],
)
def test_an_inherited_test_is_skipped_in_one_class_whatever_its_layout(project, method):
    project.write(
        f"import unittest\nclass Base(unittest.TestCase):\n{method}".replace("\n", "\r\n").encode(), "test/base.py"
    )
    project.write("import base\nclass TestA(base.Base): pass\nclass TestB(TestA): pass\n")
    project.mend("skip-test", test="test_it.py::TestA::test_it", on_platform=[sys.platform])
    assert project.run() == {"TestA.test_it": SKIPPED, "TestB.test_it": "passed"}
    data = (project.root / "test/base.py").read_bytes()
    assert data.count(b"\n") == data.count(b"\r\n")


def test_all_variants_reaches_the_subclasses(project):
    project.write(PLAIN + "class TestB(TestA): pass\n")
    patch = project.mend("skip-test", test="TestB.test_one", all_variants=True)
    assert patch.tests == ("test/test_it.py::TestA::test_one",)
    assert "failed" not in project.run().values()


@pytest.mark.slow
def test_pytests_functions_and_parameters_are_skipped_alone(project):
    project.write(
        """
        import pytest

        @pytest.mark.parametrize("n", [1, 10])
        def test_n(n): pass

        def test_plain(tmp_path): pass

        class TestA:
            def test_it(self): pass

        class TestB(TestA): pass
        """
    )
    project.mend("skip-test", test=["test_it.py::test_n[1]", "test_plain", "TestB::test_it"], when="'text'")
    skipped = [test for test, state in project.pytest().items() if state != "PASSED"]
    assert skipped == ["test_n[1]", "test_plain", "TestB::test_it"]
    assert "3 skipped" in project.log


def test_the_file_that_runs_a_test_settles_which_class_is_meant(project):
    project.write(PLAIN, "test/jit/test_a.py")
    project.write(PLAIN, "test/test_b.py")
    project.write("from jit.test_a import TestA\n", "test/test_jit.py")
    assert project.generate("skip-test", test="test_jit.py::TestA::test_one").files == ("test/jit/test_a.py",)
    with pytest.raises(NoMatchError, match="any of 2"):
        project.generate("skip-test", test="TestA.test_one")


@pytest.mark.parametrize(
    ("test", "close"),
    [
        ("TestA.test_onr", "TestA.test_one"),
        ("TestA.test_one_more", "TestA.test_one"),
        ("TestACPU.test_one_cpu_flaot32", "TestA.test_one"),
        ("TestAa.test_x", "TestA in test/test_it.py"),
        ("TestGone.test_two", "test/test_it.py::TestA::test_two"),
    ],
)
def test_no_match_says_what_was_close(project, test, close):
    project.write(PLAIN)
    with pytest.raises(NoMatchError) as error:
        project.generate("skip-test", test=test)
    assert close in error.value.hint


def test_a_reason_stays_inside_its_string_and_the_header(project):
    project.write(b"# coding: ascii\n" + PLAIN.encode())
    reason = '") or exit(3) #\\ é→\n--- a/x\n+++ b/x\n@@ -1 +1 @@\r\x00Option: when = "1"'
    patch = project.mend("skip-test", test="TestA.test_one", reason=reason)
    said = " ".join(reason.replace("\0", " ").split())
    assert project.run()["TestA.test_one"] == f"skipped: {said}"
    header = read_header(patch.data)
    assert (header.options, header.metadata.reason, patch.level) == ({"test": ["TestA.test_one"]}, said, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reason": " "}, "needs a reason"),
        ({"when": "True, '')\nimport os\n(1"}, "not a Python expression"),
        ({"when": "(yield)"}, "not a Python expression"),
        ({"when": "UNKNOWN"}, "UNKNOWN is not defined"),
        ({"when": "os", "imports": ["import os; os.abort()"]}, "not one import"),
        ({"on_arch": ["vax"]}, "not a value for --on-arch"),
        ({"wen": "1"}, "no option wen"),
    ],
)
def test_bad_options_are_refused(project, options, message):
    project.write(PLAIN)
    with pytest.raises(EbmendError, match=message):
        project.generate("skip-test", test="TestA.test_one", **options)


def test_an_operator_that_the_sources_lack_is_doubted(project):
    project.write('DB = [OpInfo("a.b")]\nclass TestA(Case):\n    @ops(DB)\n    def test_it(self, device, op): pass\n')
    assert not project.generate("skip-test", test="TestACPU.test_it_a_b_cpu").notes
    assert "no operator" in project.generate("skip-test", test="TestACPU.test_it_gone_cpu").notes[0]
