"""Input far beyond the usual, under caps on memory and time."""

import gzip

import pytest

from ebmend.triage.junit import LONGEST_TAG, MOST_DEPTH

pytestmark = pytest.mark.slow

ERROR = b"\na.c:1:1: error: real\n"


@pytest.fixture
def first_cause(tmp_path, ebmend):
    def run(start, piece, times, end=b""):
        members = (gzip.compress(start), gzip.compress(piece, 1) * times, gzip.compress(end))
        (tmp_path / "in.gz").write_bytes(b"".join(members))
        done = ebmend("triage", "in.gz", "--format", "json", capped=True)
        assert done.code == 1
        return done.json["causes"][0]

    return run


def test_a_line_of_half_a_gigabyte_hides_nothing_after_it(first_cause):
    cause = first_cause(b"", b"x" * (1 << 20), 500, ERROR)
    assert (cause["headline"], cause["line"]) == ("a.c:1:1: error: real", 2)


@pytest.mark.parametrize("tag", [b"<testsuite>", b"<testcase>", b"<a>", b"<failure>"])
def test_deep_xml_is_refused(tag, first_cause):
    assert f"limit of {MOST_DEPTH} deep" in first_cause(b"<testsuite>", tag * 100_000, 1000)["headline"]


def test_xml_just_within_the_depth_is_read(read):
    depth = MOST_DEPTH - 1
    assert not read(f"{'<testsuite>' * depth}<testcase name='t'/>{'</testsuite>' * depth}").causes


@pytest.mark.parametrize("start", [b'<testcase name="', b"<!--"])
def test_an_endless_tag_is_refused(start, first_cause):
    assert (
        f"limit of {LONGEST_TAG >> 20} MiB" in first_cause(b"<testsuite>" + start, b"x" * (1 << 20), 2000)["headline"]
    )


def test_of_a_huge_failure_the_start_is_kept(first_cause):
    start, end = b'<testsuite><testcase name="t"><failure>OSError: boom\n', b"</failure></testcase></testsuite>"
    assert first_cause(start, b"x" * (1 << 20), 100, end)["headline"] == "OSError: boom"


def test_many_builds_take_linear_time(tmp_path, ebmend):
    build = "== processing EasyBuild easyconfig\n{0}.py::t RERUN\n{0}.py::t PASSED\nERROR: no\n"
    (tmp_path / "a.log").write_text("".join(map(build.format, range(20_000))))
    assert ebmend("triage", "a.log", "--format", "json", capped=True).json["totals"]["flaky"] == 20_000


def test_lines_that_make_patterns_backtrack_are_read(first_cause):
    lines = [b"  Test #1: a" + b" " * 1900 + b"x", b"error: " * 270 + b"ut of memory", b"t.py::t " + b"ERROR (" * 280]
    assert first_cause(ERROR, b"\n".join([*lines, b""]), 300)["headline"] == "a.c:1:1: error: real"


def test_report_with_too_many_values_is_a_cause_and_is_not_parsed(ebmend, tmp_path):
    (tmp_path / "builds").mkdir()
    (tmp_path / "report.json").write_text('{"builds": [{"status": "success"}], "x": [' + "{}," * 15_000_000 + "{}]}")
    done = ebmend("triage", tmp_path, capped=True)
    assert done.code == 1 and "3,000,000" in done.out
