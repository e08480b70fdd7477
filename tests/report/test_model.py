"""The typed report against its JSON."""

import json

import pytest

from ebmend.masking import Masker
from ebmend.report.files import load_report, report_json
from support.builds import validator
from support.recipes import write
from support.runs import sample_report


def has_all_of(old, new):
    if isinstance(old, dict):
        return all(key in new and has_all_of(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(has_all_of, old, new))
    return (type(old), old) == (type(new), new)


@pytest.mark.slow
def test_format_1_keeps_every_field_and_those_of_later_releases(tmp_path):
    old = sample_report() | {"later": [1]}
    old["host"]["later"] = old["builds"][1]["later"] = old["builds"][1]["patches"][0]["later"] = {"a": None}
    write(tmp_path / "report.json", json.dumps(old))
    new = json.loads(report_json(load_report(tmp_path, Masker({})).report))
    validator().validate(new)
    assert has_all_of(old, new)
