"""Real compilers and test runners, broken on purpose."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from ebmend.triage.run import triage
from support.recipes import write
from support.shared import require

PYTEST = (sys.executable, "-m", "pytest")
MIXED = """
import pytest
def load(): raise ValueError(f"bad header at {id(object()):#x}")
def test_ok(): print("error: harmless")
@pytest.mark.parametrize("a", ["x y", "p - q"])
def test_p(a): load()
class TestA:
    def test_eq(self):
        print("=== test session starts ===\\n=== 1 passed in 0.1s ===")
        assert [1, 2] == [1, 3]
@pytest.mark.skip(reason="no gpu")
def test_s(): pass
"""
FAILED = ["test_m.py::TestA::test_eq", "test_m.py::test_p[p - q]", "test_m.py::test_p[x y]"]


@pytest.fixture
def run(tmp_path, knowledge):
    def run(files, *command, also=()):
        for name, text in files.items():
            write(tmp_path / name, text)
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        with open(tmp_path / "out.log", "wb") as log:
            subprocess.run(
                command,
                cwd=tmp_path,
                env=env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "LC_ALL": "C"},
                stdout=log,
                stderr=log,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        return triage([tmp_path / name for name in ("out.log", *also)], knowledge)

    return run


@pytest.mark.parametrize(
    ("source", "kind", "text"),
    [
        ("int main() { int unused; return x; }", "compile", "'x' undeclared"),
        ("#include <zork.h>", "compile", "zork.h"),
        ("int f(); int main() { return f(); }", "link", "undefined reference to `f'"),
    ],
)
def test_make_is_never_the_headline(source, kind, text, run):
    require(shutil.which("gcc") and shutil.which("make"), "needs gcc and make")
    cause = run({"a.c": source + "\n", "Makefile": "all:\n\tgcc -Wall a.c\n"}, "make", "-j2").causes[0]
    assert cause.kind == kind and text in cause.headline


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "-q --tb=short", "-v --tb=native --color=yes", "-rN", "-v --junitxml r.xml"])
def test_pytest_gives_the_same_result_whatever_its_options(options, run):
    result = run({"test_m.py": MIXED}, *PYTEST, *options.split(), also=["r.xml"] * ("xml" in options))
    assert sorted(result.failed_tests) == FAILED
    assert result.totals[:6] == (5, 1, 3, 0, 1, 0)
    assert [len(cause.tests) for cause in result.causes] == [2, 1]
    assert result.causes[0].headline.startswith("ValueError: bad header")
    assert result.causes[0].rerun == "python -m pytest 'test_m.py::test_p[x y]'"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("ctypes.string_at(0)", "crash", "Segmentation fault"),
        ("os.kill(os.getpid(), 9)", "crash", "the output ends while this test is running"),
        ("os.kill(os.getpid(), 2); time.sleep(60)", "timeout", "KeyboardInterrupt"),
    ],
)
def test_the_test_that_was_running_is_blamed_when_pytest_dies(body, kind, text, run):
    source = f"import ctypes, os, time\ndef test_ok(): pass\ndef test_a(): {body}\n"
    result = run({"test_m.py": source}, *PYTEST, "-v")
    [cause] = result.causes
    assert (cause.kind, cause.tests) == (kind, ("test_m.py::test_a",)) and text in cause.headline


@pytest.mark.slow
def test_a_file_that_cannot_be_collected_is_a_dead_suite(run):
    result = run({"test_m.py": "import zork\n"}, *PYTEST)
    assert [(cause.kind, "zork" in cause.headline) for cause in result.causes] == [("import", True)]
    assert "test_m" in result.to_json()["dead_suites"]


@pytest.mark.slow
def test_collecting_some_of_the_tests_ends_with_a_summary(run):
    assert not run({"test_m.py": MIXED}, *PYTEST, "--collect-only", "-k", "test_ok").causes


@pytest.mark.slow
def test_a_test_whose_teardown_fails_counts_once(run):
    source = "import pytest\n@pytest.fixture\ndef db():\n yield\n raise OSError('leak')\ndef test_a(db): pass\n"
    assert run({"test_m.py": source}, *PYTEST).totals[:4] == (1, 0, 0, 1)


@pytest.mark.parametrize("options", [[], ["-v"]])
def test_unittest_counts_subtests_once_and_a_broken_class_as_one_error(options, run):
    source = """
import unittest
class T(unittest.TestCase):
    def test_ok(self): print("hello")
    def test_sub(self):
        "It has a docstring."
        for i in 1, 2, 3:
            with self.subTest(i=i): self.assertEqual(i, 1, "flux is off")
class U(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no db")
    def test_a(self): pass
"""
    result = run({"test_u.py": source}, sys.executable, "-m", "unittest", *options)
    assert sorted(result.failed_tests) == ["test_u.T.test_sub", "test_u.U.setUpClass"]
    assert result.totals[:4] == (3, 1, 1, 1)


def test_ctest_and_its_junit_file_tell_of_the_same_tests(run):
    require(shutil.which("ctest"), "needs ctest")
    tests = 'add_test(ok "true")\nadd_test(bad sh -c "echo go; echo residual exceeds 1; echo bye; exit 1")\n'
    options = ("--output-on-failure", "--output-junit", "r.xml")
    for also in ([], ["r.xml"]):
        result = run({"CTestTestfile.cmake": tests}, "ctest", *options, also=also)
        assert [(cause.headline, cause.tests) for cause in result.causes] == [("residual exceeds 1", ("bad",))]
        assert result.totals.tests == 2
