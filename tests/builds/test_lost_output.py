"""A closed terminal, a full disk or a kill costs no verdict, and never turns a failure into a success."""

import errno
import itertools
import json
import os
import pty
import signal
import time
from dataclasses import replace

import pytest

from ebmend import fs
from ebmend.builds.result import BuildResult, new_record
from ebmend.masking import Masker
from ebmend.publish.upload import plan_upload, upload
from ebmend.report.codec import from_json
from ebmend.report.files import load_report
from ebmend.report.model import Host, ReportHeader
from ebmend.workflows.report_writer import ReportWriter
from support.github import github  # noqa: F401
from support.recipes import HEAD, write
from support.runs import sample_report

REPO = "owner/recipes"


def bundle(command):
    text = HEAD.format(name="demo", version="1.0", easyblock="Bundle") + f"postinstallcmds = [{command!r}]\n"
    return {"d/demo/demo-1.0.eb": text}


@pytest.mark.eb
@pytest.mark.parametrize("way", ["terminal", "pipe", "full disk"])
def test_build_is_uploaded_though_its_output_goes_nowhere(way, github, workshop):  # noqa: F811
    pull = github.add_repo(REPO).add_pull(bundle("true"))
    reader, writer = pty.openpty() if way == "terminal" else os.pipe()
    os.close(reader)
    if way == "full disk":
        os.close(writer)
        writer = os.open("/dev/full", os.O_WRONLY)
    process = workshop.start("--from-pr=1", f"--repo={REPO}", "--upload-test-report", stdout=writer, stderr=writer)
    os.close(writer)
    assert workshop.finish(process).code == 0 and "**SUCCESS**" in pull.bodies[0]


@pytest.mark.eb
def test_hang_up_of_a_terminal_that_is_gone_is_an_interruption(workshop):
    started, (reader, writer) = workshop.root / "started", pty.openpty()
    os.close(reader)
    recipe = workshop.recipe("slow", runtest=f"touch {started}; sleep 600")
    as_by_default = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    process = workshop.start(recipe, stdout=writer, stderr=writer, **as_by_default)
    os.close(writer)
    while not started.exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGHUP)
    assert workshop.finish(process).code == 130


@pytest.mark.eb
def test_report_folder_holds_a_long_output_about_once(workshop):
    built = workshop.build(workshop.recipe("loud", runtest="yes compiling a-source-file.cpp | head -c 8000000; exit 1"))
    assert sum(path.stat().st_size for path in built.folder.rglob("*")) < 1.5 * 8_000_000
    assert "the start is left out" in built.log("loud", "command.log")[:200]


class Killed(BaseException):
    pass


def write_report(folder):
    """A failed build and then a good one, as `build` writes them. Returns the folder that has the report."""
    sample = sample_report()
    fields = {"host": from_json(Host, sample["host"]), "request": None, "pull_requests": (), "environment": {}}
    header = ReportHeader(command="", directory="", started=sample["started"], **fields)
    log = write(folder.parent / "log", "compiling one more source file\n" * 40_000 + "a.c:1:1: error: the cause\n")
    failed, good = (BuildResult(folder / name, new_record(folder / name, "interrupted")) for name in ("a.eb", "b.eb"))
    writer = ReportWriter(folder, header, folder.parent / "history.sqlite")
    writer.write([failed, good])
    failed = replace(failed, record=replace(failed.record, status="failed"), files={"easybuild.log": log})
    writer.write([failed, good])
    writer.write([failed, replace(good, record=replace(good.record, status="success"))])
    writer.close()
    return writer.json_folder


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["one write", "every later write in the folder", "kill"])
def test_fault_at_any_write_of_a_report_leaves_the_true_verdict_or_none(fault, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    replace_file = os.replace
    for step in itertools.count(1):
        calls, folder = itertools.count(1), tmp_path / str(step) / "report"

        def faulty(source, target, step=step, calls=calls, folder=folder):
            if str(target).startswith(str(folder)) and (call := next(calls)) >= step:
                if fault == "kill":
                    raise Killed
                if call == step or fault != "one write":
                    raise OSError(errno.ENOSPC, "No space left on device")
            replace_file(source, target)

        monkeypatch.setattr(os, "replace", faulty)
        try:
            report = load_report(write_report(folder), Masker({})).report
            assert [build.status for build in report.builds] == ["failed", "success"], step
        except Killed:
            assert step == 1 or load_report(folder, Masker({})).report.status in ("interrupted", "failed"), step
        if next(calls) <= step:
            break
    assert step > 10


def test_log_that_does_not_fit_is_cut_with_a_note_and_keeps_its_cause(tmp_path, monkeypatch):
    def small_disk(path, data, write_atomic=fs.write_atomic):
        if path.suffix == ".log" and len(data) > 100_000:
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        write_atomic(path, data)

    monkeypatch.setattr(fs, "write_atomic", small_disk)
    monkeypatch.setattr(Masker, "copy", lambda _, source, target: small_disk(target, source.read_bytes()))
    build = load_report(write_report(tmp_path / "report"), Masker({})).report.builds[0]
    assert build.causes[0].headline == "a.c:1:1: error: the cause" and "only its last" in build.notes[0]


def test_view_that_fails_does_not_cost_the_upload(github, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("ebmend.publish.gist.render_markdown", lambda *_: 1 / 0)
    write(tmp_path / "report.json", json.dumps(sample_report() | {"pull_request": None, "pull_requests": []}))
    upload(plan_upload(tmp_path, github.client(), repo=REPO), github.client(), tmp_path / "cache")
    assert github.gists[0].files["ebmend-report.md"].startswith("# FAILED")
