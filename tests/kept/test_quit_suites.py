"""A test ends its process with exit code 0, which eb takes for a pass."""

import sys
import textwrap

import pytest

from support.next_command import next_command
from support.projects import PYTEST, Project
from support.recipes import write

pytestmark = pytest.mark.eb

UNITTEST = f"{sys.executable} -m unittest"
TESTS = """\
import os, unittest
class T(unittest.TestCase):
    def test_1(self): pass
    def test_2(self): os._exit(0)
    def test_3(self): pass
"""
INCOMPLETE = "INCOMPLETE: 1 test command did not run to the end"


@pytest.mark.parametrize(
    ("command", "runner"), [(PYTEST, "pytest"), (f"{PYTEST} -q", "pytest"), (UNITTEST, "unittest")]
)
def test_build_is_incomplete_and_kept_and_its_retest_fails_until_it_is_mended(workshop, command, runner):
    project = Project(workshop, {"test_a.py": TESTS}, runtest=command)
    built = project.build()
    build = built["demo"]
    assert built.out.startswith(INCOMPLETE) and project.ebmend("report", "show", built.folder).out.startswith(
        INCOMPLETE
    )
    assert build["dead_suites"] == build["quit_suites"] == [f"{runner} in the test step"]
    assert [cause["kind"] for cause in build["causes"]] == ["crash"]
    assert project.retest(built) == {"(the test command)": "fails"}
    advice = project.ebmend("mend", built.folder)
    assert advice.code == 1 and "mend by hand first" in advice.out
    project.set_patches(fix={"test_a.py": ("os._exit(0)", "pass")})
    assert project.retest(built, "--patch=fix.patch") == {"(the test command)": "passes"}
    again = project.ebmend(*next_command(advice.out))
    assert again.out.startswith("SUCCESS: ") and "3 tests: 3 passed" in again.out


def test_verbose_run_names_the_test_and_leads_to_its_skip(workshop):
    project = Project(workshop, {"test_a.py": TESTS}, runtest=f"{PYTEST} -v")
    built = project.build()
    assert built.out.startswith(INCOMPLETE) and len(built["demo"]["causes"]) == 1
    assert "incomplete" in project.ebmend("history", "list").out
    assert project.retest(built) == {"test_2": "fails"}
    mended = project.ebmend(*next_command(project.ebmend("mend", built.folder).out))
    assert "the build passes" in mended.out and "1 skipped that failed before" in mended.out


def test_exit_in_a_resumed_build_that_runs_only_some_files_is_found(workshop):
    files = {
        "test_a.py": TESTS.replace("os._exit(0)", "self.fail()"),
        "test_b.py": TESTS.replace("os._exit(0)", "pass"),
    }
    project = Project(workshop, files, runtest=UNITTEST)
    built = project.build()
    project.set_patches(worse={"test_a.py": ("self.fail()", "os._exit(0)")})
    again = project.build("--resume", built.folder)["demo"]
    assert (again["left_out_tests"], again["dead_suites"]) == (["test_b.py"], ["unittest in the test step"])


def test_of_several_test_commands_the_one_that_quit_is_retested(workshop):
    block = """\
        from easybuild.easyblocks.generic.tarball import Tarball
        from easybuild.tools.run import run_shell_cmd
        class Twice(Tarball):
            def test_step(self):
                run_shell_cmd(self.cfg["runtest"])
                run_shell_cmd(self.cfg["runtest"] + " -k test_1")
    """
    project = Project(workshop, {"test_a.py": TESTS}, runtest=PYTEST, easyblock="Twice")
    file = write(workshop.root / "generic/twice.py", textwrap.dedent(block))
    assert project.retest(project.build(eb=[f"--include-easyblocks={file}"])) == {"(the test command)": "fails"}


def test_exit_in_a_sanity_check_is_found(workshop):
    project = Project(workshop, {"test_a.py": TESTS}, sanity_check_commands=[f"cd %(installdir)s && {PYTEST} -q"])
    assert project.build()["demo"]["dead_suites"] == ["pytest in the sanitycheck step"]


@pytest.mark.parametrize(("command", "fixture"), [(UNITTEST, "setUpClass"), (PYTEST, "tearDownClass")])
def test_retest_fails_a_test_whose_fixture_ends_the_process(workshop, command, fixture):
    head = "import os, unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n    @classmethod\n"
    files = {"test_a.py": f"{head}    def {fixture}(cls): os._exit(0)\n"}
    files["test_b.py"] = f"{head}    def setUpClass(cls): raise unittest.SkipTest('no GPU')\n"
    project = Project(workshop, files, runtest=command)
    built = project.build("--keep-build")
    assert project.retest(built, "test_a.py") == {"test_it": "fails"}
    assert project.retest(built, "test_b.py") == {"test_it": "not-run"}


def test_audit_finds_a_patch_needed_without_which_a_fixture_ends_the_process(workshop):
    text = TESTS.replace("def test_2(self)", "@classmethod\n    def setUpClass(cls)")
    project = Project(workshop, {"test_a.py": text}, runtest=UNITTEST)
    project.set_patches(skip={"test_a.py": ("class T", "@unittest.skip('it exits')\nclass T")})
    words = ("--sourcepath", workshop.sources, "--report", project.build("--keep-build").folder, "--repeat=1")
    audit = project.ebmend("patch", "audit", project.recipe, *words, "--format=json")
    assert [patch["verdict"] for patch in audit.json["patches"]] == ["needed"]
