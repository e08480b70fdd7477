"""The report folder."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

import pytest

from ebmend.builds import host
from ebmend.builds.result import BuildResult, new_record, output_excerpt
from ebmend.errors import EbmendError
from ebmend.progress import Progress
from ebmend.report.model import ReportHeader
from ebmend.workflows.report_writer import ReportWriter
from support.builds import validator
from support.recipes import write
from support.runs import sample_report, typed


@pytest.fixture
def new_writer(tmp_path):
    sample = typed(sample_report())
    header = ReportHeader(**{field.name: getattr(sample, field.name) for field in fields(ReportHeader)})
    return lambda *more: ReportWriter(tmp_path / "report", header, *more)


def result(name, status, files=None, **record):
    return BuildResult(Path(name), replace(new_record(Path(name), status), **record), files or {})


@pytest.mark.parametrize(
    ("statuses", "overall"),
    [
        (["success", "nothing-built"], "success"),
        (["nothing-built"], "nothing-built"),
        (["success", "tests-ignored"], "tests-ignored"),
        (["tests-ignored", "failed", "skipped"], "failed"),
        (["failed", "interrupted"], "interrupted"),
    ],
)
def test_most_telling_status_is_that_of_the_report(new_writer, statuses, overall):
    report = new_writer().write([result("a.eb", status) for status in statuses]).to_json()
    validator().validate(report)
    assert report["status"] == overall


def test_builds_say_whether_they_were_asked_for(new_writer):
    writer = new_writer(None, Progress(), [Path("b.eb")])
    report = writer.write([result(name, "success") for name in ("a.eb", "b.eb")]).to_json()
    assert [build["requested"] for build in report["builds"]] == [False, True]


def test_of_builds_that_start_at_once_one_gets_the_folder(new_writer, tmp_path):
    barrier = threading.Barrier(4)

    def start(_):
        barrier.wait()
        try:
            return new_writer()
        except EbmendError as error:
            assert "another build is writing" in error.message

    for _ in range(20):
        with ThreadPoolExecutor(4) as pool:
            (writer,) = filter(None, pool.map(start, range(4)))
        writer.close()
        assert not list(writer.folder.iterdir())


def test_unmasked_logs_are_for_the_user_alone(new_writer):
    assert new_writer().work.stat().st_mode & 0o077 == 0


def test_log_that_cannot_be_stored_stays_where_it_is_and_costs_no_report(new_writer):
    writer = new_writer()
    log = write(writer.work / "console.log", "text")
    write(writer.folder / "builds", "a file in the way")
    report = writer.write([result("a.eb", "failed", files={"console.log": log})]).to_json()
    writer.close()
    assert "could not be stored" in report["builds"][0]["notes"][0]
    assert log.exists()


def test_reuse_of_a_folder_moves_only_what_ebmend_wrote(new_writer):
    writer = new_writer()
    writer.write([result("a.eb", "failed", files={"console.log": write(writer.work / "log", "text")})])
    writer.close()
    own = write(writer.folder / "builds/2024-spring/notes.txt", "mine")
    new_writer()
    (earlier,) = (writer.folder / "earlier").iterdir()
    moved = sorted(str(path.relative_to(earlier)) for path in earlier.rglob("*") if path.is_file())
    assert moved == ["builds/1-a/console.log", "report.html", "report.json", "report.md"]
    assert own.exists()


def test_folder_that_cannot_be_made_is_an_error_with_a_hint(new_writer, tmp_path):
    write(tmp_path / "report", "a file")
    with pytest.raises(EbmendError, match="cannot write the report") as raised:
        new_writer()
    assert "--report-dir" in raised.value.hint


def test_names_and_logs_need_not_be_utf8(new_writer):
    writer = new_writer()
    log = write(writer.work / "log", b"caf\xe9\n")
    report = writer.write([result("caf\udce9.eb", "failed", files={"console.log": log})]).to_json()
    assert report["builds"][0]["excerpt"] == "caf\ufffd"


def test_excerpt_is_the_end_of_a_log_as_a_terminal_would_show_it(tmp_path):
    log = write(tmp_path / "log", "early\n" * 100_000 + "\x1b[31mred\x1b[0m\r\n10%\r100%\n" + "x" * 5000 + "\n\n")
    lines = output_excerpt(tmp_path, {"command.log": log.name}).split("\n")
    assert len(lines) == 40 and lines[-3:] == ["red", "100%", "x" * 400 + " ..."]


@pytest.mark.parametrize(
    ("script", "gpus", "driver"),
    [("echo 'GPU A, 550.54'; echo 'GPU A, 550.54'", ["GPU A"] * 2, "550.54"), ("echo 'no, driver'; exit 9", [], None)],
)
def test_gpus_are_those_that_the_driver_lists(tmp_path, monkeypatch, eb_info, script, gpus, driver):
    write(tmp_path / "nvidia-smi", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    described = host.describe_host(eb_info.site, "Lmod")
    assert (list(described.gpus), described.gpu_driver) == (gpus, driver)


def failed_build(writer):
    log = write(writer.work / "log", "x.c:3:1: error: unknown type name 'foo'\n")
    return result("a.eb", "failed", failed_step="build", error="make failed", files={"command.log": log})


class Warnings(Progress):
    def __init__(self):
        self.texts = []

    def warning(self, text):
        self.texts.append(text)


def test_damaged_history_costs_only_a_warning(new_writer, tmp_path):
    warnings = Warnings()
    writer = new_writer(write(tmp_path / "history.sqlite", "text " * 100), warnings)
    report = writer.write([failed_build(writer)]).to_json()
    assert report["builds"][0]["causes"][0]["kind"] == "compile"
    assert json.loads((writer.folder / "report.json").read_text()) == report
    assert (writer.folder / "report.html").exists()
    assert "a.eb is not in the history" in warnings.texts[0]


@pytest.mark.parametrize("stage", ["add_triage", "pack_tests", "run_of", "look_up", "render_html"])
def test_report_is_on_disk_before_each_later_stage_and_survives_its_fault(new_writer, tmp_path, monkeypatch, stage):
    def fault(*args):
        raise RuntimeError(json.loads((writer.folder / "report.json").read_text())["builds"][0]["error"])

    monkeypatch.setattr(f"ebmend.workflows.report_writer.{stage}", fault)
    warnings = Warnings()
    writer = new_writer(tmp_path / "history.sqlite", warnings)
    validator().validate(writer.write([failed_build(writer)]).to_json())
    assert [text.partition(": ")[2] for text in warnings.texts] == ["RuntimeError: make failed"]


def test_many_builds_are_not_rendered_again_for_each_one(new_writer, monkeypatch):
    rendered, clock = [], itertools.count()
    monkeypatch.setattr("ebmend.workflows.report_writer.render_markdown", lambda report: rendered.append(report) or "")
    monkeypatch.setattr("ebmend.workflows.report_writer.time.monotonic", lambda: next(clock))
    writer, builds = new_writer(), [result(f"{number}.eb", "skipped") for number in range(30)]
    for number in range(30):
        builds[number] = result(f"{number}.eb", "nothing-built")
        report = writer.write(builds)
    writer.close()
    assert len(rendered) < 15 and rendered[-1] is report
