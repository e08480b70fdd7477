"""GoogleTest, Automake, Meson and Cargo. Also the command that reruns a CTest."""

import shlex
import shutil
import subprocess

import pytest

from ebmend.triage.run import triage
from support.recipes import write
from support.runner_output import BRIEF, SAMPLES
from support.shared import require


@pytest.mark.parametrize("log", SAMPLES, ids=SAMPLES.values())
def test_the_failed_test_gets_its_id_and_its_reason(log, read):
    result = read(log)
    [cause] = result.causes
    assert (cause.kind, cause.tests, cause.rerun) == ("test", (SAMPLES[log],), None)
    assert "residual exceeds 1" in cause.headline
    assert result.totals[:7] == (3, 1, 1, 0, 1, 0, 3)


@pytest.mark.parametrize("log", SAMPLES, ids=SAMPLES.values())
def test_no_start_of_it_is_a_pass(log, read):
    lines = log.splitlines(keepends=True)
    assert all(read("".join(lines[:end])).causes for end in range(len(lines)))


def test_the_googletest_that_was_running_is_blamed_for_a_crash(read):
    [cause] = read("[ RUN      ] Z.Crash\nmake: *** [Makefile:2: all] Segmentation fault\n").causes
    assert (cause.kind, cause.tests) == ("crash", ("Z.Crash",))


def test_a_pass_in_another_program_is_no_rerun(read):
    again = "[ RUN      ] Vec.Eq\n[       OK ] Vec.Eq\n[==========] 1 test from 1 test suite ran.\n"
    assert read(BRIEF + again).failed_tests == ["Vec.Eq"]


def test_lines_like_automakes_are_no_tests_without_its_summary(read):
    assert read("PASS: lint\nERROR: disk\n").totals.tests == 0


def test_the_rerun_command_runs_just_that_ctest_from_anywhere(tmp_path, knowledge):
    require(shutil.which("ctest"), "needs ctest")
    name, build = "a.b (c++) [1]", tmp_path / "my build"
    write(build / "CTestTestfile.cmake", f'add_test("{name}" false)\nadd_test("aXb (c++) [1]" true)\n')

    def run(command):
        (tmp_path / "log").write_bytes(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
        return triage(tmp_path / "log", knowledge)

    again = run(shlex.split(run(["ctest", "--test-dir", build]).causes[0].rerun))
    assert (again.failed_tests, again.totals.tests) == ([name], 1)
