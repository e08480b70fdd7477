"""`ebmend report show`"""

import json

import pytest

from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.report import files, validity
from support.builds import validator
from support.recipes import write
from support.runs import junit, sample_report, saved_report

pytestmark = pytest.mark.slow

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
        ('"seconds": 688.0', '"seconds": 1e999', "1e999 is not a number"),
        ('"started": "2026', '"started": "soon', "started is not a date"),
        ('"builds": [', '"builds": ' + "[" * 100_000, "nested more than 32"),
    ],
    ids=["newer", "nan", "infinite", "no date", "nested"],
)
def test_report_that_cannot_be_read_is_an_error_with_a_hint(run, folder, old, new, words):
    write(folder / "report.json", (folder / "report.json").read_text().replace(old, new))
    done = run("report", "show", folder)
    assert done.code == 2 and words in done.err and "hint:" in done.err


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: "<!DOCTYPE html>", "it is a web page"),
        (lambda text: "== building...", "it is not JSON"),
        (lambda text: "[]", "it is not an object"),
        (lambda text: text.replace(",", "", 1), "damaged at line 3, column 2"),
        (lambda text: text.replace("node17", "n\xf8de").encode("latin-1"), r"line \d+ is not UTF-8"),
        (lambda text: text.replace('"cpus"', '"cores"'), "host has no field cpus"),
        (lambda text: text.replace("688.0", '"long"'), r"builds\[1\].seconds is not a number"),
        (lambda text: text.replace('"notes": []', '"notes": ["a", 1]'), r"notes\[1\] is not text"),
        (lambda text: text.replace('"hunks": []', '"hunks": [{"nearest": 1}]'), "nearest is not an object or null"),
        (lambda text: text.replace("{", '{"more": ' + "[" * 40 + "]" * 40 + ",", 1), "nested more than 32"),
    ],
)
def test_damage_is_named_in_plain_words(tmp_path, damage, words):
    write(tmp_path / "report.json", damage(json.dumps(sample_report(), indent=1)))
    with pytest.raises(EbmendError, match=rf"report\.json is not a report: .*{words}"):
        files.load_report(tmp_path, Masker({}))


def test_report_that_is_cut_anywhere_is_said_to_break_off():
    data = json.dumps(sample_report() | {"ebmend": 'é "\n'}, indent=1).encode()
    for length in [*range(1, 200), *range(200, len(data), 13)]:
        with pytest.raises(validity.NoReportError, match="breaks off"):
            validity.parse(data[:length])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_report_as_windows_saves_it_is_the_same(tmp_path, encoding):
    report = sample_report() | {"command": "é"}
    write(
        tmp_path / "report.json",
        json.dumps(report, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding),
    )
    assert files.load_report(tmp_path, Masker({})).report.command == "é"


def test_odd_folder_in_a_c_locale_gives_the_same_report(run, tmp_path):
    folders = [saved_report(tmp_path / name, {"test_é": "ValueError: né"}) for name in ("plain", "-a 'b' [*] é\udcff")]
    plain = run("report", "show", folders[0], "--format=json")
    odd = run("report", "show", folders[1], "--format=json", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert odd.json == plain.json and "né" in (folders[1] / "report.md").read_text()


def test_report_past_a_limit_is_refused(ebmend, tmp_path):
    file = write(tmp_path / "report.json", "[" + "{}," * 10_000_000 + "{}]")
    assert "more than 3,000,000 values" in ebmend("report", "show", file, capped=True).err
    with open(file, "wb") as sparse:
        sparse.truncate(2 << 30)
    assert "larger than 128 MiB" in ebmend("report", "show", file, capped=True).err


def test_full_disk_leaves_the_files_as_they_were(ebmend, folder):
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    done = ebmend("report", "show", folder, largest_file=10_000)
    assert done.out.startswith(f"FAILED: {WRONG}") and "stay as they were" in done.err
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before


def test_one_log_is_read_for_one_build_only(tmp_path):
    report = sample_report()
    for build, spelling in zip(report["builds"], ("a.log", "./a.log", "n" * 300), strict=True):
        build["logs"] = {"easybuild.log": spelling}
    write(tmp_path / "report.json", json.dumps(report))
    assert [len(build.logs) for build in files.load_report(tmp_path, Masker({})).report.builds] == [1, 0, 0]
