"""Retests in a report."""

import json
import os

import pytest

from ebmend.masking import Masker
from ebmend.progress import SILENT
from ebmend.report.files import load_report
from ebmend.report.model import RetestRecord
from ebmend.views.markdown_report import render_markdown
from ebmend.workflows.retests_in_report import MOST_RECORDS, add_retests, added_up
from support.recipes import write
from support.runs import long_running_report, typed


def test_later_pass_does_not_hide_an_earlier_failure():
    (total,) = added_up([RetestRecord(test="a", runs=1, passed=0)], [RetestRecord(test="a", runs=4, passed=4)])
    assert (total.runs, total.passed, total.verdict) == (5, 4, "flaky")


def test_failures_are_the_last_to_be_dropped():
    passes = [RetestRecord(test=str(number), runs=1, passed=1) for number in range(MOST_RECORDS)]
    total = added_up(passes, [failure := RetestRecord(test="a", runs=1, passed=0)])
    assert len(total) == MOST_RECORDS and total[0] == failure


def test_stored_retests_open_whole_and_are_in_the_markdown(tmp_path):
    document = long_running_report()
    report = load_report(write(tmp_path / "report.json", json.dumps(document)), Masker({})).report
    assert report.to_json()["builds"][1]["retests"] == document["builds"][1]["retests"]
    assert "| passes | passed 3 of 3 runs | `fix.patch (ab12cd3)` |" in render_markdown(report)


@pytest.mark.parametrize(("name", "kept_now"), [("report.json", "b" * 12), ("copy.json", "a" * 12)])
def test_report_of_another_build_is_left_alone(tmp_path, name, kept_now):
    document = long_running_report()
    document["builds"][1]["kept_build"] = "a" * 12
    retested = typed(document).builds[1]
    document["builds"][1]["kept_build"] = kept_now
    file = write(tmp_path / name, text := json.dumps(document))
    add_retests(file, retested, [RetestRecord(test="a", runs=1, passed=1)], Masker({}), SILENT)
    assert os.listdir(tmp_path) == [name] and file.read_text() == text
