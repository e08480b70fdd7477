"""`ebmend report show`"""

import json

import pytest

from support.builds import validator
from support.recipes import write
from support.runs import junit, saved_report

WRONG = "TypeError: f() takes 1 argument"


@pytest.fixture
def run(ebmend, tmp_path):
    return lambda *args, **env: ebmend(*args, env={"EBMEND_DATA_DIR": tmp_path / "data", **env})


@pytest.fixture
def folder(tmp_path):
    return saved_report(tmp_path / "saved", {"test_a": WRONG, "test_b": WRONG, "test_c": None}, day=5)


def test_saved_files_are_triaged_anew_and_every_view_leads_with_the_cause(run, folder):
    done = run("report", "show", folder)
    assert (done.code, done.out.splitlines()[0]) == (1, f"FAILED: {WRONG}")
    assert (folder / "report.md").read_text().startswith(f"# FAILED: `{WRONG}`\n")
    assert WRONG in (folder / "report.html").read_text()
    report = json.loads((folder / "report.json").read_text())
    validator().validate(report)
    assert len(report["builds"][0]["causes"][0]["tests"]) == 2
    assert run("report", "show", folder, "--format=json").json == report


def test_dry_run_prints_the_change_and_writes_nothing(run, folder):
    before = (folder / "report.json").read_bytes()
    assert f"+# FAILED: `{WRONG}`" in run("report", "show", folder, "--dry-run").out
    assert (folder / "report.json").read_bytes() == before and not (folder / "report.md").exists()


def test_report_is_compared_with_the_build_before_it_and_keeps_that_elsewhere(run, folder, tmp_path):
    run("history", "add", saved_report(tmp_path / "old", dict.fromkeys(("test_a", "test_b", "test_c"))), folder)
    assert "1 new cause, 2 newly failing" in run("report", "show", folder).out
    assert "**2 newly failing**" in run("report", "show", folder, "--format=markdown", EBMEND_DATA_DIR="none").out


def test_causes_are_kept_when_the_logs_are_gone(run, folder):
    run("report", "show", folder)
    page = (folder / "report.html").read_text()
    (folder / "builds").rename(folder / "moved")
    done = run("report", "show", folder)
    assert done.out.startswith(f"FAILED: {WRONG}") and "only report.json was read" in done.err
    assert (folder / "report.html").read_text() == page


def test_files_outside_the_folder_are_neither_read_nor_written(run, tmp_path):
    private = write(tmp_path / "private.xml", junit(test_private="ValueError: private"))
    logs = {"junit": "builds/1-solver/junit", "easybuild.log": "../private.xml", "command.log": str(private)}
    folder = saved_report(tmp_path / "saved", {"test_a": WRONG}, logs=logs)
    for name in ("builds/1-solver/junit/link.xml", "report.md"):
        (folder / name).symlink_to(private)
    assert "private" not in run("report", "show", folder, "--format=json").out
    assert private.read_text().startswith("<testsuite")


def test_secret_behind_xml_escapes_is_masked_in_every_view(run, folder):
    write(folder / "builds/1-solver/junit/results.xml", junit(test_a="OSError: made-up-4711").replace("-up", "&#45;up"))
    done = run("report", "show", folder, DB_PASS="made-up-4711", OTHER_TOKEN="failed")
    assert done.out.startswith("FAILED: OSError: ***")
    assert not any("made-up" in path.read_text() for path in folder.glob("report.*"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format_version": 1', '"format_version": 2', "has format 2"),
        ('"seconds": 688.0', '"seconds": NaN', "not a number"),
        ('"seconds": 688.0', '"seconds": 1e999', "at $.builds[0].seconds"),
        ('"started": "2026', '"started": "soon', "is not a report"),
        ('"builds": [', '"builds": ' + "[" * 100_000, "is not a report"),
    ],
    ids=["newer", "nan", "infinite", "no date", "nested"],
)
def test_report_that_cannot_be_read_is_an_error_with_a_hint(run, folder, old, new, words):
    write(folder / "report.json", (folder / "report.json").read_text().replace(old, new))
    done = run("report", "show", folder)
    assert done.code == 2 and words in done.err and "hint:" in done.err
