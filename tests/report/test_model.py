"""The typed report against its JSON."""

import json

import pytest

from ebmend.masking import Masker
from ebmend.patch.result import HunkResult, NearestMatch
from ebmend.patch.warning import PatchWarning
from ebmend.report.codec import from_json, to_json
from ebmend.report.files import load_report, report_json
from ebmend.report.model import PatchRecord
from ebmend.series.result import PatchResult
from support.builds import validator
from support.recipes import write
from support.runs import sample_report


def has_all_of(old, new):
    if isinstance(old, dict):
        return all(key in new and has_all_of(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(has_all_of, old, new))
    return (type(old), old) == (type(new), new)


def test_a_patch_record_is_stored_as_check_prints_the_patch():
    hunk = HunkResult("a.c", 1, "failed", 7, patch_line=4, nearest=NearestMatch(9, 80, ("-a", "+b")))
    result = PatchResult("a.patch", None, "failed", hunks=(hunk,), problems=(PatchWarning("b.c is missing", line=9),))
    printed = json.loads(json.dumps(result.to_json()))
    record = from_json(PatchRecord, printed)
    assert (record.hunks[0].nearest.line, record.problems[0].message) == (9, "b.c is missing")
    assert to_json(record) == printed | {"description": None, "weakened_tests": []}


@pytest.mark.slow
def test_format_1_keeps_every_field_and_those_of_later_releases(tmp_path):
    old = sample_report() | {"later": [1]}
    old["host"]["later"] = old["builds"][1]["later"] = old["builds"][1]["patches"][0]["later"] = {"a": None}
    write(tmp_path / "report.json", json.dumps(old))
    new = json.loads(report_json(load_report(tmp_path, Masker({})).report))
    validator().validate(new)
    assert has_all_of(old, new)
