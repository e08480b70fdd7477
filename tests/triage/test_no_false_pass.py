"""A pass vouches only for what came before it, and only for its own process."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.shared import require

LOGS = Path(__file__).with_name("logs")
EXPECTED = json.loads((LOGS / "expected.json").read_text())
PYTEST = "===== test session starts =====\ntest_a.py::test_a {}\n===== 1 {} in 0.01s =====\n"
PASSED, FAILED = PYTEST.format("PASSED", "passed"), PYTEST.format("FAILED", "failed")
COMPLETED = "== COMPLETED: Installation ended successfully (took 1 secs)\n"
PASSES = {
    **{name: (LOGS / f"{name}.log").read_bytes() for name, case in EXPECTED.items() if case.get("passes")},
    "pytest": PASSED.encode(),
    "console": COMPLETED.encode(),
    "cmake": b"[100%] Built target all\n",
    "unittest": b"Ran 3 tests in 0.001s\n\nOK\n",
}
ENDINGS = [
    "== Temporary log file in case of crash /gone/eb-x/easybuild-y.log\n== resolving dependencies ...\n",
    "== Build succeeded for 1 out of 2\n",
    "== Summary:\n   * [SUCCESS] a/1.0\n   * [FAILED]  b/1.0\n",
    "WARNING: Test failure ignored: shell command 'make ...' failed in test step\n" + COMPLETED,
    "--- FAIL: TestAdd (0.00s)\n",
    "FAIL\nFAIL\texample.org/sum\t0.002s\nok  \texample.org/other\t0.001s\n",
    "FAIL Required test coverage of 90% not reached. Total coverage: 50.00%\n",
    "[ FAIL 2 | WARN 0 | SKIP 0 | PASS 40 ]\n",
    "[INFO] BUILD FAILURE\n",
    '*** 2 failures are detected in the test module "sum"\n',
    "test cases: 3 | 2 passed | 1 failed\n",
    "Executed 2 out of 2 tests: 1 test passes and 1 failed locally.\n",
    "3 examples, 1 failure\n",
    "Some tests failed\n",
    "0: make: *** [Makefile:2: all] Error 1\n",
    "[1,3]<stderr>:Segmentation fault (core dumped)\n",
    "make:\xa0***\xa0[Makefile:2:\xa0all]\xa0Error\xa01\n",
]


def labelled(text, label):
    return "".join(label + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize("name", PASSES)
def test_no_failure_is_hidden_by_the_pass_before_it(name, read):
    failures = {other: (LOGS / f"{other}.log").read_bytes() for other in EXPECTED if other not in PASSES}
    failures |= {ending: ending.encode() for ending in ENDINGS}
    assert not read(PASSES[name]).causes
    assert [other for other, text in failures.items() if not read(PASSES[name] + text).causes] == []


@pytest.mark.parametrize(
    "line", ["test cases: 3 | 2 passed | 1 failed as expected", "0 tests failed", "Tests failed: 0"]
)
def test_a_count_of_no_failures_is_a_pass(line, read):
    assert not read(f"{PASSED}{line}\n").causes


@pytest.mark.parametrize("label", ["{}: ", " {}: ", "[1,{}]<stdout>:"])
def test_pass_in_one_task_does_not_make_the_failure_in_another_flaky(label, read):
    tasks = [labelled(text, label.format(task)).splitlines(keepends=True) for task, text in enumerate((FAILED, PASSED))]
    result = read("".join(line for lines in zip(*tasks, strict=True) for line in lines).encode())
    assert (result.failed_tests, result.flaky_tests) == (["test_a.py::test_a"], [])


def test_task_that_never_gives_its_summary_is_no_pass(read):
    assert not read(labelled(PASSED, "0: ") + labelled(PASSED, "1: ")).causes
    assert read(labelled(PASSED.rpartition("===== 1")[0], "0: ") + labelled(PASSED, "1: ")).causes


@pytest.mark.slow
def test_pytest_exit_is_a_cause(read, tmp_path):
    (tmp_path / "test_x.py").write_text('import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit("no GPU")\n')
    done = subprocess.run([sys.executable, "-m", "pytest", "-v"], cwd=tmp_path, capture_output=True)
    assert "no GPU" in read(done.stdout).causes[0].headline


def test_coverage_that_falls_short_is_a_cause_though_the_totals_follow(read):
    text = PASSED.replace(
        "===== 1", "===== warnings summary =====\nFAIL Required test coverage of 90% not reached.\n===== 1"
    )
    assert "coverage of 90%" in read(text).causes[0].headline


def test_failure_that_eb_ignores_keeps_its_cause(read):
    record = "== 2026-01-02 03:04:05,678 easyblock.py:1 "
    lines = [
        "INFO Starting test step",
        "INFO Output of 'make ...' shell command (stdout + stderr):\na.c:1:1: error: no",
    ]
    lines += [
        "WARNING Test failure ignored: shell command 'make ...' failed in test step",
        "INFO Starting install step",
    ]
    lines += ["INFO Closing log for application name a version 1"]
    assert read("".join(f"{record}{line}\n" for line in lines)).causes[0].headline == "a.c:1:1: error: no"


def test_ctest_without_its_program_fails_in_junit_as_in_text(read, tmp_path):
    require(shutil.which("ctest"), "needs CTest")
    (tmp_path / "CTestTestfile.cmake").write_text(
        'add_test(gone /no/such/program)\nadd_test(skips sh -c "exit 77")\nadd_test(fine true)\n'
        "set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)\n"
    )
    assert subprocess.run(["ctest", "--output-junit", "r.xml"], cwd=tmp_path, capture_output=True).returncode
    result = read((tmp_path / "r.xml").read_bytes())
    assert (result.failed_tests, result.totals.skipped, result.totals.passed) == (["gone"], 1, 1)


def test_message_that_rich_has_wrapped_is_read_whole(read):
    result = read(
        b"== FAILED: Installation ended unsuccessfully: Sanity check failed: no file found\n"
        b"at 'bin/a-rather-long-name-of-a-program' in /software/s/1.0 (took 0 secs)\n"
        b"== Results of the build can be found in the log file(s) \n"
        b"/gone/eb-0e2senkc/easybuild-s-1.0-20260102.030405.ChElj.log\n"
    )
    assert result.causes[0].headline.endswith(
        "no file found at 'bin/a-rather-long-name-of-a-program' in /software/s/1.0"
    )
    assert "/gone/eb-0e2senkc/easybuild-s-1.0" in result.warnings[0]


def test_ebs_own_test_report_is_read(read):
    report = "#### Test result\nBuild succeeded for {} out of 2\n\n * **SUCCESS** _a-1.eb_ \n{}\n#### Time info\n"
    report += "X = error: not one of the build's\n"
    assert not read(report.format(2, " * **SUCCESS** _b-1.eb_ ")).causes
    (cause,) = read(report.format(1, " * **FAIL** _b-1.eb_ **(build issue)**")).causes
    assert cause.headline == "b-1.eb failed (build issue)"
