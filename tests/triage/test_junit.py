import json

import pytest

from ebmend.triage.run import triage
from support.shared import shared

STATES = ("tests", "passed", "failed", "errors", "skipped")
FAILURE = '<failure message="OSError: boom"/>'


def suite(*results):
    cases = "".join(f'<testcase classname="test_a.T" name="t">{result}</testcase>' for result in results)
    return f'<testsuites><testsuite name="pytest" tests="99">{cases}</testsuite></testsuites>'


def counted(result):
    """With flaky tests as passed, which is how the files' origins count."""
    totals = result.totals._replace(passed=result.totals.passed + result.totals.flaky)._asdict()
    return [totals[state] for state in STATES]


def test_public_files_are_counted_as_their_origins_count_them(knowledge):
    folder = shared("data/junit")
    expected = json.loads((folder / "expected.json").read_text())
    for name, case in expected["files"].items():
        result = triage([folder / name], knowledge)
        if "malformed" in case:
            assert result.causes, name
        elif name.startswith("publish-action") and case["tests"] == case["testcase_elements"]:
            assert counted(result) == [case[state] for state in STATES], name
    total = expected["easyblocks_merged"]["total"]
    assert counted(triage([folder / "easyblocks/test-reports"], knowledge)) == [total[state] for state in STATES]


@pytest.mark.parametrize(
    ("results", "state", "runs"),
    [
        (["<skipped/>", ""], "passed", 2),
        (["", "<skipped/>"], "passed", 2),
        ([f"<skipped/>{FAILURE}"], "failed", 1),
        ([f"{FAILURE}<error/>"], "errors", 1),
        ([FAILURE, "<error/>"], "failed", 2),
        (["<rerun/><rerun/>"], "flaky", 3),
        ([f"<rerun/>{FAILURE}"], "failed", 2),
        (["<rerun/><skipped/>"], "skipped", 2),
    ],
)
def test_the_records_of_one_id_make_one_result(results, state, runs, read):
    totals = read({"a.xml": suite(*results)}).totals
    assert (totals.tests, getattr(totals, state), totals.runs) == (1, 1, runs)


def test_a_retry_in_a_later_file_makes_a_failure_flaky(read):
    result = read({"a-1.xml": suite(FAILURE), "a-2.xml": suite("")})
    assert (result.causes, result.flaky_tests) == ((), ["test_a.py::T::t"])


@pytest.mark.parametrize("encode", [lambda t: b"\xef\xbb\xbf\n" + t.encode(), lambda t: t.encode("utf-16")])
def test_a_byte_order_mark_is_accepted(encode, read):
    assert read({"a.xml": encode(suite(FAILURE))}).failed_tests == ["test_a.py::T::t"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [("", "cannot be read"), (suite("")[:-9], "cut off"), (f"<!DOCTYPE x>{suite('')}", "DOCTYPE"), ("no", "cannot")],
)
def test_a_bad_file_is_no_pass_and_hides_no_other(bad, reason, read):
    result = read({"a.xml": bad, "b.xml": suite(FAILURE)})
    assert result.causes[0].headline == "OSError: boom"
    assert "a.xml" in result.causes[1].headline and reason in result.causes[1].headline


@pytest.mark.parametrize("content", ["", "all quiet\n", "<testsuites/>", {"notes.md": ""}, {"pom.xml": "<project/>"}])
def test_no_results_are_no_pass(content, read):
    assert read(content).causes


@pytest.mark.parametrize(
    ("xml", "reason"),
    [
        ('<testsuite failures="1"><testcase name="t"/></testsuite>', "counts a failure, and names none"),
        (f'<testsuite><testcase name="t">{chr(0) * 100}</testcase></testsuite>', "only zero bytes"),
    ],
)
def test_a_file_that_has_lost_a_failure_is_no_pass(xml, reason, read):
    assert reason in read(xml).causes[0].headline


def test_a_suites_own_error_is_not_blamed_on_the_case_before_it(read):
    result = read(f'<testsuite><testcase name="t"/>{FAILURE}</testsuite>')
    assert (result.causes[0].headline, result.failed_tests) == ("OSError: boom", [])


@pytest.mark.parametrize(
    ("declared", "saved"),
    [*(("utf-8", saved) for saved in ("utf-16", "utf-16-le", "utf-16-be", "latin-1")), ("cp850", "cp850")],
)
def test_a_file_is_read_as_it_was_saved(declared, saved, read):
    case = '<testcase name="t"><failure message="OSError: caf\xe9"/></testcase>'
    text = f'<?xml version="1.0" encoding="{declared}"?>\r\n<testsuite>{case}</testsuite>'
    assert [cause.headline for cause in read({"a.xml": text.encode(saved)}).causes] == ["OSError: caf\xe9"]


@pytest.mark.parametrize("declared", ["zlib", "nonsense"])
def test_an_unknown_encoding_is_named(declared, read):
    assert declared in read(f'<?xml version="1.0" encoding="{declared}"?><testsuite/>').causes[0].headline


@pytest.mark.parametrize(
    ("end", "passed"),
    [('<testcase name="b>"><failure mess', 1), ("<testcase na", 1), ('<testcase name="b"></testcase>', 2)],
)
def test_the_case_that_a_file_is_cut_off_in_is_no_pass(end, passed, read):
    assert read(f'<testsuite><testcase name="a"/>{end}').totals.passed == passed
