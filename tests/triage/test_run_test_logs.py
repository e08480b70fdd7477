"""What PyTorch's run_test.py prints under --pipe-logs, with its test reports."""

import pytest

from ebmend.eb.inside.unfinished import unfinished_logs
from ebmend.report.model import BuildRecord
from ebmend.triage.run import triage, triage_build
from support.recipes import write

LOG = """\
Running test_fine 1/1 ... [2026-01-01 00:00:00.000000]
Running test_crash 1/1 ... [2026-01-01 00:00:00.000000]
Running test_small 1/1 ... [2026-01-01 00:00:00.000000]

test_fine 1/1 was successful, full logs can be found in artifacts with path test/test-reports/test_fine_1.1_a_.log
Running 2 items in this shard: test/test_fine.py::T::test_a, test/test_fine.py::T::test_b

PRINTING LOG FILE of test_crash 1/1 (test/test-reports/test_crash_1.1_b_.log)
============================= test session starts ==============================
Running 4 items in this shard: test/test_crash.py::T::test_a, test/test_crash.py::T::test_b
test_crash.py::T::test_a PASSED [0.0110s] [ 25%]
test_crash.py::T::test_b SKIPPED [0.0010s] (no GPU) [ 50%]
test_crash.py::T::test_c Fatal Python error: Segmentation fault
Got exit code -11 (SIGSEGV)
============================= test session starts ==============================
Running 1 items in this shard
test_crash.py::T::test_d PASSED [0.0077s] [100%]
======================= 1 passed, 3 deselected in 0.17s =======================
FINISHED PRINTING LOG FILE of test_crash 1/1 (test/test-reports/test_crash_1.1_b_.log)

test_crash 1/1 failed!
"""


def report(folder, suite, *names, failure=""):
    cases = "".join(f'<testcase classname="T" name="{name}" file="{suite}.py">{failure}</testcase>' for name in names)
    text = f'<testsuites><testsuite name="pytest">{cases}</testsuite></testsuites>'
    write(folder / f"test-reports/python-pytest/{suite}/{suite}-{'0' * 16}.xml", text)


def test_results_before_a_crash_count_and_each_list_of_items_goes_to_its_own_file(tmp_path):
    write(tmp_path / "run.log", LOG)
    report(tmp_path, "test_fine", "test_a", "test_b")
    report(tmp_path, "test_small", "test_a")
    report(tmp_path, "test_crash", "test_d")
    found = triage([tmp_path])
    assert (found.totals[:5], found.warnings) == ((7, 5, 0, 1, 1), ())


def test_rerun_goes_through_the_file_that_ran_the_test(tmp_path):
    hint = "To execute this test, run the following from the base repo dir:\n    python test/jit/test_b.py T.test_del"
    report(tmp_path, "test_jit", "test_del", failure=f"<failure message='no'>RuntimeError: no\n\n{hint}\n</failure>")
    assert triage([tmp_path]).causes[0].rerun == "python test/test_jit.py T.test_del"


SUCCESSFUL = LOG.partition("PRINTING")[0] + "===== 1 passed in 0.1s =====\n"
SESSION = "===== test session starts =====\ncollected 2 items\n\n"


def test_successful_file_with_fewer_results_than_tests_is_dead(tmp_path):
    write(tmp_path / "run.log", SUCCESSFUL)
    report(tmp_path, "test_fine")  # of the serial tests, which have a process of their own
    found = triage([tmp_path])
    assert (found.dead_suites, found.warnings) == (["test_fine"], ())
    assert found.causes[0].headline == "test_fine did not run to its end: 0 of its 2 tests have a result"


@pytest.mark.parametrize("reported", [None, "test_fine", "test_small"])
def test_successful_file_with_all_of_its_results_or_with_no_junit_file_is_sound(tmp_path, reported):
    write(tmp_path / "run.log", SUCCESSFUL)
    if reported:
        report(tmp_path, reported, "test_a", "test_b")
    found = triage([tmp_path])
    assert (found.dead_suites, found.causes) == ([], ())


@pytest.mark.parametrize(
    ("log", "is_unfinished"),
    [
        (SESSION + "test_fine.py::T::test_a ", True),
        (SESSION, True),
        (SESSION + "= 2 passed in 0.1s =\n" + SESSION + "test_fine.py::T::test_a ", True),
        (SESSION + "!!!! _pytest.outcomes.Exit: enough !!!!\n= 1 passed in 0.1s =\n", True),
        (SESSION + "=== 1 passed, 1 skipped, 9 deselected in 71.20s (0:01:11) ===\nat exit\n", False),
        (SESSION + "=== 2 deselected in 0.1s ===\n", False),
        (SESSION + "=== no tests ran in 0.1s ===\n", False),
        (SESSION + "=== 1/2 tests collected (1 deselected) in 0.1s ===\n", False),
        (SESSION + "\x1b[32m=== \x1b[1m2 passed\x1b[0m\x1b[32m in 0.1s\x1b[0m ===\n", False),
        ("CUDA not available, skipping tests\n", False),
        ("", False),
    ],
)
def test_own_log_of_a_successful_file_shows_whether_it_ran_to_its_end(tmp_path, log, is_unfinished):
    write(tmp_path / "test/test-reports/test_fine_1.1_a_.log", log)
    assert [name for name, _ in unfinished_logs(LOG, str(tmp_path))] == ["test_fine"] * is_unfinished


@pytest.mark.parametrize(
    ("output", "causes"),
    [
        (SESSION + "test_a.py .", 1),
        (SESSION + "test_a.py ..\n=== 2 passed in 0.1s ===", 0),
        (SESSION + SESSION + "=== 2 passed in 0.1s ===\n=== 2 passed in 0.2s ===", 0),
    ],
)
def test_pytest_that_exits_with_0_before_its_totals_is_a_cause_of_a_successful_build(tmp_path, output, causes):
    write(
        tmp_path / "easybuild.log", f"{output}\n== 2026-01-01 00:00:00,000 easyblock.py:1 INFO Starting install step\n"
    )
    build = BuildRecord(status="success", logs={"easybuild.log": "easybuild.log"})
    assert len(triage_build(tmp_path, build).causes) == causes


MIXED = """\
Running test_fine 1/1 ... [2026-01-01 00:00:00.000000]
===== test session starts =====
Running 1 items in this shard: test/test_fine.py::T::test_a
Running test_small 1/1 ... [2026-01-01 00:00:00.000000]
test_fine.py::T::test_a PASSED [0.0110s] [100%]
===== 1 passed in 0.1s =====
===== test session starts =====
Running 1 items in this shard: test/test_small.py::T::test_a
test_small.py::T::test_a PASSED [0.0110s] [100%]
===== 1 passed in 0.1s =====
"""


@pytest.mark.parametrize(("reported", "dead"), [(["test_fine", "test_small"], []), (["test_small"], ["test_fine"])])
def test_file_whose_output_another_cuts_into_is_dead_only_if_results_are_missing(tmp_path, reported, dead):
    write(tmp_path / "run.log", MIXED)
    for suite in reported:
        report(tmp_path, suite, "test_a")
    found = triage([tmp_path])
    assert (found.dead_suites, len(found.causes)) == (dead, len(dead))
