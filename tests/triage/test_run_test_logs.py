"""What PyTorch's run_test.py prints under --pipe-logs, with its test reports."""

from ebmend.triage.run import triage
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
