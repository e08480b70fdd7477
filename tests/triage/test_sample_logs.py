"""Whole logs. The labels in logs/expected.json are model-labelled, and `made` says how each log came about."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import pytest

from ebmend.triage.run import triage

LOGS = Path(__file__).with_name("logs")
EXPECTED = json.loads((LOGS / "expected.json").read_text())
RERUNS = (LOGS / "run_test_reruns.log").read_bytes()


def same_tests(found, expected):
    return len(found) == len(expected) and all(any(test.endswith(end) for test in found) for end in expected)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_log_gets_its_cause_and_its_tests(name, knowledge):
    case, result = EXPECTED[name], triage([LOGS / f"{name}.log"], knowledge)
    if case.get("passes"):
        assert (result.causes, result.failed_tests) == ((), [])
        return
    cause = result.causes[0]
    assert case["cause_contains"] in cause.headline
    assert cause.kind == case["kind"]
    assert cause.line == case["cause_line"] or is_repeated(name, case, cause)
    assert same_tests(result.failed_tests, case["failed_tests"])
    assert same_tests(result.flaky_tests, case.get("flaky_tests", []))
    assert len(result.causes) == case.get("groups", len(result.causes))


def is_repeated(name, case, cause):
    """A log may tell its cause more than once."""
    lines = (LOGS / f"{name}.log").read_bytes().decode(errors="replace").split("\n")
    return case["cause_contains"] in lines[cause.line - 1]


def each_line(prefix):
    return lambda data: b"".join(prefix + line for line in data.splitlines(keepends=True))


FORMS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "padded": lambda data: data.replace(b"\n", b"   \n"),
    "colour": lambda data: data.replace(b"FAILED", b"\x1b[1;31mFAILED\x1b[0m"),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "latin-1": lambda data: data.replace(b"linux", b"l\xefnux"),
    "iso": each_line(b"2025-01-02T03:04:05.1234567Z "),
    "syslog": each_line(b"Jan  2 03:04:05 "),
    "gh run view": each_line(b"build\tRun tests\t2025-01-02T03:04:05.1234567Z "),
    "docker": each_line(b"#12 3.456 "),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_log_changes_nothing(form, read):
    assert read(FORMS[form](RERUNS)).to_json() == read(RERUNS).to_json()


@pytest.mark.parametrize("name", EXPECTED)
def test_the_size_of_the_chunks_changes_nothing(name, knowledge, monkeypatch):
    whole = triage([LOGS / f"{name}.log"], knowledge).to_json()
    monkeypatch.setattr("ebmend.triage.streams.CHUNK", 701)
    assert triage([LOGS / f"{name}.log"], knowledge).to_json() == whole


@pytest.mark.parametrize("name", ["eb_success", "reruns_all_pass"])
def test_a_passing_log_that_is_cut_off_is_no_pass(name, read):
    data = (LOGS / f"{name}.log").read_bytes()
    assert read(data[: len(data) // 3]).causes


def test_a_cut_off_archive_gives_what_it_has_and_is_no_pass(read):
    result = read(gzip.compress(RERUNS)[:-6])
    assert "sampler dropped an index" in result.causes[0].headline
    assert "cut off" in result.causes[-1].headline
