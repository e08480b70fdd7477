"""Reruns, retries, crashes and chained exceptions in logs."""

import pytest

FILE = "Running test_nn 1/1 ... [2025-01-02 03:04:05.1]\n"
START = "=== test session starts ===\n"
TEST = "test_nn.py::TestNN::test_b"
PASS = f"{START}{TEST} PASSED [0.01s] [100%]\n=== 1 passed in 1.00s ===\n"
FRAMES = 'Traceback (most recent call last):\n  File "/t/test_nn.py", line 3, in test_b\n    f()\n'
HANDLING = f"\n\nDuring handling of the above exception, another exception occurred:\n\n{FRAMES}"
FROM = f"\n\nThe above exception was the direct cause of the following exception:\n\n{FRAMES}"


def failure(message="OSError: always", reruns=0):
    return (
        f"{START}{f'{TEST} RERUN [ 50%]{chr(10)}' * reruns}{TEST} FAILED [0.01s] [ 50%]\n"
        f"=== FAILURES ===\n___ TestNN.test_b ___\n{FRAMES}{message}\n=== 1 failed in 1.00s ===\n"
    )


def test_two_reruns_and_a_failure_are_one_failure(read):
    result = read(failure(reruns=2))
    assert (result.failed_tests, result.totals.tests, result.totals.runs) == ([TEST], 1, 3)


def test_reruns_are_told_apart_without_verbose_lines(read):
    result = read(f"""{START}=== rerun test summary info ===
RERUN t.py::test_f
RERUN t.py::test_a
=== short test summary info ===
FAILED t.py::test_a - OSError: always
=== 1 failed, 2 passed, 2 rerun in 0.20s ===
""")
    assert (result.failed_tests, result.flaky_tests) == (["t.py::test_a"], ["t.py::test_f"])
    assert result.totals[:6] == (3, 1, 1, 0, 0, 1)


@pytest.mark.parametrize("first", [failure(), f"{START}{TEST} Fatal Python error: Segmentation fault\n"])
def test_a_pass_in_a_new_process_makes_a_failure_flaky(first, read):
    result = read(f"{FILE}{first}Got exit code 1\nRetrying single test...\n{PASS}")
    assert (result.causes, result.flaky_tests) == ((), [TEST])


def test_a_failed_file_with_no_xml_is_a_crash_of_unknown_count(read):
    xml = '<testsuite name="pytest"><testcase classname="test_a" name="test_x"/></testsuite>'
    result = read({"a.xml": xml, "test.log": f"{FILE}test_nn 1/1 failed!\n"})
    [cause] = result.causes
    assert cause.kind == "crash" and "test_nn" in cause.headline and "crashed, count unknown" in cause.headline


def test_a_consistent_failure_counts_without_its_output(read):
    assert read(f"{FILE}FAILED CONSISTENTLY: test/{TEST}\ntest_nn 1/1 failed!\n").failed_tests == [TEST]


def test_a_retry_that_overwrote_the_xml_is_warned_of(read):
    xml = '<testsuite name="pytest"><testcase classname="test_nn.TestNN" name="test_b"/></testsuite>'
    result = read({"a.xml": xml, "test.log": FILE + PASS.replace(START, START + "collected 75517 items\n")})
    assert result.warnings == ("the log collects 75,517 tests in test_nn, and the JUnit files have 1",)


def test_a_crash_without_verbose_lines_names_the_function(read):
    log = f'{START}test_m.py .Fatal Python error: Aborted\n\n  File "/t/test_m.py", line 3 in test_a\n'
    assert read(log).causes[0].headline == "Fatal Python error: Aborted (in test_a, test_m.py:3)"


@pytest.mark.parametrize(
    ("message", "headline"),
    [
        (f"OSError: a{FROM}RuntimeError: b", "OSError: a (raised as RuntimeError: b)"),
        (f"OSError: a{HANDLING}RuntimeError: b", "RuntimeError: b (while handling OSError: a)"),
        (f"KeyError: 1{HANDLING}RuntimeError: b", "RuntimeError: b"),
        (f"OSError: a{FROM}Exception: Caused by sample input at index 3", "OSError: a"),
        (f"RuntimeError: Process 1 exited with error code 10 and exception:\n{FRAMES}TypeError: c", "TypeError: c"),
    ],
)
def test_the_cause_in_a_chain_may_be_first_or_last(message, headline, read):
    assert read(failure(message)).causes[0].headline == headline


@pytest.mark.parametrize(
    ("message", "signature"),
    [
        ('RuntimeError: Expected to find "x"highlighted but it is not.', "highlight"),
        ("AssertionError: Tensor-likes are not close!", "tolerance"),
    ],
)
def test_a_known_failure_has_its_signature_remedy_and_traceback(message, signature, read):
    [cause] = read(failure(message)).causes
    assert cause.signature == signature and "ebmend patch generate" in cause.remedy
    assert cause.excerpt == FRAMES + message


def test_a_name_does_not_run_on_into_the_next_line(read):
    result = read(f"{START}a.py::t\nb.py::u PASSED\n=== 1 passed in 1s ===\n")
    assert {prefix: suite.states() for prefix, suite in result.results.suites.items()} == {"b.py::": {"u": "passed"}}


def test_passes_from_several_files_keep_their_own_ids(read):
    result = read(f"{START}a.py::t PASSED\nb.py::t PASSED\na.py::u SKIPPED\n=== 2 passed, 1 skipped in 1s ===\n")
    states = {prefix: suite.states() for prefix, suite in result.results.suites.items()}
    assert states == {"a.py::": {"t": "passed", "u": "skipped"}, "b.py::": {"t": "passed"}}


@pytest.mark.parametrize(
    ("output", "kind", "headline"),
    [
        ("1/1 Test #1: t ....***Exception: SegFault  0.01 sec\nstep 1", "crash", "t: Exception: SegFault"),
        ("1/1 Test #1: t ....***Timeout   0.50 sec", "timeout", "t: Timeout"),
        ("1: error: drift\n1/1 Test #1: t ....***Failed    0.01 sec", "test", "error: drift"),
        ("Unable to find executable: x\n1/1 Test #1: t ....***Not Run   0.00 sec", "test", "Unable to find"),
        ("1/1 Test #1: t ....***Failed  Required regular expression\n]  0.01 sec", "test", "t: Failed Required"),
    ],
)
def test_ctest_says_how_a_test_ended(output, kind, headline, read):
    [cause] = read(f"Test project\n    Start 1: t\n{output}\n0% tests passed, 1 tests failed out of 1\n").causes
    assert (cause.kind, cause.tests) == (kind, ("t",)) and cause.headline.startswith(headline)
